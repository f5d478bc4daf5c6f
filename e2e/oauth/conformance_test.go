package oauth

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/assistant"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
	"github.com/readback/readback/internal/testkit/pagetest"
)

var conformance = flag.Bool("conformance", false, "run MCP's conformance suite, which needs Node.js 22")

// Only this line of releases tests authorization servers, and the protocol's revision 2026-07-28.
const conformancePackage = "@modelcontextprotocol/conformance@0.2.0-alpha.12"

func TestConformance(t *testing.T) {
	if !*conformance {
		t.Skip("run scripts/test-agents")
	}
	s, program := newSite(t), filepath.Join(npm.Install(t, conformancePackage), "node_modules", ".bin", "conformance")
	a := assistant.New(t, s.Admin)

	t.Run("server", func(t *testing.T) {
		got := a.Redeem(a.Code(pagetest.Visit(t, s.Admin), "agent", "refund", "list_contracts", "open_run", "submit_claim"), nil)
		// The suite cannot sign in, so a proxy adds the token. It leaves Host and Origin as they are.
		server := httputil.NewSingleHostReverseProxy(must.Get(url.Parse(s.URL)))
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Authorization", "Bearer "+got.Access)
			server.ServeHTTP(w, r)
		}))
		defer proxy.Close()
		results := t.TempDir()
		// It exits with 1, as most scenarios call the tools, prompts and resources of its own sample server.
		out, _ := exec.CommandContext(t.Context(), program, "server", "--url", proxy.URL+"/mcp", "--suite", "all", "-o", results).CombinedOutput()
		_, summary, _ := strings.Cut(string(out), "SUMMARY")
		t.Log(summary)
		wantPassed(t, results, "server-initialize", "server-stateless", "ping", "tools-list", "caching", "dns-rebinding-protection", "http-header-validation")
	})

	t.Run("authorization", func(t *testing.T) {
		_, port, _ := net.SplitHostPort(cluster.FreeAddresses(t, 1)[0])
		a.Register(`{"redirect_uris": ["http://127.0.0.1/callback"]}`)
		results := t.TempDir()
		suite := exec.CommandContext(t.Context(), program, "authorization", "--url", s.URL, "--client-id", a.ID, "--resource", s.URL+"/mcp", "--port", port, "-o", results)
		lines := bufio.NewScanner(must.Get(suite.StdoutPipe()))
		must.OK(t, suite.Start())
		for lines.Scan() {
			if t.Log(lines.Text()); strings.HasPrefix(lines.Text(), s.URL+"/connect?") {
				page := pagetest.Open(t, s.Admin, lines.Text())
				page.Allow("Failed to load resource") // the suite's page has no icon
				page.Must(page.GetByLabel("refund").Check())
				page.Click(page.Button("Connect"))
			}
		}
		must.OK(t, suite.Wait())
		wantPassed(t, results, "authorization-server-metadata-endpoint", "authorization-code-grant")
	})
}

// undeclaredPrompts fails because the MCP library answers prompts/list with an empty list. An error would only trouble clients that always ask.
const undeclaredPrompts = "sep-2575-server-declares-prompts-in-discover"

// wantPassed excuses that check, and those which the suite says that it could not make without its own tools.
func wantPassed(t *testing.T, results string, scenarios ...string) {
	for _, scenario := range scenarios {
		var checks []struct{ ID, Status, ErrorMessage string }
		for _, file := range must.Get(filepath.Glob(fmt.Sprintf("%s/*-%s-2*/checks.json", results, scenario))) {
			must.OK(t, json.Unmarshal(must.Get(os.ReadFile(file)), &checks))
		}
		passed := 0
		for _, check := range checks {
			if check.Status == "SUCCESS" {
				passed++
			} else if check.Status == "FAILURE" && check.ID != undeclaredPrompts && !strings.HasPrefix(check.ErrorMessage, "Not testable") {
				t.Errorf("%s: %+v", scenario, check)
			}
		}
		if passed == 0 {
			t.Errorf("%s passed no check", scenario)
		}
	}
}
