package sandbox

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback/internal/system"
)

// seatbelt confines a command by a profile of macOS's sandbox-exec. It has no mounts, so folders keep their paths,
// and no loopback of its own, so a command has no sockets at all.
type seatbelt struct{}

const sandboxExec = "/usr/bin/sandbox-exec"

func (seatbelt) place(host, _ string) string { return host }

func (seatbelt) remedy() string {
	return "macOS has " + sandboxExec + ", which does not work within another sandbox"
}

// A profile is a list of rules, of which the last that matches decides. Paths are parameters, so none needs quoting.
type profile struct {
	rules  string
	params []string
}

func (p *profile) add(rule string, paths ...string) {
	for _, path := range paths {
		name := fmt.Sprintf("P%d", len(p.params)/2)
		p.rules += fmt.Sprintf("(%s (subpath (param %q)))\n", rule, name)
		p.params = append(p.params, "-D", name+"="+path)
	}
}

func (p *profile) around(argv []string) []string {
	return slices.Concat([]string{sandboxExec, "-p", p.rules}, p.params, []string{"--"}, argv)
}

const (
	allowRead  = "allow file-read* file-map-executable"
	allowWrite = allowRead + " file-write*"
	denyAll    = "deny file-read-data file-write*"
)

func (seatbelt) hide(argv, folders []string) []string {
	p := profile{rules: "(version 1)\n(allow default)\n"}
	p.add(denyAll, folders...)
	return p.around(argv)
}

func (seatbelt) profile(b *Box) profile {
	p := profile{rules: `(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.version" "kern.hostname" "kern.argmax" "kern.maxfilesperproc" "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
`}
	p.add(allowRead, realPaths(b.Toolchains.Folders)...)
	for _, name := range b.Borrowed {
		p.add(allowRead, filepath.Join(b.Origin, name))
	}
	for _, name := range b.Blank {
		p.add(denyAll, filepath.Join(b.Origin, name))
	}
	p.add(denyAll, realPaths(b.Private)...)
	p.add(allowWrite, append(slices.Sorted(maps.Values(b.Folders)), b.Copy, b.Scratch)...)
	return p
}

func (s seatbelt) start(b *Box, argv, env []string, stdout, stderr io.Writer) (process, error) {
	for _, name := range b.Borrowed {
		link := filepath.Join(b.Copy, name)
		if err := errors.Join(os.RemoveAll(link), os.Symlink(filepath.Join(b.Origin, name), link)); err != nil {
			return nil, err
		}
	}
	p := s.profile(b)
	// A refusal of sandbox-exec would look like an exit status of the command, so the profile is tried first.
	trial, argv := p.around([]string{"/bin/sh", "-c", ":"}), p.around(argv)
	if said, err := exec.Command(trial[0], trial[1:]...).CombinedOutput(); err != nil { //nolint:noctx // it ends at once
		return nil, unavailable(fmt.Sprintf("%v %s", err, said))
	}
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // kill ends its whole group
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = b.Copy, env, stdout, stderr
	cmd.SysProcAttr, cmd.WaitDelay = system.OwnSession(), time.Second
	return group{cmd}, cmd.Start()
}

// A group is a process group. A process that leaves it is still confined, but is neither counted nor ended.
type group struct{ cmd *exec.Cmd }

func (g group) kill() { _ = system.KillGroup(g.cmd.Process) } // it may have ended

func (g group) wait() (int, error) {
	if err := g.cmd.Wait(); g.cmd.ProcessState == nil {
		return 0, err
	}
	return g.cmd.ProcessState.ExitCode(), nil
}

func (g group) usage() (used usage, _ error) {
	table, err := exec.Command("/bin/ps", "-A", "-o", "pgid=,rss=").Output() //nolint:noctx // it ends at once
	for line := range strings.Lines(string(table)) {
		var id int
		var kibibytes int64
		if _, err := fmt.Sscan(line, &id, &kibibytes); err == nil && id == g.cmd.Process.Pid {
			used.processes++
			used.memory += kibibytes << 10
		}
	}
	return used, err
}
