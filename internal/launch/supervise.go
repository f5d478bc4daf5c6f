package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/sandbox"
)

// supervise runs the child to its end, passing signals on, and says what that end claims.
// stopped says that somebody asked it to end, whatever it made of that.
func supervise(cmd *exec.Cmd, hidden []string) (_ readback.Status, stopped bool, _ error) {
	forwarded := slices.Concat(stopSignals, otherSignals)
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
			stopped = stopped || slices.Contains(stopSignals, received)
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
