package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
)

// A tally is the running counts of one version tuple, from before it is registered.
type tally struct {
	Family string `json:"family"`
	readback.Tuple
	readback.Counts
	Outcomes outcomes  `json:"outcomes"`
	Since    time.Time `json:"since"`
	// First is the position of the tuple's first run.
	First uint64 `json:"first"`
}

func (r *Record) tuple() readback.Tuple {
	return readback.Tuple{Contract: r.Contract, ContractDigest: r.ContractDigest, Versions: r.Versions, Semantics: r.Semantics}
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
func (t *tx) recount(old, r *Record) {
	if r.Counting.Registration != 0 {
		t.advance(old, r)
		return
	}
	if r.Negative || old != nil && old.Verdict == r.Verdict {
		return
	}
	key := tupleKey(r.tuple())
	counts, known := t.tallies.get(key)
	if !known {
		counts = tally{Family: r.Family, First: r.Position, Tuple: r.tuple(), Since: r.OpenedAt}
	}
	if old != nil {
		counts.count(old, -1)
	}
	counts.count(r, 1)
	t.tallies.put(key, counts)
}

func (c *tally) count(r *Record, n int) {
	if r.Verdict == nil {
		c.Unfinished += n
		return
	}
	c.Runs += n
	c.Outcomes.add(r, *r.Verdict, n)
	switch *r.Verdict {
	case readback.Verified:
		c.Verified += n
	case readback.Refuted:
		c.Failures += n
	case readback.Unknown:
		c.Unknown += n
	}
	if r.FalseDone() {
		c.FalseDone += n
	}
}
