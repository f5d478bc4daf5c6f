package writer

import (
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/record"
)

// replayChunk bounds how much of the journal's tail is held in memory at once.
const replayChunk = 16 << 20

// begin takes over, starts the term's own work, and commits the first command of its rules.
func (w *Term) begin(js jetstream.JetStream) error {
	if err := w.takeOver(js); err != nil {
		return err
	}
	w.Go(func() error { return w.projector.run(w.ctx) })
	w.Go(func() error { return w.known.keep(w.ctx, w.projector.sync, w.config.Log) })
	first := func(*Tx) error {
		w.rules.Begin()
		return nil
	}
	_, err := w.commit([]*command{{apply: first, done: make(chan struct{})}})
	return err
}

// takeOver fences off any earlier writer, brings the store level with the
// journal, and loads the writer's memory from it.
func (w *Term) takeOver(js jetstream.JetStream) error {
	journal, watermark, err := openJournal(w.ctx, js, w.config)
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
		return w.config.Store.Project(w.ctx, position, chunk)
	})
	if err != nil {
		return fmt.Errorf("projecting the journal's tail: %w", err)
	}
	w.journal = journal
	w.projector = newProjector(w.config, journal)
	if err := w.takeOverSpans(js); err != nil {
		return err
	}
	return w.load()
}

func (w *Term) load() (err error) {
	if w.state, err = Load(w.ctx, w.config.Store, w.rules.Tables()); err != nil {
		return err
	}
	if err := CheckContentKey(w.config.ContentKey, w.state.SealedWith()); err != nil {
		return err
	}
	unfinished, err := w.config.ContentKey.Unseal(w.config.Store.Unfinished(w.ctx))
	if err != nil {
		return fmt.Errorf("loading the unfinished runs: %w", err)
	}
	// A run that is overdue is judged as soon as it is planned, so the rules must be ready before.
	if err := w.rules.Resume(); err != nil {
		return err
	}
	var waiting []*record.Record
	for _, r := range unfinished {
		if r.AtEnd() {
			w.rules.Plan(r) // it awaits `lasts`, and is fetched again then
		} else {
			waiting = append(waiting, r)
		}
	}
	w.remember(waiting)
	return nil
}
