// Package must has what every test needs: stopping at an error, waiting for something to happen, and leaving the short tier.
// It imports nothing of Readback's, so any package's tests can use it.
package must

import (
	"iter"
	"testing"
	"time"
)

// Patience is how long a test waits before it gives up. It is for a slow, loaded machine: no test passes by reaching it.
const Patience = 2 * time.Minute

// OK stops the test at an error.
func OK(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}

// Get gives the value of a call that cannot fail in a test, and panics if it does.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Poll repeats a loop's body until that leaves the loop, and stops the test once [Patience] has run out.
// The body may pass what it has found so far to saw, for the message.
//
//	for saw := range must.Poll(t, "the run has a verdict") { … }
func Poll(tb testing.TB, until string) iter.Seq[func(any)] {
	return func(yield func(saw func(any)) bool) {
		tb.Helper()
		var last any = "nothing"
		began := time.Now()
		for yield(func(found any) { last = found }) {
			waited := time.Since(began)
			if waited > Patience {
				tb.Fatalf("gave up waiting until %s; last seen: %+v", until, last)
			}
			time.Sleep(min(time.Millisecond+waited/10, 250*time.Millisecond))
		}
	}
}

// Eventually is [Poll] for one condition.
func Eventually(tb testing.TB, until string, holds func() bool) {
	tb.Helper()
	for range Poll(tb, until) {
		if holds() {
			return
		}
	}
}

// BeLong skips a test under -short, which leaves out browsers, outside software, whole servers and long simulations.
func BeLong(tb testing.TB) {
	if testing.Short() {
		tb.Helper()
		tb.Skip("not in the short tier")
	}
}
