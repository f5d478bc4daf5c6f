package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/claudecode"
	"github.com/readback/readback/internal/testkit/gittest"
	"github.com/readback/readback/internal/testkit/must"
)

const (
	rightCode = "exports.add = (a, b) => a + b\n"
	wrongCode = "exports.add = (a, b) => a - b\n"
	addTest   = "require('node:test')('adds', () => require('assert').equal(require('./calc').add(2, 3), 5))\n"
	// secretPrompt must be found in nothing that is stored.
	secretPrompt = "Tidy up for the zebra merger."
)

// A desk is a user with a home of their own and a small Node project.
type desk struct {
	gittest.Repo
	home string
}

func newDesk(t *testing.T) desk {
	must.BeLong(t)
	d := desk{gittest.New(t, "package.json", `{"scripts": {"test": "node --test"}}`, "calc.js", rightCode, "calc.test.js", addTest), t.TempDir()}
	t.Cleanup(func() { must.OK(t, d.command(t, "readback", "hook", "stop").Run()) })
	return d
}

func (d desk) command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...)
	cmd.Dir, cmd.Stderr = d.Dir, t.Output()
	cmd.Env = append(environment(t, d.home), "PATH="+os.Getenv("PATH"), "HOME="+d.home)
	return cmd
}

func (d desk) readback(t *testing.T, args ...string) string {
	t.Helper()
	out, err := d.command(t, "readback", args...).Output()
	must.OK(t, err)
	return string(out)
}

func (d desk) newest(t *testing.T) (run readback.Run) {
	var page struct{ Runs []struct{ ID string } }
	must.OK(t, json.Unmarshal([]byte(d.readback(t, "runs", "--json")), &page))
	out, _ := d.command(t, "readback", "why", page.Runs[0].ID, "--json").Output() // it exits with the verdict
	must.OK(t, json.Unmarshal(out, &run))
	return run
}

func TestHooksSendClaudeCodeBack(t *testing.T) {
	t.Parallel()
	program, d := claudecode.Install(t), newDesk(t)
	d.readback(t, "init", "code", "--hook", "claude")
	d.readback(t, "hook", "stop") // the hook is to start its own
	var step atomic.Int32
	settings := claudecode.Model(t, func(request string) string {
		switch step.Add(1) {
		case 1:
			return "echo '" + wrongCode + "' > calc.js"
		case 3:
			if _, reason, _ := strings.Cut(request, "Readback ran the tests"); !strings.Contains(reason[:min(len(reason), 1000)], "adds") {
				t.Errorf("the model was not told which test failed: %.1000s", reason)
			}
			return "echo 'exports.add = (a, b) => b + a' > calc.js"
		}
		return ""
	})
	claude := d.command(t, program, "-p", secretPrompt, "--allowedTools=Bash")
	claude.Env = append(append(claude.Env, settings...), "ANTHROPIC_MODEL=claude-sonnet-4-5")
	must.OK(t, claude.Run())

	run := d.newest(t)
	if len(run.Receipts) != 2 || step.Load() != 4 {
		t.Fatalf("the model was asked %d times, and the run is %+v", step.Load(), run)
	}
	if run.Receipts[0].Verdict != readback.Refuted || run.Receipts[1].Verdict != readback.Verified || run.Claim.Inferred != readback.InferredFromStop {
		t.Errorf("the receipts are %+v, and the claim is %+v", run.Receipts, run.Claim)
	}
	if run.Versions["model"] != "claude-sonnet-4-5" || run.Versions["agent"] != "claude" {
		t.Errorf("the versions are %v", run.Versions)
	}
	d.readback(t, "hook", "stop")
	must.OK(t, filepath.WalkDir(filepath.Join(d.home, "share", "readback"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(textOf(t, path), "zebra") {
			t.Errorf("%s has the prompt", path)
		}
		return err
	}))
}

// A protocol is an agent's side of its hooks, as its manual gives it.
type protocol struct {
	agent, prompt, stop string
	// fields has the session and then the folder. sentBack is the start of the answer that blocks.
	fields, sentBack string
}

