package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

// paste runs a script in a folder as a user would, with the variables that name a server.
func paste(t *testing.T, folder, script string, variables ...string) (string, error) {
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Dir = folder
	shell.Env = slices.Concat(environment(t, folder), []string{"PATH=" + os.Getenv("PATH")}, variables)
	out, err := shell.CombinedOutput()
	return string(out), err
}

func TestTheEmptyBoardsStepsGiveAReceipt(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			ca := cluster.NewAuthority(t)
			s := servertest.Start(t, func(c *server.Config) {
				if scheme == "https" {
					pair := ca.Issue(t, cluster.Loopback)
					c.TLSCert, c.TLSKey = pair.Cert, pair.Key
				}
			})
			var err error
			s.Admin.HTTP, err = certs.Client{CA: ca.Cert}.HTTP()
			must.OK(t, err)
			followFirstSteps(t, s, scheme, "READBACK_URL="+s.URL, "READBACK_TOKEN="+s.AdminToken, "READBACK_TLS_CA="+ca.Cert)
		})
	}
}

func followFirstSteps(t *testing.T, s *servertest.Server, scheme string, variables ...string) {
	page := pagetest.Open(t, s.Admin, "/")
	page.Sees("Three steps to a first receipt")
	page.Audit("empty-board")
	steps, err := page.Locator(".first-steps pre").AllTextContents()
	if err != nil || len(steps) != 3 || !strings.Contains(steps[0], "url: "+scheme+"://") {
		t.Fatalf("the steps are %q: %v", steps, err)
	}
	if out, err := paste(t, t.TempDir(), strings.Join(steps, "\n"), variables...); err != nil || !strings.Contains(out, "VERIFIED") {
		t.Fatalf("%v\n%s", err, out)
	}
	if out, err := paste(t, t.TempDir(), strings.Replace(steps[1], "cents=1200", "cents=1300", 1), variables...); err == nil || !strings.Contains(out, "REFUTED") {
		t.Fatalf("the wrong amount gave %v\n%s", err, out)
	}
	// Whoever looks at the board after the second step still needs the third.
	page.Go("/")
	page.Sees("2 runs", "1 refuted", "Needs a registration", "Check the receipt")
	servertest.NewJobs(t, s.Admin, s.Admin, "own").Work(nil, 1, servertest.Done)
	if page.Go("/"); strings.Contains(page.Text(), "Three steps") {
		t.Error("the steps are still shown")
	}
}
