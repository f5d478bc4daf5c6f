package ledger

import (
	"fmt"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
)

// replayChunk bounds how much of the journal's tail is held in memory at once.
const replayChunk = 16 << 20

// takeOver fences off any earlier writer, brings the store level with the
// journal, and loads the writer's memory from it.
func (w *writer) takeOver() error {
	journal, watermark, err := w.openJournal(w.ctx)
	if err != nil {
		return err
	}
	name := record.Entry{Kind: installationKind, Key: journal.origin.Installation, Body: []byte("{}")}
	if err := journal.append(w.ctx, record.Events{Entries: []record.Entry{name}}); err != nil {
		return err
	}
	var tail record.Events
	held := 0
	err = journal.replay(w.ctx, watermark, func(position uint64, events record.Events, size int) error {
		tail.Extend(events)
		if held += size; held < replayChunk && position < journal.last {
			return nil
		}
		chunk := tail.Newest()
		tail, held = record.Events{}, 0
		return w.Store.Project(w.ctx, position, chunk)
	})
	if err != nil {
		return fmt.Errorf("projecting the journal's tail: %w", err)
	}
	w.journal = journal
	w.projector = newProjector(w.Store, journal, w.Log)
	return w.load()
}

func (w *writer) load() error {
	entries, err := w.Store.Entries(w.ctx)
	if err != nil {
		return fmt.Errorf("loading the ledger's state: %w", err)
	}
	tables := w.tables()
	for _, e := range entries {
		table := tables[e.Kind]
		if table == nil {
			return fmt.Errorf("%w: the store has entries of kind %q, from a newer Readback. Upgrade Readback", errUnusable, e.Kind)
		}
		if err := table.load(e.Key, e.Body); err != nil {
			return fmt.Errorf("%w: %s %q: %w", errUnusable, e.Kind, e.Key, err)
		}
	}
	used, _ := w.contentKey.get("")
	if err := keyMatches(w.ContentKey, used); err != nil {
		return err
	}
	unfinished, err := w.ContentKey.Unseal(w.Store.Unfinished(w.ctx))
	if err != nil {
		return fmt.Errorf("loading the unfinished runs: %w", err)
	}
	// A run that is overdue is judged as soon as it is remembered, so the key must be in force before.
	w.remember(nil)
	if err := w.resumeLog(); err != nil {
		return err
	}
	w.schedule.began = w.now()
	var waiting []*record.Record
	for _, r := range unfinished {
		if r.Phase() == readback.StateFinished {
			w.schedule.update(r) // it awaits `lasts`, and is fetched again then
		} else {
			waiting = append(waiting, r)
		}
	}
	w.remember(waiting)
	return nil
}