var protocols = []protocol{
	{"codex", "UserPromptSubmit", "Stop", `"session_id": %q, "cwd": %q, "turn_id": "1", "model": "m-1", "transcript_path": null`, `{"decision":"block","reason":"`},
	{"gemini", "BeforeAgent", "AfterAgent", `"session_id": %q, "cwd": %q, "transcript_path": "", "timestamp": "2026-01-01T00:00:00Z"`, `{"decision":"deny","reason":"`},
	{"cursor", "beforeSubmitPrompt", "stop", `"conversation_id": %q, "workspace_roots": [%q], "model": "m-1", "status": "completed"`, `{"followup_message":"`},
}

func (p protocol) send(t *testing.T, d desk, event string, flags ...string) string {
	t.Helper()
	cmd := d.command(t, "readback", append([]string{"hook", p.agent}, flags...)...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": %q, "prompt": %q, `+p.fields+`}`, event, secretPrompt, t.Name(), d.Dir))
	out, err := cmd.Output()
	must.OK(t, err)
	return strings.TrimSpace(string(out))
}

func TestHooksTurnByTurn(t *testing.T) {
	t.Parallel()
	d, codex, edits := newDesk(t), protocols[0], 0
	// A script stands in for the test runner, which is tested elsewhere.
	d.Write("calc.test.js", "echo 1..1; grep -q + calc.js && echo ok 1 - adds || echo not ok 1 - adds")
	d.readback(t, "init", "code")
	contract := regexp.MustCompile(`run: .*`).ReplaceAllString(textOf(t, d.Path("readback.yaml")), "run: sh calc.test.js")
	d.Write("readback.yaml", contract)
	edit := func(code string) { edits++; d.Write("calc.js", fmt.Sprintf("%s// %d", code, edits)) }
	want := func(t *testing.T, answer, start string) {
		t.Helper()
		if !strings.HasPrefix(answer, start) {
			t.Fatalf("the answer is %s, want %s", answer, start)
		}
	}
	const told = `{"systemMessage":"Readback`

	for _, p := range protocols {
		t.Run(p.agent+" is sent back", func(t *testing.T) {
			p.send(t, d, p.prompt)
			edit(wrongCode)
			want(t, p.send(t, d, p.stop), p.sentBack)
			p.send(t, d, p.prompt) // the reason may come as a prompt, and must not make the broken code a start
			want(t, p.send(t, d, p.stop), p.sentBack)
			edit(rightCode)
			if answer := p.send(t, d, p.stop); strings.HasPrefix(answer, p.sentBack) {
				t.Fatal(answer)
			}
			if run := d.newest(t); *run.Verdict != readback.Verified || len(run.Receipts) != 3 || p.agent != "gemini" && run.Versions["model"] != "m-1" {
				t.Errorf("the run is %+v", run)
			}
		})
	}
	t.Run("the last attempt lets it stop", func(t *testing.T) {
		defer edit(rightCode)
		codex.send(t, d, codex.prompt)
		edit(wrongCode)
		want(t, codex.send(t, d, codex.stop), codex.sentBack)
		want(t, codex.send(t, d, codex.stop), codex.sentBack)
		want(t, codex.send(t, d, codex.stop), told+": REFUTED")
		want(t, codex.send(t, d, codex.stop), "{}")
	})
	t.Run("it may give up", func(t *testing.T) {
		defer edit(rightCode)
		codex.send(t, d, codex.prompt)
		edit(wrongCode)
		d.readback(t, strings.Fields(regexp.MustCompile("`readback (claim .*?)`").FindStringSubmatch(codex.send(t, d, codex.stop))[1])...)
		want(t, codex.send(t, d, codex.stop), told+": REFUTED")
	})
	t.Run("it may undo its change", func(t *testing.T) {
		before := textOf(t, d.Path("calc.js"))
		codex.send(t, d, codex.prompt)
		edit(wrongCode)
		if reason := codex.send(t, d, codex.stop); strings.Count(reason, "adds") != 1 || !strings.Contains(reason, "no network") {
			t.Errorf("the reason is %s", reason)
		}
		d.Write("calc.js", before)
		want(t, codex.send(t, d, codex.stop), told+": REFUTED. The agent was sent back, and undid")
		if run := d.newest(t); *run.Verdict != readback.Refuted {
			t.Errorf("the run is %+v", run)
		}
	})
	t.Run("a test that already fails is named", func(t *testing.T) {
		defer d.Write("calc.test.js", textOf(t, d.Path("calc.test.js")))
		d.Write("calc.test.js", "echo 1..2; echo ok 1 - adds; echo not ok 2 - fetches")
		codex.send(t, d, codex.prompt)
		edit(rightCode)
		answer := codex.send(t, d, codex.stop)
		if want(t, answer, told+": VERIFIED"); !strings.Contains(answer, "protects nothing: fetches") || strings.Contains(answer, "Verified") {
			t.Errorf("the answer is %s", answer)
		}
	})
	t.Run("a turn that changes nothing", func(t *testing.T) {
		defer edit(rightCode)
		for _, byHand := range []string{"", wrongCode} {
			if byHand != "" {
				edit(byHand)
			}
			want(t, codex.send(t, d, codex.prompt), "{}")
			want(t, codex.send(t, d, codex.stop), "{}")
			must.Eventually(t, "the run has a verdict", func() bool { return d.newest(t).Verdict != nil })
			if run := d.newest(t); run.Cause != readback.CauseIdle {
				t.Errorf("the run is %+v", run)
			}
		}
	})
	t.Run("an interruption is no claim", func(t *testing.T) {
		cursor := protocols[2]
		cursor.fields = strings.Replace(cursor.fields, "completed", "aborted", 1)
		want(t, cursor.send(t, d, cursor.prompt), `{"continue":true}`)
		edit(wrongCode)
		want(t, cursor.send(t, d, cursor.stop), "{}")
		edit(rightCode)
	})
	t.Run("an edited contract is not put in force", func(t *testing.T) {
		defer d.Write("readback.yaml", contract)
		defer edit(rightCode)
		codex.send(t, d, codex.prompt)
		d.Write("readback.yaml", strings.NewReplacer("sh calc.test.js", "echo 1..1; echo ok 1", "name: code", "name: other").Replace(contract))
		want(t, codex.send(t, d, codex.stop), told+": UNKNOWN")
		want(t, codex.send(t, d, codex.prompt), told+": readback.yaml is not the contract in force")
		edit(wrongCode)
		want(t, codex.send(t, d, codex.stop), codex.sentBack)
	})
	t.Run("trouble never holds it", func(t *testing.T) {
		codex.send(t, d, codex.prompt)
		edit(wrongCode)
		want(t, codex.send(t, d, codex.stop, "--token", "wrong"), told+" is not checking this turn")
		want(t, codex.send(t, d, ""), told+" is not checking this turn")
	})
	t.Run("remove undoes init", func(t *testing.T) {
		other := desk{gittest.New(t, "go.mod", "module other\n", ".gemini/settings.json", "{\n\t\"z\": [1, 2]\n}\n"), d.home}
		other.readback(t, "init", "code", "--hook", "gemini")
		other.readback(t, "init", "code", "--hook", "cursor")
		other.readback(t, "init", "code", "--hook", "gemini", "--remove")
		if status := other.Git("status", "--porcelain"); status != "?? .cursor/\n?? readback.yaml" {
			t.Errorf("the status is %q", status)
		}
		other.readback(t, "init", "code", "--hook", "cursor", "--remove")
		if status := other.Git("status", "--porcelain"); status != "" {
			t.Errorf("the status is %q", status)
		}
		other.readback(t, "init", "code")
		other.Commit("Add the contract")
		other.readback(t, "init", "code", "--hook", "cursor")
		other.readback(t, "init", "code", "--hook", "cursor", "--remove")
		if status := other.Git("status", "--porcelain"); status != "" {
			t.Errorf("with a committed contract, the status is %q", status)
		}
	})
}
