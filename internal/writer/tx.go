package writer

import (
	"context"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
)

// A Tx is one batch of commands on its way to the journal. There is no rollback:
// a command checks everything that can refuse it before it stages anything.
type Tx struct {
	// Now is the time of every command in the batch.
	Now time.Time

	term   *Term
	staged map[readback.RunID]*record.Record
	// found holds what the store returned for this batch's handles.
	found map[readback.RunID]*record.Record
	// byHandle indexes staged and found.
	byHandle    map[record.Handle][]readback.RunID
	leaves      []record.Leaf
	size        int
	afterCommit []func()
	// opened is the position of the batch's last new run.
	opened uint64
}

func newTx(w *Term) *Tx {
	return &Tx{
		term: w, staged: map[readback.RunID]*record.Record{},
		found: map[readback.RunID]*record.Record{}, byHandle: map[record.Handle][]readback.RunID{},
	}
}

// Run gives the newest record of a run whose handle the command named, or nil if there is none.
func (t *Tx) Run(id readback.RunID) *record.Record {
	if r := t.staged[id]; r != nil {
		return r
	}
	if r := t.term.memory.runs[id]; r != nil {
		return r
	}
	return t.found[id]
}

// RunsBy gives the runs known by a handle. Unless the command named the handle, those are only the ones in memory.
func (t *Tx) RunsBy(h record.Handle) []*record.Record {
	ids := slices.Concat(t.term.memory.byHandle[h], t.byHandle[h])
	slices.Sort(ids)
	var records []*record.Record
	for _, id := range slices.Compact(ids) {
		records = append(records, t.Run(id))
	}
	return records
}

// FindRun gives a staged run that matches, or else a committed one in memory, or nil. It visits them all.
func (t *Tx) FindRun(matches func(*record.Record) bool) *record.Record {
	for _, runs := range []map[readback.RunID]*record.Record{t.staged, t.term.memory.runs} {
		for _, r := range runs {
			if matches(r) {
				return r
			}
		}
	}
	return nil
}

func (t *Tx) index(r *record.Record) {
	for _, h := range r.Handles() {
		t.byHandle[h] = append(t.byHandle[h], r.ID)
	}
}

// StageRun adds a new or revised record, unless it is over limit bytes. The limit is at most [MaxRecord].
func (t *Tx) StageRun(r *record.Record, limit int) error {
	key, sealedWith := t.term.config.ContentKey, &t.term.state.contentKey
	if err := r.Encode(key); err != nil {
		return err
	}
	if len(r.Bytes()) > limit {
		return readback.TooLargef("the run's record would be over %d MiB", readback.Ours(limit>>20))
	}
	if t.Run(r.ID) == nil {
		t.index(r)
		t.opened = r.Position
	}
	if _, used := sealedWith.Get(""); r.Sensitive && !used {
		sealedWith.Put("", key.ID())
	}
	t.staged[r.ID] = r
	t.size += len(r.Bytes())
	return nil
}

// StageLeaf adds the log's next leaf.
func (t *Tx) StageLeaf(leaf record.Leaf) {
	t.leaves = append(t.leaves, leaf)
	t.size += len(leaf.Bundle)
}

// Grow counts the bytes of a large row towards the batch's size.
func (t *Tx) Grow(bytes int) { t.size += bytes }

// Full reports whether the batch should take no more.
func (t *Tx) Full() bool { return t.size >= fullBatch }

// AfterCommit has the loop call f once the journal has the batch.
func (t *Tx) AfterCommit(f func()) { t.afterCommit = append(t.afterCommit, f) }

// Held is [Term.Held], with this batch. The batch is small beside the cap, and counts as nobody's.
func (t *Tx) Held(opener string) (total, held int) {
	total, held = t.term.Held(opener)
	return total + t.size, held
}

// JournalEnd is the position of the last commit before this batch.
func (t *Tx) JournalEnd() uint64 { return t.term.journal.last }

// Watermark is the position up to which the store has the journal.
func (t *Tx) Watermark() uint64 {
	p := t.term.projector
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watermark
}

// EmptyJournal holds up the loop for one projection. JetStream leaves purged messages in a
// file that still has a live one, so under steady load only an empty journal is a clean one.
func (t *Tx) EmptyJournal() error {
	ctx, cancel := context.WithTimeout(t.term.ctx, emptyingPause)
	defer cancel()
	if err := t.term.projector.sync(ctx); err != nil {
		return err
	}
	return t.term.journal.purge(ctx, t.term.journal.last+1)
}

func (t *Tx) events() (record.Events, error) {
	entries, err := t.term.state.staged()
	events := record.Events{Leaves: t.leaves, Entries: entries}
	for _, r := range t.staged {
		events.Runs = append(events.Runs, r)
	}
	return events, err
}
