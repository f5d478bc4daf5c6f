package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/readback/readback/internal/system"
)

// git runs git's plumbing in a repository whose configuration Readback wrote. It is the only way that this package runs git.
type git struct {
	dir string
	// work is the work tree, for the few commands that read one.
	work string
	// env is added to an environment that has nothing else of the caller's but PATH.
	env []string
}

func (g git) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = g.dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_DIR=" + g.dir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=",
	}, g.env...)
	if g.work != "" {
		cmd.Dir, cmd.Env = g.work, append(cmd.Env, "GIT_WORK_TREE="+g.work)
	}
	// Git's own children end with it.
	cmd.SysProcAttr = system.OwnGroup()
	cmd.Cancel = func() error { return system.KillGroup(cmd.Process) }
	cmd.Stderr = new(bytes.Buffer)
	return cmd
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, nil, args...)
}

func (g git) feed(ctx context.Context, input io.Reader, args ...string) (string, error) {
	var out strings.Builder
	cmd := g.command(ctx, args...)
	cmd.Stdin, cmd.Stdout = input, &out
	err := cmd.Run()
	return out.String(), failure(ctx, cmd, err)
}

// stream hands git's output to read as it comes. If read leaves some of it, git is stopped, which is no error.
func (g git) stream(ctx context.Context, input io.Reader, read func(io.Reader) error, args ...string) error {
	cmd := g.command(ctx, args...)
	cmd.Stdin = input
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return failure(ctx, cmd, err)
	}
	err = read(out)
	if left, _ := io.CopyN(io.Discard, out, 1); left > 0 {
		_, _ = cmd.Cancel(), cmd.Wait()
		return err
	}
	return errors.Join(failure(ctx, cmd, cmd.Wait()), err)
}

func failure(ctx context.Context, cmd *exec.Cmd, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("git is not installed where Readback reads; install it, for example with `apt-get install git`")
	}
	return fmt.Errorf("git %s: %w: %s", cmd.Args[1], err, strings.Join(strings.Fields(fmt.Sprint(cmd.Stderr)), " "))
}

// saidNo reports whether git ended with the status by which its tests say no.
func saidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// records splits the output of a command that was given -z.
func records(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

// quote writes a path as git reads one in C's style.
func quote(path string) string {
	return `"` + escapes.Replace(path) + `"`
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
