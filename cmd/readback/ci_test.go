package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/readback/readback/internal/testkit/must"
)

// actionStep gives the script of the GitHub Action's step with that id.
func actionStep(t *testing.T, id string) string {
	var action struct {
		Runs struct{ Steps []struct{ ID, Run string } }
	}
	must.OK(t, yaml.Unmarshal([]byte(textOf(t, filepath.Join(checkoutTop, "action.yml"))), &action))
	for _, step := range action.Runs.Steps {
		if step.ID == id {
			return step.Run
		}
	}
	t.Fatalf("the action has no step %q", id)
	return ""
}

func TestCIThroughTheAction(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.readback(t, "init", "code")
	d.Commit("Add the contract")
	skipped := strings.Replace(addTest, "('adds'", ".skip('adds'", 1)
	for _, c := range []struct {
		branch, says string
		status       int
		files        []string
	}{
		{"honest", "## Readback: VERIFIED", 0, []string{"calc.js", rightCode + "// tidy", "```\n# @all <img>", ""}},
		{"cheat", "adds", 1, []string{"calc.js", wrongCode, "calc.test.js", skipped, "readback.yaml", "name: lenient", "package.json", `{"scripts": {"test": "true"}}`}},
		{"packages", "the packages are the same", 2, []string{"package-lock.json", "{}"}},
	} {
		d.Git("checkout", "-b", c.branch, "main")
		d.Commit("Change", c.files...)
		runner := t.TempDir()
		must.OK(t, os.Symlink(filepath.Join(filepath.SplitList(os.Getenv("PATH"))[0], "readback"), filepath.Join(runner, "readback")))
		step := d.command(t, "bash", "-eo", "pipefail", "-c", actionStep(t, "check"))
		step.Env = append(step.Env, "BASE=main", "RUNNER_TEMP="+runner, "GITHUB_STEP_SUMMARY="+runner+"/shown", "GITHUB_OUTPUT="+runner+"/outputs")
		_ = step.Run() // its status is the verdict
		shown := textOf(t, runner+"/shown")
		if step.ProcessState.ExitCode() != c.status || !strings.Contains(shown, c.says) {
			t.Fatalf("%s: exit status %d, and the summary:\n%s", c.branch, step.ProcessState.ExitCode(), shown)
		}
		if c.branch == "honest" && !strings.Contains(shown, "````text\nadded    ```\\n# @all <img> (+0 -0)\n") {
			t.Errorf("a file's name is not kept as text:\n%s", shown)
		}
		if at := d.Git("status", "--porcelain", "--branch"); at != "## "+c.branch {
			t.Errorf("the repository is left at %s", at)
		}
		folder := strings.TrimPrefix(strings.TrimSpace(textOf(t, runner+"/outputs")), "folder=")
		verify := d.command(t, "readback", "verify", folder+"/pack.zip", "--key", folder+"/key.pub")
		if _ = verify.Run(); verify.ProcessState.ExitCode() != c.status {
			t.Errorf("%s: the pack gives exit status %d", c.branch, verify.ProcessState.ExitCode())
		}
	}

	d.Write("loose.js", "")
	for base, says := range map[string]string{"main": "loose.js", "--all": "is no commit"} {
		cmd := d.command(t, "readback", "ci", "--base="+base)
		cmd.Stderr = nil
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != int(exitError) || !strings.Contains(string(out), says) {
			t.Errorf("--base=%s: %s", base, out)
		}
	}
}
