package ledger

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/authority"
	"github.com/readback/readback/contract"
)

const (
	// maxEffects is how many distinct effects a run lists, of the allowed and of the forbidden each.
	maxEffects = 100
	// observeChunk keeps a call within one NATS message.
	observeChunk = 2000
)

func forbidden(e readback.Effect) bool { return e.Forbidden }

// Observe notes the effects that spans show. A forbidden one refutes its run,
// superseding the receipt if there is one. Observing the same again changes nothing.
func (l *Ledger) Observe(ctx context.Context, sightings []readback.Sighting) error {
	for chunk := range slices.Chunk(sightings, observeChunk) {
		if _, err := opObserve.call(ctx, l, chunk); err != nil {
			return err
		}
	}
	return nil
}

var opObserve = define("observe", func(ctx context.Context, w *writer, sightings []readback.Sighting) (none, error) {
	sightings, err := w.withStrays(ctx, sightings)
	if err != nil {
		return none{}, err
	}
	var handles []Handle
	for _, s := range w.suspects(sightings) {
		handles = append(handles, handleOfSighting(s))
	}
	for {
		done, err := submit(ctx, w, handles, func(t *tx) (bool, error) { return t.observe(sightings) })
		if done || err != nil {
			return none{}, err
		}
	}
})

func handleOfSighting(s readback.Sighting) Handle {
	if s.Run != "" {
		return HandleOf(s.Run)
	}
	return HandleOf(s.TraceID)
}

// withStrays adds, for each suspect that names a run which does not exist, one that names none and so
// counts for the runs of its trace. A key or a trace id in place of the run's id must not hide an effect.
func (w *writer) withStrays(ctx context.Context, sightings []readback.Sighting) ([]readback.Sighting, error) {
	if !slices.ContainsFunc(sightings, namesRun) {
		return sightings, nil
	}
	named, ids := w.suspects(sightings), []string{}
	for _, s := range named {
		ids = append(ids, string(s.Run))
	}
	records, err := w.recordsOf(ctx, ids)
	all := slices.Clip(sightings)
	for _, s := range named {
		if namesRun(s) && records[s.Run] == nil {
			s.Run = ""
			all = append(all, s)
		}
	}
	return all, err
}

func namesRun(s readback.Sighting) bool { return s.Run != "" }

// suspects gives the sightings whose runs are worth fetching from the store. Those are all
// finished, so only an effect that some contract forbids, or wants a grant for, can change them.
func (w *writer) suspects(sightings []readback.Sighting) (suspects []readback.Sighting) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	forbids := map[string]bool{}
	gated := false
	for _, e := range w.contracts.committed {
		gated = gated || e.Body.HasAllow()
	}
	for _, s := range sightings {
		if _, decided := forbids[s.Effect]; !decided {
			forbids[s.Effect] = false
			for _, e := range w.contracts.committed {
				if e.Body.Forbids(s.Effect) {
					forbids[s.Effect] = true
					break
				}
			}
		}
		if forbids[s.Effect] || gated && s.Stated {
			suspects = append(suspects, s)
		}
	}
	return suspects
}

// observe reports false if the batch filled up first. Running it again takes up the rest.
func (t *tx) observe(sightings []readback.Sighting) (done bool, err error) {
	for _, s := range sightings {
		sender, _ := t.tokens.get(s.Sender)
		for _, r := range t.runsBy(handleOfSighting(s)) {
			if t.full() {
				return false, nil
			}
			if err := t.note(r, s, sender.Token); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func (t *tx) note(r *Record, s readback.Sighting, sender readback.Token) error {
	c := t.contractOf(r)
	finished := r.State == readback.StateFinished
	// A finished run takes note only of what gives it a new receipt, and one forbidden effect is enough for that.
	if finished && (!c.Forbids(s.Effect) && !r.ungranted(s, c) || slices.ContainsFunc(r.Effects, forbidden)) {
		return nil
	}
	next := r.revise()
	if !next.witness(s, sender, c) {
		return nil
	}
	return t.putEffect(next)
}

// putEffect stages a revision that has a new effect. A finished run gets a new receipt with it.
func (t *tx) putEffect(next *Record) error {
	if next.State != readback.StateFinished {
		return t.putRun(next)
	}
	// Signed in the loop, so that no reader sees the effect beside the old verdict.
	superseding, err := t.sign(next, *next.Verdict, t.now)
	if err != nil {
		return err
	}
	return t.issue(superseding)
}

// witness adds a sighting to an unstaged revision, and reports whether it was news to the run.
func (r *Record) witness(s readback.Sighting, sender readback.Token, c *contract.Contract) bool {
	if id, ok := readback.CapabilityRun(s.Sender); ok {
		sender = authority.Capability(id)
	}
	ours := s.Run == r.ID || s.Run == "" && s.TraceID == r.TraceID
	if !ours || !authority.SpeaksFor(sender, &r.Run) {
		return false
	}
	effect := readback.Effect{Name: s.Effect, SpanID: s.SpanID, Forbidden: c.Forbids(s.Effect)}
	if !effect.Forbidden && r.ungranted(s, c) {
		effect.Forbidden, effect.Ungranted = true, true
	}
	alike := 0
	for _, e := range r.Effects {
		if e.Name == effect.Name && (e.Forbidden || !effect.Forbidden) {
			return false
		}
		if e.Forbidden == effect.Forbidden {
			alike++
		}
	}
	if alike >= maxEffects {
		return false
	}
	r.Effects = append(slices.Clip(r.Effects), effect)
	return true
}

// ungranted goes by the contract for an erased run, which no longer has its allowances.
func (r *Record) ungranted(s readback.Sighting, c *contract.Contract) bool {
	return authority.Ungranted(&r.Run, s) || r.Erased && c.HasAllow() && authority.StatedWithoutGrant(&r.Run, s)
}
