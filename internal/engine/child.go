package engine

import (
	"fmt"
	"os"
)

// The hidden first arguments that make the binary a child.
const (
	// childCommand runs the engine. The library's path follows it, and then privateArgument or publicArgument.
	childCommand    = "__engine"
	privateArgument = "private"
	publicArgument  = "public"
	// trialCommand only finds out whether the child's network can be used.
	trialCommand = "__network"
)

const (
	// lifelineFD is the child's end of a line that only its parent holds open.
	lifelineFD = 3
	// exitWriteFailed is the child's status after a write that its disk refused.
	exitWriteFailed = 74
	// exitDiskFilling is its status after a fall through the floor of free space.
	exitDiskFilling = 75
	// portPrefix starts the line of output in which the child says where it listens.
	portPrefix = "listening on port "
)

// RunIfChild serves ClickHouse and never returns if this process was started as the engine's child.
// It must be the first call of main, and of TestMain, in any binary that calls [Start].
func RunIfChild() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == trialCommand:
		err = raiseLoopback()
	case len(args) == 3 && args[0] == childCommand:
		if args[2] == privateArgument {
			err = raiseLoopback()
		}
		if err == nil {
			err = serve(args[1])
		}
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
