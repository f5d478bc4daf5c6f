package ledger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit/must"
)

// slowTimers makes a few runs take as long to schedule as thousands do.
type slowTimers struct{ clockwork.Clock }

func (c slowTimers) AfterFunc(d time.Duration, f func()) clockwork.Timer {
	time.Sleep(20 * time.Millisecond)
	return c.Clock.AfterFunc(d, f)
}

func TestOverdueRunsAreSignedThoughOthersAreStillLoading(t *testing.T) {
	g := newRig(t)
	var runs []*record.Record
	for i := range 20 {
		runs = append(runs, must.Get(g.open(opening("job", fmt.Sprint(i)))))
	}
	g.stop()
	g.clock.Advance(2 * time.Hour)
	g.Ledger = g.newLedger("first", g.store)
	g.Ledger.Clock = slowTimers{g.clock}
	g.stop = g.run(g.Ledger)
	g.eventually("a writer", g.Indexed)
	for _, r := range runs {
		g.want(r, readback.Verified)
	}
}
