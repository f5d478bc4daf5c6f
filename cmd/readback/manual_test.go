package main

import (
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
	"github.com/readback/readback/internal/wire"
)

// readmeDemoBlocks is how many of the README's blocks are about the demo, which starts in the checkout.
const readmeDemoBlocks = 2

func TestManualFirstReceipt(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	term := newTerminal(t, t.TempDir())
	for _, block := range blocksOf(t, "docs/start/quickstart.md") {
		term.follow(t, []pageBlock{block})
		if strings.HasPrefix(block.text, "VERIFIED") && !strings.Contains(term.shown, block.text) {
			t.Errorf("the page cuts the verdict's line short:\n%s", term.shown)
		}
	}
	term.enter(t, "readback verify receipt.json") // exits with 0 only for VERIFIED
}

func TestManualWaitsForALateReport(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	term := newTerminal(t, t.TempDir())
	blocks := blocksOf(t, "docs/start/quickstart.md")
	verdict := slices.IndexFunc(blocks, func(b pageBlock) bool { return strings.HasPrefix(b.text, "VERIFIED") })
	const work = `echo '{"total": 1200}' > reports/monday.json`
	// The pause begins once the claim is kept. A longer within leaves a slow machine time to write.
	term.follow(t, blocks[:verdict+1], "within: 5s", "within: 1m", work, "readback claim $run; sleep 3; "+work)
}

func TestManualShowsOnlyRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(checkoutTop + "/docs/*/*.md")
	must.OK(t, err)
	call := regexp.MustCompile("(?m)(?:^|[`(]|[|;] )readback ([a-z][^`|;()#\n]*)")
	root, calls := rootCommand(), 0
	for _, page := range pages {
		for _, match := range call.FindAllStringSubmatch(strings.ReplaceAll(textOf(t, page), "\\\n", ""), -1) {
			calls++
			words := strings.Fields(match[1])
			cmd, _, err := root.Find(words)
			if err != nil || cmd == root {
				t.Errorf("%s shows %q, which is no command", page, match[1])
				continue
			}
			cmd.InitDefaultHelpFlag()
			for _, word := range words {
				if name := regexp.MustCompile(`^--([a-z-]+)`).FindStringSubmatch(word); name != nil && cmd.Flag(name[1]) == nil {
					t.Errorf("%s shows %q, but %s has no %s", page, match[1], cmd.Name(), name[0])
				}
			}
		}
	}
	if calls == 0 {
		t.Error("no command was found")
	}
}

func TestManualOwnAgent(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	w := world.New()
	w.Put(world.NewRequest("A-17", 1200))
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	term := newTerminal(t, t.TempDir())
	agent := fmt.Sprintf(`python3 -c "from urllib.request import *; urlopen(Request('%s/v1/refunds', b'order=A-18&amount=1200&currency=usd&customer=c&payment=0', {'Authorization': 'Bearer %s'}))"`,
		site.URL, world.AgentKey)
	term.follow(t, blocksOf(t, "README.md")[readmeDemoBlocks:], "https://pay.example", site.URL, "PAY=...", "PAY="+world.ReadKey, "./your-agent A-18", agent)
	if !strings.Contains(term.shown, "VERIFIED") {
		t.Errorf("the last commands printed:\n%s", term.shown)
	}
}

func TestManualDemoAndExampleAgents(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	term := newTerminal(t, checkoutTop)
	term.follow(t, blocksOf(t, "README.md")[:readmeDemoBlocks])
	url := printedAfter(t, "HTTP", term.shown)
	term.follow(t, blocksOf(t, "examples/agents/README.md"), "http://127.0.0.1:8420", url,
		"nats://127.0.0.1:4222", printedAfter(t, "NATS", term.shown), "http://127.0.0.1:PORT", printedAfter(t, "sample world", term.shown))
	term.enter(t, "readback tokens create looker --role reviewer")
	reviewer := client.API{URL: url, Token: strings.TrimSpace(term.shown)}

	for _, example := range []struct {
		name, command string
		spans         int
	}{
		{"go", "go run ./examples/agents/go", 1},
		{"python", "python3 examples/agents/python/agent.py", 0},
		{"typescript", "npm start", 1},
		{"browser", "npm start", 0},
	} {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			term := console{dir: term.dir, env: slices.Clone(term.env)}
			if example.name == "browser" {
				chromiumtest.Need(t)
				path, err := chromium.Find("")
				must.OK(t, err)
				term.env = append(term.env, "CHROMIUM="+path)
			}
			if example.command == "npm start" {
				term.dir = installExample(t, example.name)
			}
			for mistake, want := range map[string]string{"": "VERIFIED", "PAY_CENTS=120": "REFUTED"} {
				out, err := term.command(t.Context(), mistake+" "+example.command).CombinedOutput()
				if (err == nil) != (want == "VERIFIED") || !strings.Contains(string(out), want) {
					t.Fatalf("want %s, got %v:\n%s", want, err, out)
				}
				run, err := reviewer.Run(t.Context(), readback.RunID(printedAfter(t, "run", string(out))), 0)
				must.OK(t, err)
				if run.Verdict == nil || run.Verdict.String() != want || (want == "REFUTED" && !strings.Contains(run.Summary, "right amount")) {
					t.Errorf("want %s, but the server has %v: %s", want, run.Verdict, run.Summary)
				}
				must.Eventually(t, "the run has the agent's spans", func() bool {
					trace, err := client.Get[rpc.Trace](t.Context(), reviewer, client.RunPath(run.ID, "/spans"))
					must.OK(t, err)
					return len(trace.Spans) == example.spans
				})
			}
		})
	}
}

// installExample gives a copy of an example's folder, with the packages that its package.json names.
func installExample(t *testing.T, name string) string {
	t.Helper()
	source, dir := filepath.Join(checkoutTop, "examples", "agents", name), t.TempDir()
	files, err := filepath.Glob(filepath.Join(source, "agent.*"))
	must.OK(t, err)
	var text []byte
	for _, file := range append(files, filepath.Join(source, "package.json")) {
		text, err = os.ReadFile(file)
		must.OK(t, err)
		must.OK(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), text, 0o600))
	}
	var manifest struct {
		Private      bool              `json:"private"`
		Type         string            `json:"type"`
		Scripts      map[string]string `json:"scripts"`
		Dependencies map[string]string `json:"dependencies"`
	}
	must.OK(t, wire.Unmarshal(text, &manifest))
	var packages []string
	for _, name := range slices.Sorted(maps.Keys(manifest.Dependencies)) {
		packages = append(packages, name+"@"+manifest.Dependencies[name])
	}
	must.OK(t, os.Symlink(filepath.Join(npm.Install(t, packages...), "node_modules"), filepath.Join(dir, "node_modules")))
	return dir
}
