package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback"
)

// A tally is the running counts of one version tuple.
type tally struct {
	Family string `json:"family"`
	readback.Standing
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
	if r.Negative || old != nil && old.Verdict == r.Verdict {
		return
	}
	key := tupleKey(r.tuple())
	counts, known := t.tallies.get(key)
	if !known {
		counts = tally{Family: r.Family, First: r.Position, Standing: readback.Standing{Tuple: r.tuple(), Since: r.OpenedAt}}
	}
	if old != nil {
		count(&counts.Counts, &old.Run, -1)
	}
	count(&counts.Counts, &r.Run, 1)
	t.tallies.put(key, counts)
}

func count(c *readback.Counts, r *readback.Run, n int) {
	if r.Verdict == nil {
		c.Unfinished += n
		return
	}
	c.Runs += n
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

var opFamilies = defineQuery("families", func(w *writer, only string) ([]readback.Family, error) {
	byName := map[string][]tally{}
	for _, c := range w.contracts.committed {
		byName[c.Family] = nil
	}
	for _, t := range w.tallies.committed {
		byName[t.Family] = append(byName[t.Family], t)
	}
	var families []readback.Family
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if only != "" && name != only {
			continue
		}
		family := readback.Family{Name: name}
		slices.SortFunc(byName[name], func(a, b tally) int { return cmp.Compare(b.First, a.First) })
		for _, t := range byName[name] {
			family.Registrations = append(family.Registrations, t.Standing)
		}
		families = append(families, family)
	}
	return families, nil
})

// Families gives each family's counts by version tuple: all of them, or only the one named.
func (l *Ledger) Families(ctx context.Context, only string) ([]readback.Family, error) {
	return opFamilies.call(ctx, l, only)
}
