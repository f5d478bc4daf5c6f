//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/readback/readback"
)

// A tally is the figures of a run, for its report.
type tally struct {
	mu       sync.Mutex // for faults that overlap
	kinds    map[string]*kindTally
	figures  map[string]int
	findings findings
}

type kindTally struct {
	faults int
	// recovery runs from the end of the last fault of an episode until new work has gone all the way.
	longest, slowestRecovery time.Duration
}

// The figures, in the order in which they are printed.
var figures = []string{
	"faults", "claims acknowledged", "VERIFIED", "REFUTED", "UNKNOWN", "spans acknowledged",
	"runs with a forbidden span", "VERIFIED taken back",
	"messages sent again", "receipts seen on the way", "checkpoints seen on the way",
}

func (t *tally) struck(k *kind, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kinds == nil {
		t.kinds = map[string]*kindTally{}
	}
	kept := cmp.Or(t.kinds[k.name], new(kindTally))
	t.kinds[k.name] = &kindTally{kept.faults + 1, max(kept.longest, took), kept.slowestRecovery}
}

func (t *tally) survived(e episode, recovery time.Duration) {
	for _, f := range e {
		k := t.kinds[f.name]
		k.slowestRecovery = max(k.slowestRecovery, recovery)
	}
}

func (t *tally) count(h history, o outcome, f findings) {
	t.findings, t.figures = f, map[string]int{
		"claims acknowledged": len(h.claims), "spans acknowledged": len(h.traces) * spansPerBatch, "messages sent again": h.retries,
		"receipts seen on the way": len(h.shown), "checkpoints seen on the way": len(h.checkpoints),
	}
	for _, k := range t.kinds {
		t.figures["faults"] += k.faults
	}
	for _, c := range h.claims {
		if c.forbidden {
			t.figures["runs with a forbidden span"]++
		}
	}
	for _, run := range o.runs {
		if len(run.Receipts) > 1 && run.Receipts[0].Verdict == readback.Verified {
			t.figures["VERIFIED taken back"]++
		}
		if run.Verdict != nil {
			t.figures[run.Verdict.String()]++
		}
	}
}

func (t *tally) add(other *tally) {
	if t.figures == nil {
		t.figures, t.findings = map[string]int{}, findings{}
	}
	for name, n := range other.figures {
		t.figures[name] += n
	}
	for c, found := range other.findings {
		t.findings[c] = append(t.findings[c], found...)
	}
}

func (t *tally) byKind() string {
	var table strings.Builder
	fmt.Fprintf(&table, "  %-36s %6s %8s %17s\n", "fault", "times", "longest", "slowest recovery")
	for _, name := range slices.Sorted(maps.Keys(t.kinds)) {
		k := t.kinds[name]
		fmt.Fprintf(&table, "  %-36s %6d %7.1fs %16.1fs\n", name, k.faults, k.longest.Seconds(), k.slowestRecovery.Seconds())
	}
	return table.String()
}

func (t *tally) totals() string {
	var table strings.Builder
	for _, name := range figures {
		fmt.Fprintf(&table, "  %-36s %6d\n", name, t.figures[name])
	}
	for _, c := range checks {
		fmt.Fprintf(&table, "  %-36s %6d\n", c, len(t.findings[c]))
	}
	return table.String()
}
