package launch

import (
	"os"
	"syscall"
)

// The signals that ask a child to end, and others.
var (
	stopSignals  = []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	otherSignals []os.Signal
)

// fromKeyboard always holds, as a signal comes from the console, which tells the child too.
func fromKeyboard(os.Signal) bool { return true }
