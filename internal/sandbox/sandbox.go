// Package sandbox runs code that is not trusted: under bubblewrap on Linux, and sandbox-exec on macOS.
//
// Start with Box.Run, which shows a command nothing but what it is given. Hide is the reverse: the
// command has all that its user has, but for some folders.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback/internal/system"
)

// ErrUnavailable is wrapped by an error that says how to get a working sandbox.
var ErrUnavailable = errors.New("there is no sandbox")

// A confiner is one operating system's way to confine a command.
type confiner interface {
	// place gives the path at which the command finds a folder of the host. own is where a system with mounts shows it.
	place(host, own string) string
	// start confines argv, which is given the environment env and no other.
	start(b *Box, argv, env []string, stdout, stderr io.Writer) (process, error)
	hide(argv, folders []string) []string
	// remedy says how to install the sandbox.
	remedy() string
}

// A process is a confined command with all that it started.
type process interface {
	usage() (usage, error)
	kill()
	// wait returns once all of it has ended.
	wait() (exitStatus int, err error)
}

func host() confiner {
	if runtime.GOOS == "darwin" {
		return seatbelt{}
	}
	return bubblewrap{}
}

func unavailable(cause any) error {
	if system.Windows {
		return fmt.Errorf("%w: it %w", ErrUnavailable, system.ErrWindows)
	}
	return fmt.Errorf("%w: %s (%v)", ErrUnavailable, host().remedy(), cause)
}

// A Box is all that a command can reach. It has no network beyond a loopback of its own. Paths are absolute, with no links.
type Box struct {
	// Copy is the working folder, which the command may change.
	Copy string
	// Origin is the folder that was copied, if any. On Linux the command finds Copy at that path,
	// so that the links and scripts of a virtual environment lead into the copy.
	Origin string
	// Borrowed are folders within Origin that the command reads at the same place in Copy.
	// Blank are folders within those that it must not read.
	Borrowed, Blank []string
	// Scratch is an empty folder for the command's home and temporary files.
	Scratch string
	// Folders are further ones that the command may change, by the variable that gives it their path.
	Folders map[string]string
	// Toolchains are read-only.
	Toolchains Toolchains
	// Private folders stay out of sight even within a toolchain or a borrowed folder.
	Private []string
	// Env has further variables, as NAME=value. None is inherited.
	Env    []string
	Limits Limits
}

// WorkDir is the path at which the command finds Copy.
func (b *Box) WorkDir() string {
	if b.Origin == "" {
		return host().place(b.Copy, "/repository")
	}
	return host().place(b.Copy, b.Origin)
}

func (b *Box) temp() string { return filepath.Join(b.Scratch, "tmp") }
func (b *Box) home() string { return filepath.Join(b.Scratch, "home") }

// The shell stays as the first process, so that its end is the end of all others.
// The size of a file is in blocks of 512 or 1,024 bytes, as the shell has it.
const wrapper = `ulimit -c 0; ulimit -f 4194304; nice /bin/sh -c "$1"; exit $?`

// Run gives the exit status of a line of shell. A command that passes a limit is ended, and the error is a *LimitError.
// On Linux no process of the command is left when Run returns.
func (b *Box) Run(ctx context.Context, line string, stdout, stderr io.Writer) (int, error) {
	if err := b.prepare(); err != nil {
		return 0, err
	}
	// The sandbox dies with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	limits := b.Limits.orDefaults()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	output := &allowance{left: limits.Output, spent: func() { end(exceeded("wrote more than %d MiB of output", limits.Output>>20)) }}
	p, err := host().start(b, []string{"/bin/sh", "-c", wrapper, "sh", line}, b.environment(), output.writer(stdout), output.writer(stderr))
	if err != nil {
		return 0, err
	}
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		end(limits.watch(ctx, p))
		p.kill()
	}()
	status, err := p.wait()
	cause := context.Cause(ctx)
	end(nil)
	<-watched
	if cause != nil {
		return 0, cause
	}
	return status, err
}

// prepare makes the folders on which others are mounted. The copy is not trusted: a link there must not lead a mount astray.
func (b *Box) prepare() error {
	if err := errors.Join(os.Mkdir(b.temp(), 0o700), os.Mkdir(b.home(), 0o700)); err != nil {
		return err
	}
	for _, name := range b.Borrowed {
		dir := b.Copy
		for part := range strings.SplitSeq(name, "/") {
			dir = filepath.Join(dir, part)
			if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
				return fmt.Errorf("%s cannot be mounted, as the snapshot has a file or a link in its way", name)
			}
		}
	}
	return nil
}

func (b *Box) environment() []string {
	env := []string{
		"HOME=" + host().place(b.home(), ownHome), "TMPDIR=" + host().place(b.temp(), "/tmp"),
		"PATH=" + strings.Join(b.Toolchains.Path, ":"), "LANG=C.UTF-8", "CI=true", "NO_COLOR=1",
	}
	for name, dir := range b.Folders {
		env = append(env, name+"="+host().place(dir, ownFolder(name)))
	}
	return slices.Concat(env, b.Toolchains.Env, b.Env)
}

// Hide gives the arguments that run argv as it would otherwise run, but with nothing to be found in the folders.
// Those that do not exist are passed over. On Linux the command cannot gain privileges, as by sudo.
func Hide(argv []string, folders ...string) ([]string, error) {
	folders = realPaths(folders)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	trial := host().hide([]string{"/bin/sh", "-c", ":"}, folders)
	if said, err := exec.CommandContext(ctx, trial[0], trial[1:]...).CombinedOutput(); err != nil {
		return nil, unavailable(strings.TrimSpace(fmt.Sprintf("%v %s", err, said)))
	}
	return host().hide(argv, folders), nil
}

// realPaths resolves links, and leaves out what does not exist.
func realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		path, err := filepath.Abs(path)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err == nil {
			resolved = append(resolved, path)
		}
	}
	return resolved
}

// Within reports whether path is dir, or lies under it. It follows no links.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
