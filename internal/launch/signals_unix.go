//go:build unix

package launch

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The signals that a child is given: those that ask it to end, and others.
var (
	stopSignals  = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	otherSignals = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}
)

// fromKeyboard reports a signal that the terminal gives the child too. To many programs, a second one means "do not clean up".
func fromKeyboard(received os.Signal) bool {
	return (received == syscall.SIGINT || received == syscall.SIGQUIT) && slices.ContainsFunc([]int{0, 1, 2}, func(fd int) bool {
		foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && foreground == syscall.Getpgrp()
	})
}
