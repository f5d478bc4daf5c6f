package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/sandbox"
)

// supervise runs the child to its end, passing signals on, and says what that end claims.
// stopped says that somebody asked it to end, whatever it made of that.
func supervise(cmd *exec.Cmd, hidden []string) (_ readback.Status, stopped bool, _ error) {
	forwarded := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	signals := make(chan os.Signal, len(forwarded))
	signal.Notify(signals, slices.DeleteFunc(forwarded, signal.Ignored)...) // as under nohup, which the child inherits
	defer signal.Stop(signals)
	child, err := start(cmd, hidden)
	if err != nil {
		return "", false, err
	}
	ended := make(chan *os.ProcessState, 1)
	go func() {
		state, _ := child.Wait() // with no state, how it ended is unknown
		ended <- state
	}()
	for {
		select {
		case received := <-signals:
			stopped = stopped || received != syscall.SIGUSR1 && received != syscall.SIGUSR2
			if !fromKeyboard(received) {
				_ = child.Signal(received) // fails only if it has just ended
			}
		case state := <-ended:
			switch {
			case state != nil && state.Success():
				return readback.StatusDone, stopped, nil
			case state != nil && state.Exited():
				return readback.StatusFailed, stopped, nil
			}
			return readback.StatusUnknown, stopped, nil
		}
	}
}

func start(cmd *exec.Cmd, hidden []string) (*os.Process, error) {
	if len(hidden) > 0 {
		return sandbox.StartHidden(cmd, hidden...)
	}
	err := cmd.Start()
	return cmd.Process, err
}

// fromKeyboard reports a signal that the terminal gives the child too. To many programs, a second one means "do not clean up".
func fromKeyboard(received os.Signal) bool {
	return (received == syscall.SIGINT || received == syscall.SIGQUIT) && slices.ContainsFunc([]int{0, 1, 2}, func(fd int) bool {
		foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && foreground == syscall.Getpgrp()
	})
}
