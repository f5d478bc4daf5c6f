package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// What portFile says. Anything but the first is a reason why the port is open.
const (
	portIsPrivate = "private"
	portIsPublic  = "it was started for other processes to use"
)

// findPrivateNetwork tries each way on a child that does nothing else. Only a trial tells:
// AppArmor, for one, lets a process make the namespaces, and then denies it their use.
func findPrivateNetwork(ctx context.Context) (*syscall.SysProcAttr, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	err = errors.New(runtime.GOOS + " has no network namespaces")
	for _, way := range privateNetworks() {
		trial := exec.CommandContext(ctx, self, trialCommand)
		// The race detector would wait for a second before it exits.
		trial.SysProcAttr, trial.Env = way, []string{"GORACE=atexit_sleep_ms=0"}
		said, refusal := trial.CombinedOutput()
		if refusal == nil {
			return way, nil
		}
		err = fmt.Errorf("the system refuses a network namespace (%s)", strings.TrimSpace(fmt.Sprint(refusal, " ", string(said))))
	}
	return nil, err
}

// CheckPrivatePort says why other users can connect to the port of the engine in dir, or gives nil if they cannot.
// If none is running there, it answers for one that this process would start.
func CheckPrivatePort(ctx context.Context, dir string, running bool) error {
	if !running {
		_, err := findPrivateNetwork(ctx)
		return err
	}
	state, err := os.ReadFile(filepath.Join(dir, portFile))
	if err == nil && string(state) != portIsPrivate {
		err = errors.New(string(state))
	}
	return err
}
