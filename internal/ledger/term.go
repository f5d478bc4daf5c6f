package ledger

import (
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

// A term is the ledger while this server is the writer. Its methods run outside the
// writer's loop, so they read only committed rows, under RLock, and change things by [submit].
type term struct {
	*writer.Term
	*Config
	*state
	ledger    *Ledger
	announcer announcer
	schedule  *schedule
	readings  readings
	unsettled unsettled
	// orphaned is signalled when a run may be waiting for the claim of a token that is revoked.
	orphaned chan none
	tx       tx // only the loop touches it
}

// A tx is a batch of commands, with the state that they work on. Its methods run in the loop.
type tx struct {
	*writer.Tx
	*state
	term *term
}

func (l *Ledger) newTerm(of *writer.Term) *term {
	w := &term{Term: of, Config: &l.Config, ledger: l, orphaned: make(chan none, 1), announcer: announcer{l.NATS, l.Listeners, l.Log}}
	w.state = newState(l.Signer, w.announcer, l.Log)
	w.schedule, w.tx = newSchedule(w), tx{state: w.state, term: w}
	return w
}

// Resume is part of [writer.Rules].
func (w *term) Resume() error {
	w.schedule.began = w.Now()
	return w.log.resume()
}

// Plan is part of [writer.Rules].
func (w *term) Plan(r *record.Record) {
	if w.schedule.update(r); w.revokedParty(r) != "" {
		w.noteOrphans()
	}
}

// Begin is part of [writer.Rules].
func (w *term) Begin() {
	w.log.recordFirstKey()
	w.Go(w.keepDeciding)
	w.Go(w.keepCalibrating)
	w.Go(w.keepErasing)
	w.Go(w.keepSweeping)
	w.Go(w.keepSlots)
	w.Go(w.keepEnding)
}

// Stop is part of [writer.Rules].
func (w *term) Stop() { w.schedule.stop() }
