package ledger

import (
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/telemetry"
)

// A tx is one batch of commands on its way to the journal. There is no rollback:
// a command checks everything that can refuse it before it stages anything.
type tx struct {
	*writer
	now time.Time

	staged map[readback.RunID]*record.Record
	// found holds what the store returned for this batch's handles.
	found map[readback.RunID]*record.Record
	// batchHandles indexes staged and found.
	batchHandles map[record.Handle][]readback.RunID
	leaves       []record.Leaf
	size         int
	afterCommit  []func()
}

// run gives the newest record of a run whose handle the command named, or nil if there is none.
func (t *tx) run(id readback.RunID) *record.Record {
	if r := t.staged[id]; r != nil {
		return r
	}
	if r := t.runs[id]; r != nil {
		return r
	}
	return t.found[id]
}

// runsBy gives the runs known by a handle. Unless the command named the handle, those are only the ones in memory.
func (t *tx) runsBy(h record.Handle) []*record.Record {
	ids := slices.Concat(t.byHandle[h], t.batchHandles[h])
	slices.Sort(ids)
	var records []*record.Record
	for _, id := range slices.Compact(ids) {
		records = append(records, t.run(id))
	}
	return records
}

func (t *tx) index(r *record.Record) {
	for _, h := range r.Handles() {
		t.batchHandles[h] = append(t.batchHandles[h], r.ID)
	}
}

// putRun stages a new or revised record, with all that follows from it.
func (t *tx) putRun(r *record.Record) error {
	if err := r.Encode(t.ContentKey); err != nil {
		return err
	}
	old, limit := t.run(r.ID), maxRecord
	if old == nil || old.Claim != r.Claim {
		limit = maxUnjudged
	}
	if len(r.Bytes()) > limit {
		return readback.TooLargef("the run's record would be over %d MiB", readback.Ours(limit>>20))
	}
	if old == nil {
		t.index(r)
		t.updateCounters(func(c *counters) { c.Runs = r.Position })
	}
	if _, used := t.contentKey.get(""); r.Sensitive && !used {
		t.contentKey.put("", t.ContentKey.ID())
	}
	t.recount(old, r)
	t.followSlot(old, r)
	t.staged[r.ID] = r
	t.size += len(r.Bytes())
	return nil
}

func (t *tx) next() counters {
	c, _ := t.counters.get("")
	return c
}

func (t *tx) updateCounters(update func(*counters)) {
	c := t.next()
	update(&c)
	t.counters.put("", c)
}

// appendLeaf gives the leaf the log's next number.
func (t *tx) appendLeaf(leaf record.Leaf) {
	leaf.Index = t.next().Leaves
	t.updateCounters(func(c *counters) { c.Leaves++ })
	t.grow(&leaf)
	t.leaves = append(t.leaves, leaf)
	t.size += len(leaf.Bundle)
}

func (t *tx) full() bool { return t.size >= fullBatch }

// admit refuses new work once memory is past a share of its cap. Openings get
// a smaller share than claims, so that runs already open can still finish.
func (t *tx) admit(percent int) error {
	if max(t.runBytes, t.projector.backlog())+t.size > t.MaxMemory/100*percent {
		return t.atLimit(telemetry.LedgerMemory, "the ledger is holding as many unfinished and unstored runs as it can")
	}
	return nil
}

func (t *tx) events() (record.Events, error) {
	entries, err := t.stagedEntries()
	events := record.Events{Leaves: t.leaves, Entries: entries}
	for _, r := range t.staged {
		events.Runs = append(events.Runs, r)
	}
	return events, err
}
