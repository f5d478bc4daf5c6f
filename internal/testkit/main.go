// Package testkit gives tests a real ClickHouse and a real NATS. A package that uses it starts its tests with
//
//	func TestMain(m *testing.M) { testkit.Main(m) }
//
// One that needs only repeatable property tests imports the seed subpackage instead.
package testkit

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/readback/readback/internal/engine"
	_ "github.com/readback/readback/internal/testkit/seed" // makes property tests repeatable
)

// underMain says that this binary can act as the engine's child.
var underMain bool

// Main runs a package's tests, stops what they shared, and exits.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is [Main] for callers that exit by themselves, such as testscript.Main. It returns the exit status.
func Run(m *testing.M) int {
	engine.RunIfChild()
	underMain = true
	status := m.Run()
	for _, stop := range slices.Backward(atExit.stops) {
		stop()
	}
	if err := stopClickHouse(); err != nil {
		fmt.Fprintln(os.Stderr, "stop the shared ClickHouse:", err)
		return 1
	}
	return status
}

var atExit struct {
	sync.Mutex
	stops []func()
}

// AtExit calls stop after the last test, while ClickHouse still runs. The last to be added is called first.
func AtExit(stop func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.stops = append(atExit.stops, stop)
}
