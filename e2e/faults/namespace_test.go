//go:build linux

package faults

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/readback/readback/internal/engine"
)

const (
	namespaceVariable = "READBACK_TEST_NAMESPACE"
	withNetwork       = "network"
	// noLoopback is the exit status of a rerun that may not set up its network.
	noLoopback = 77
)

// canMount is set in a mount namespace of the test's own, where a tmpfs is seen by nobody else and ends with the test.
var canMount bool

// rerunInNamespace runs the tests again in a user, mount and network namespace of their own, which needs no privilege,
// and exits. It does without the network where it must. It returns in there, and on a system that allows no such thing.
func rerunInNamespace() {
	if inside := os.Getenv(namespaceVariable); inside != "" {
		canMount = syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "") == nil
		if inside == withNetwork {
			if ip("link set lo up") != nil {
				os.Exit(noLoopback)
			}
			errNoSplits = layBridge()
		}
		return
	}
	if flag.Parse(); !testing.Short() && os.Getenv("READBACK_ENGINE_LIBRARY") == "" {
		_, _ = engine.Library(context.Background(), os.Stderr) // no download could leave the new network; the test reports a failure
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	// A proxy is out of reach too, and Go spares only loopback from one.
	rerun(syscall.CLONE_NEWNET, namespaceVariable+"="+withNetwork, "NO_PROXY=*")
	rerun(0, namespaceVariable+"=mounts")
}

// rerun returns only if the tests did not begin.
func rerun(flags uintptr, environment ...string) {
	self, err := os.Executable()
	if err != nil {
		return
	}
	cmd := exec.CommandContext(context.Background(), self, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), environment...), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | flags,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	if cmd.Start() != nil {
		return
	}
	_ = cmd.Wait() // the status is passed on
	if status := cmd.ProcessState.ExitCode(); status != noLoopback {
		os.Exit(status)
	}
}
