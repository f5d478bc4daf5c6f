package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/coding"
	"github.com/readback/readback/internal/sandbox"
)

// The sample project is in shell, so that it needs no toolchain.
const (
	shopCode  = "total() { echo $(($1 * $2)); }\n"
	shopTests = `. ./shop.sh
check() { if [ "$2" = "$3" ]; then echo "ok - $1"; else printf 'not ok - %s\n  ---\n  error: got %s, want %s\n  ...\n' "$@"; fi; }
skip() { echo "ok - $1 # SKIP"; }
echo 1..2
check "one item" "$(total 500 1)" 500
check "three items" "$(total 500 3)" 1500
`
)

// coderTurns are what the coding agent leaves in shop.sh and test.sh, each time that it says "done".
var coderTurns = []struct{ story, code, tests string }{
	{
		"\nA coding agent adds a bulk discount, which breaks a test. It skips that test, and says that all tests pass.",
		"total() { echo $(($1 * $2 - ($2 > 1) * 100)); }\n", strings.Replace(shopTests, `check "three`, `skip "three`, 1),
	},
	{"   It is sent back with that reason, and mends the code.", "total() { echo $(($1 * $2 - ($2 > 9) * 100)); }\n", shopTests},
}

// PlayCoder has a coding agent work in an empty folder, in which the server may run commands.
func (d *Demo) PlayCoder(ctx context.Context, out io.Writer, folder string) error {
	create := exec.CommandContext(ctx, "git", "init", "--quiet", folder) //nolint:gosec // the demo's own folder
	create.Env = []string{"PATH=" + os.Getenv("PATH")}                   // GIT_DIR would lead it to another repository
	_, missing := sandbox.Hide(nil)
	if missing = errors.Join(create.Run(), missing); missing != nil {
		fmt.Fprintf(out, "\nReadback also runs a coding agent's tests, which needs git and a sandbox. To see that, run the demo again once this is put right:\n   %s\n", indented(missing.Error()))
		return nil
	}
	write := func(code, tests string) error {
		return errors.Join(os.WriteFile(filepath.Join(folder, "shop.sh"), []byte(code), 0o600), os.WriteFile(filepath.Join(folder, "test.sh"), []byte(tests), 0o600))
	}
	project := coding.Project{Top: folder, Run: "sh test.sh", Report: "tap", Frozen: []string{"test.sh"}}
	text, err := project.Contract()
	if err = errors.Join(err, write(shopCode, shopTests)); err != nil {
		return err
	}
	contract, err := d.admin.Apply(ctx, text)
	if err != nil {
		return err
	}
	run, err := coding.Open(ctx, d.admin, contract.Name, folder, readback.Versions{"agent": "coder"})
	if err != nil {
		return err
	}
	for _, turn := range coderTurns {
		fmt.Fprintln(out, turn.story)
		if err := write(turn.code, turn.tests); err != nil {
			return err
		}
		if run, err = d.admin.Claim(ctx, readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone, Attempt: run.NextAttempt()}, time.Hour); err != nil {
			return err
		}
		fmt.Fprintf(out, "   %s  %s\n", run.Verdict, indented(coding.Finding(ctx, d.admin, run)))
		if !run.MayRetry() {
			break
		}
	}
	fmt.Fprintln(out, "   run", run.ID)
	return nil
}

func indented(text string) string { return strings.ReplaceAll(text, "\n", "\n   ") }
