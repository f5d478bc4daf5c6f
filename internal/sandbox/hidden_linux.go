package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// handOver says its process id, and waits to be adopted before it becomes the command.
const handOver = `echo $$ >&3 && read -r _ <&4 && exec "$@" 3>&- 4<&-`

// startHidden ends bwrap once the mounts are made, and adopts the command. Left in between,
// bwrap would pass no signal on, and would report a death by signal as an exit.
func startHidden(cmd *exec.Cmd, folders []string) (*os.Process, error) {
	told, tell, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer told.Close()
	await, release, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, tell.Close())
	}
	defer release.Close()
	outer := like(cmd, host().hide(append([]string{"/bin/sh", "-c", handOver, "sh"}, cmd.Args...), folders))
	outer.ExtraFiles = []*os.File{tell, await}
	if err := errors.Join(outer.Start(), tell.Close(), await.Close()); err != nil {
		return nil, err
	}
	var pid int
	if _, err = fmt.Fscanln(told, &pid); err == nil {
		err = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	_, _ = outer.Process.Kill(), outer.Wait() // it reports the signal
	if err = errors.Join(err, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)); err != nil {
		return nil, fmt.Errorf("the sandbox did not start: %w", err)
	}
	if _, err := fmt.Fprintln(release); err != nil {
		return nil, err
	}
	return os.FindProcess(pid)
}
