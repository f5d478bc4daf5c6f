//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
)

// startHidden has nothing to adopt, as sandbox-exec becomes the command.
func startHidden(cmd *exec.Cmd, folders []string) (*os.Process, error) {
	outer := like(cmd, host().hide(cmd.Args, folders))
	err := outer.Start()
	return outer.Process, err
}
