package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/promotion"
)

// A tally is the running counts of one version tuple, from before it is registered.
type tally struct {
	Family string `json:"family"`
	readback.Tuple
	readback.Counts
	Outcomes promotion.Outcomes `json:"outcomes"`
	Since    time.Time          `json:"since"`
	// Agents are those that have run it, in order.
	Agents []string `json:"agents,omitempty"`
	// First is the position of the tuple's first run.
	First uint64 `json:"first"`
}

func tupleKey(t readback.Tuple) string {
	var key strings.Builder
	key.WriteString(t.ContractDigest + " " + t.Semantics)
	for _, name := range slices.Sorted(maps.Keys(t.Versions)) {
		fmt.Fprintf(&key, " %q=%q", name, t.Versions[name])
	}
	return key.String()
}

// recount moves a run from the counts of its old revision, if any, to those of its new one.
func (f *families) recount(old, r *record.Record) {
	if r.Counting.Registration != 0 {
		f.advance(old, r)
		return
	}
	if r.Negative || old != nil && old.Verdict == r.Verdict {
		return
	}
	key := tupleKey(r.Tuple())
	counts, known := f.tallies.Get(key)
	if !known {
		counts = tally{Family: r.Family, First: r.Position, Tuple: r.Tuple(), Since: r.OpenedAt}
	}
	if old == nil {
		counts.Unfinished++
		if r.Agent != readback.Scheduler {
			counts.Agents = withAgent(counts.Agents, r.Agent)
		}
	}
	switch wasIdle := old != nil && old.Cause == readback.CauseIdle; {
	case r.Cause == readback.CauseIdle:
		counts.Unfinished--
	case r.Verdict != nil:
		var was *promotion.Class
		if wasIdle { // an effect has refuted it since
			counts.Unfinished++
		} else if old != nil && old.Verdict != nil {
			was = new(old.NewestOutcome().Class)
		}
		now := r.NewestOutcome()
		promotion.Move(&counts.Counts, was, now)
		counts.Outcomes.Follow(counts.Counts, now)
		if r.Attempts != nil && len(r.Receipts) == 1 {
			counts.Outcomes.NoteFirstAttempt(now)
		}
	case old != nil:
		counts.Outcomes.Reopen(&counts.Counts, old.NewestOutcome())
	}
	f.tallies.Put(key, counts)
}
