package promotion

import (
	"slices"

	"github.com/readback/readback"
)

// Idle gives the part of a run that turns out to have had no work in it. If an effect refutes it later, its old place fails.
func Idle(c readback.Counting) readback.Counting {
	if c.Ordinal == 0 {
		return c
	}
	return readback.Counting{Registration: c.Registration, Excluded: readback.ExcludedIdle, Repeats: c.Ordinal}
}

// Release takes back an idle run's ordinal. It stays open in the tally, and goes to the next run that opens,
// so each place is still given before its outcome is known, and the log shows one counted run for it.
func (a *Account) Release(ordinal int) {
	at, _ := slices.BinarySearch(a.Spare, ordinal)
	a.Spare = slices.Concat(a.Spare[:at], []int{ordinal}, a.Spare[at:])
	a.Uncounted = added(a.Uncounted, readback.ExcludedIdle, 1)
}
