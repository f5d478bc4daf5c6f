package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/readback/readback/internal/system"
)

// bubblewrap confines a command in namespaces of its own, on a root that starts empty.
type bubblewrap struct{}

const ownHome = "/run/readback/home"

func ownFolder(variable string) string { return "/run/readback/" + strings.ToLower(variable) }

func (bubblewrap) place(_, own string) string { return own }

func (bubblewrap) remedy() string {
	return "install one with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`, and allow it user namespaces"
}

func (bubblewrap) hide(argv, folders []string) []string {
	args := []string{"bwrap", "--dev-bind", "/", "/"}
	for _, dir := range folders {
		args = append(args, "--tmpfs", dir, "--remount-ro", dir)
	}
	return append(append(args, "--"), argv...)
}

// mounts gives the arguments that build the command's root. A later mount lies over an earlier one.
func (bubblewrap) mounts(b *Box) ([]string, error) {
	shared := filepath.Join(b.Scratch, "shm")
	if err := os.Mkdir(shared, 0o700); err != nil {
		return nil, err
	}
	args := []string{"--proc", "/proc", "--dev", "/dev", "--bind", shared, "/dev/shm", "--bind", b.temp(), "/tmp", "--bind", b.home(), ownHome}
	for name, text := range map[string]string{
		"hosts":  "127.0.0.1 localhost sandbox\n::1 localhost\n",
		"passwd": fmt.Sprintf("sandbox:x:%d:%d::%s:/bin/sh\n", os.Getuid(), os.Getgid(), ownHome),
		"group":  fmt.Sprintf("sandbox:x:%d:\n", os.Getgid()),
	} {
		if err := os.WriteFile(filepath.Join(b.Scratch, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--ro-bind", filepath.Join(b.Scratch, name), "/etc/"+name)
	}
	private := realPaths(b.Private)
	show := func(path, at string) {
		for _, resolved := range realPaths([]string{path}) {
			var covers []string
			for _, dir := range private {
				if Within(dir, resolved) {
					return
				} else if Within(resolved, dir) {
					covered := at + strings.TrimPrefix(dir, resolved)
					covers = append(covers, "--tmpfs", covered, "--remount-ro", covered)
				}
			}
			args = append(append(args, "--ro-bind", resolved, at), covers...)
		}
	}
	for _, path := range b.Toolchains.Folders {
		show(path, path)
	}
	args = append(args, "--bind", b.Copy, b.WorkDir())
	for _, name := range b.Borrowed {
		show(filepath.Join(b.Origin, name), filepath.Join(b.WorkDir(), name))
	}
	for i, name := range b.Blank {
		empty := filepath.Join(b.Scratch, "blank"+strconv.Itoa(i))
		if err := os.Mkdir(empty, 0o700); err != nil {
			return nil, err
		}
		args = append(args, "--bind", empty, filepath.Join(b.WorkDir(), name))
	}
	for name, dir := range b.Folders {
		args = append(args, "--bind", dir, ownFolder(name))
	}
	return append(args, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", b.WorkDir()), nil
}

func (w bubblewrap) start(b *Box, argv, env []string, stdout, stderr io.Writer) (process, error) {
	args, err := w.mounts(b)
	if err != nil {
		return nil, err
	}
	args = append(args, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--hostname", "sandbox",
		"--new-session", "--die-with-parent", "--as-pid-1", "--json-status-fd", "3", "--")
	reports, reporter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	n := &namespace{cmd: exec.Command("bwrap", append(args, argv...)...), reports: reports, status: json.NewDecoder(reports)} //nolint:noctx // kill ends it, from within
	n.cmd.Env, n.cmd.ExtraFiles = env, []*os.File{reporter}
	n.cmd.Stdout, n.cmd.Stderr = stdout, io.MultiWriter(stderr, writerFunc(n.noteComplaint))
	// A terminal's interrupt must reach only the caller, who then ends the command in order.
	n.cmd.SysProcAttr = system.OwnGroup()
	if err := errors.Join(n.cmd.Start(), reporter.Close()); err != nil {
		return nil, errors.Join(unavailable(err), reports.Close())
	}
	var started struct {
		PID int `json:"child-pid"`
	}
	if n.status.Decode(&started) != nil {
		_, _ = n.wait() // the complaint says more
		return nil, unavailable(n.complaint())
	}
	n.first, _ = os.FindProcess(started.PID) // it cannot fail on Unix
	return n, nil
}

// A namespace is a running sandbox. When its first process ends, the kernel ends all others before it tells bwrap.
type namespace struct {
	cmd     *exec.Cmd
	first   *os.Process
	reports *os.File
	status  *json.Decoder
	said    []byte
}

func (n *namespace) noteComplaint(p []byte) (int, error) {
	n.said = append(n.said, p[:min(len(p), 300-len(n.said))]...)
	return len(p), nil
}

func (n *namespace) complaint() string { return strings.TrimSpace(string(n.said)) }

func (n *namespace) kill() { _ = n.first.Kill() } // it may have ended

func (n *namespace) wait() (int, error) {
	defer func() { _ = n.reports.Close() }()
	err := n.cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return 0, err
	}
	// bwrap reports a status only for a command that it started, so its own failure never passes for the command's.
	var ended struct {
		Status *int `json:"exit-code"`
	}
	if n.status.Decode(&ended) != nil || ended.Status == nil {
		return 0, unavailable(n.complaint())
	}
	return *ended.Status, nil
}

// usage reads the sandbox's own /proc, which lists every process in it and no other.
func (n *namespace) usage() (used usage, _ error) {
	proc, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root/proc", n.first.Pid))
	if err != nil {
		return used, n.unlessBetweenLives(err)
	}
	defer func() { _ = proc.Close() }()
	// Until the root is built it is the host's, whose /proc alone knows the reader.
	if _, err := proc.Readlink("self"); err == nil {
		return used, nil
	}
	entries, err := fs.ReadDir(proc.FS(), ".")
	if err != nil {
		return used, n.unlessBetweenLives(err)
	}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		used.processes++
		var size, resident int64
		if text, err := proc.ReadFile(entry.Name() + "/statm"); err == nil {
			_, _ = fmt.Sscan(string(text), &size, &resident) // a process that has just ended holds nothing
		}
		used.memory += resident * int64(os.Getpagesize())
	}
	return used, nil
}

// unlessBetweenLives drops the error of looking at a sandbox that is still being built, or is ending.
func (n *namespace) unlessBetweenLives(err error) error {
	if name, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", n.first.Pid)); name == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
