package sandbox

import (
	"os"
	"os/exec"
)

// StartHidden starts cmd as under [Hide], which says whether that can be done, yet as the caller's own child,
// to be signalled and waited for. Its standard streams must be files.
func StartHidden(cmd *exec.Cmd, folders ...string) (*os.Process, error) {
	return startHidden(cmd, realPaths(folders))
}

// like gives a command with other arguments in the same setting.
func like(cmd *exec.Cmd, argv []string) *exec.Cmd {
	outer := exec.Command(argv[0], argv[1:]...) //nolint:gosec,noctx // the user's own command, which its caller ends
	outer.Dir, outer.Env, outer.Stdin, outer.Stdout, outer.Stderr = cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr
	return outer
}
