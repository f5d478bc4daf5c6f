package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestTheEmptyBoardsStepsGiveAReceipt(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	page := pagetest.Open(t, s.Admin, "/")
	page.Sees("Three steps to a first receipt")
	page.Audit("empty-board")
	steps, err := page.Locator("li pre").AllTextContents()
	if err != nil || len(steps) != 3 {
		t.Fatalf("the steps are %q: %v", steps, err)
	}
	paste := func(script string) (string, error) {
		shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
		shell.Dir = t.TempDir()
		shell.Env = append(environment(t, shell.Dir), "PATH="+os.Getenv("PATH"), "READBACK_URL="+s.URL, "READBACK_TOKEN="+s.AdminToken)
		out, err := shell.CombinedOutput()
		return string(out), err
	}
	if out, err := paste(strings.Join(steps, "\n")); err != nil || !strings.Contains(out, "VERIFIED") {
		t.Fatalf("%v\n%s", err, out)
	}
	if out, err := paste(strings.Replace(steps[1], "cents=1200", "cents=1300", 1)); err == nil || !strings.Contains(out, "REFUTED") {
		t.Fatalf("the wrong amount gave %v\n%s", err, out)
	}
	page.Click(page.Link("load the board again"))
	page.Sees("2 runs", "1 refuted", "Needs a registration")
	if strings.Contains(page.Text(), "Three steps") {
		t.Error("the steps are still shown")
	}
	page.Click(page.Link("sample"))
	page.Sees("Not registered", "readback register")
	page.Audit("unregistered-family")
}
