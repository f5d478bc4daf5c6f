package main

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/adrg/xdg"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

type suite struct{ m *testing.M }

func (s suite) Run() int { return testkit.Run(s.m) }

// TestMain puts this binary on PATH as readback, which saves compiling it twice.
func TestMain(m *testing.M) {
	engine.RunIfChild()
	testscript.Main(suite{m}, map[string]func(){"readback": main, "nats-server": natsServerMain, "charging-agent": chargingAgentMain})
}

// environment keeps a process away from the user's servers and from the default ports.
func environment(t *testing.T, home string) []string {
	return []string{
		"XDG_STATE_HOME=" + filepath.Join(home, "state"), "XDG_DATA_HOME=" + filepath.Join(home, "share"),
		"READBACK_LISTEN=127.0.0.1:0", "READBACK_NATS_LISTEN=127.0.0.1:0",
		"READBACK_ENGINE_LIBRARY=" + testkit.EngineLibrary(t), world.ReadKeyVariable + "=" + world.ReadKey,
		// Playwright's driver is fetched once, into the user's own cache.
		"XDG_CACHE_HOME=" + xdg.CacheHome, "PLAYWRIGHT_GO_NPM_REGISTRY=" + os.Getenv("PLAYWRIGHT_GO_NPM_REGISTRY"),
		"GORACE=atexit_sleep_ms=0",
	}
}

// TestScripts gives each script refund.yaml and a world in which the order "paid" has its refund,
// "unpaid" has none and "locked" cannot be read. The scripts share that world, so the contract accepts old work.
func TestScripts(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	w := world.New()
	w.Put(world.Request{Order: "paid", Cents: 1200, Currency: "usd", Customer: "c1"})
	w.SetQuirks("locked", world.Quirks{Fault: world.KeyExpired})
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)

	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, environment(t, env.WorkDir)...)
			env.Setenv("ESC", "\x1b")
			env.Setenv("CSI", "\u009b")
			text := append(world.RefundContract(site.URL, 0, time.Second), "already_true: accept\n"...)
			return os.WriteFile(filepath.Join(env.WorkDir, "refund.yaml"), text, 0o600)
		},
		Condition: func(string) (bool, error) { // [cosign]: CI must not pass without it
			_, err := exec.LookPath("cosign")
			return err == nil || os.Getenv("CI") == "true", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"server": func(ts *testscript.TestScript, _ bool, fileRoots []string) {
				s := servertest.Start(t, func(c *server.Config) { c.Verifiers.FileRoots = fileRoots })
				ts.Defer(s.Close)
				ts.Setenv("READBACK_URL", s.URL)
				ts.Setenv("READBACK_TOKEN", s.AdminToken)
			},
			"exits": scriptExits, "keep": scriptKeep, "await": scriptAwait, "mode": scriptMode, "replace": scriptReplace, "span": scriptSpan,
		},
	})
}

// exits STATUS ARGS... runs readback and requires that exit status.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec("readback", args[1:]...); err != nil {
		exit, ok := err.(*exec.ExitError) //nolint:errorlint // Exec does not wrap
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// keep NAME FILE sets a variable to a file's text.
func scriptKeep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(args[1])))
}

// await DIR waits until a server has announced itself in that folder.
func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	for end := time.Now().Add(2 * servertest.Patience); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		notes, _ := filepath.Glob(ts.MkAbs("state/readback/servers/[0-9a-f]*"))
		for _, note := range notes {
			if dir, _ := os.ReadFile(note); string(dir) == ts.MkAbs(args[0]) {
				return
			}
		}
	}
	ts.Fatalf("no server started on %s", args[0])
}

// mode OCTAL FILE requires a file's permissions.
func scriptMode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if got := strconv.FormatUint(uint64(info.Mode().Perm()), 8); got != args[0] {
		ts.Fatalf("%s has mode %s, want %s", args[1], got, args[0])
	}
}

// replace FROM TO OLD NEW copies a file with one change.
func scriptReplace(ts *testscript.TestScript, _ bool, args []string) {
	before, after, found := strings.Cut(ts.ReadFile(args[0]), args[2])
	if !found {
		ts.Fatalf("%s has no %q", args[0], args[2])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(before+args[3]+after), 0o600))
}

// span TRACE TOOL reports a call of the tool.
func scriptSpan(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(servertest.SendToolSpan(ts.Getenv("READBACK_URL"), ts.Getenv("READBACK_TOKEN"), args[0], args[1]))
}
