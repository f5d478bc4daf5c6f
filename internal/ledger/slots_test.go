package ledger_test

import (
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/testkit/must"
)

func TestSlotsGoOnOnceEachThroughAFailover(t *testing.T) {
	g := newRig(t)
	g.apply("ticker", atOnce+"schedule: {cron: '@every 60s', params: {at: tick}}\n")
	g.Ledger = g.newLedger("second", g.store)
	g.run(g.Ledger)
	monitor := func() rpc.Monitor { return must.Get(g.Monitors(t.Context()))[0] }
	first := monitor().Next
	const slots = 5
	for n := range slots {
		g.clock.Advance(first.Add(time.Duration(n) * time.Minute).Sub(g.clock.Now()))
		if n == 2 { // the writer goes as a slot comes due
			if g.Indexed() {
				t.Fatal("the follower writes")
			}
			g.stop()
			g.eventually("the takeover", g.Indexed)
		}
		g.eventually("the slot's verdict", func() bool {
			recent := monitor().Slots
			return len(recent) > n && recent[0].Verdict != nil
		})
	}
	for i, s := range monitor().Slots {
		if want := first.Add(time.Duration(slots-1-i) * time.Minute); s.Kind != readback.SlotScheduled || !s.At.Equal(want) || *s.Verdict != readback.Verified {
			t.Errorf("got %+v, want a verified slot at %v", s, want)
		}
	}
	g.stored(slots, slots)
}
