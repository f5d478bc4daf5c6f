package ledger

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/lineage/prov"
)

const (
	// maxEffects is how many distinct effects a run lists, of the allowed and of the forbidden each.
	maxEffects = 100
	// observeChunk keeps a call within one NATS message.
	observeChunk = 2000
)

func forbidden(e readback.Effect) bool { return e.Forbidden }

// Observe notes what spans show. A forbidden effect refutes its run and a gap leaves it UNKNOWN, superseding
// the receipt if there is one. It gives the forbidden effects that went astray. Observing the same again changes no verdict.
func (l *Ledger) Observe(ctx context.Context, sightings []prov.Sighting) (all []prov.Ignored, _ error) {
	for chunk := range slices.Chunk(sightings, observeChunk) {
		ignored, err := opObserve.Call(ctx, l.node, chunk)
		if err != nil {
			return nil, err
		}
		all = append(all, ignored...)
	}
	return all, nil
}

// An observation is a list of sightings that is being worked through.
type observation struct {
	left    []prov.Sighting
	suspect func(prov.Sighting) bool
	ignored []prov.Ignored
}

var opObserve = define("observe", func(ctx context.Context, w *term, sightings []prov.Sighting) ([]prov.Ignored, error) {
	o := observation{left: sightings, suspect: w.suspects(sightings)}
	var handles []record.Handle
	for _, s := range sightings {
		if !o.suspect(s) {
			continue
		}
		if handles = append(handles, record.HandleOf(s.TraceID)); s.Run != "" {
			handles = append(handles, record.HandleOf(s.Run))
		}
	}
	for len(o.left) > 0 {
		rest, err := submit(ctx, w, handles, func(t *tx) (observation, error) { return t.observe(o) })
		if err != nil {
			return nil, err
		}
		o = rest
	}
	return o.ignored, nil
})

func handleOfSighting(s prov.Sighting) record.Handle {
	if s.Run != "" {
		return record.HandleOf(s.Run)
	}
	return record.HandleOf(s.TraceID)
}

// suspects tells the sightings whose runs are worth fetching from the store. Those are all finished,
// so only a gap, or an effect that some contract forbids or wants a grant for, can change them.
func (w *term) suspects(sightings []prov.Sighting) func(prov.Sighting) bool {
	w.RLock()
	defer w.RUnlock()
	forbids := map[string]bool{}
	needsGrants, accounted := false, false
	for _, e := range w.contracts.versions.Committed() {
		needsGrants, accounted = needsGrants || e.Body.HasAllow(), accounted || e.Body.NeedsAccount()
	}
	for _, s := range sightings {
		if _, decided := forbids[s.Effect]; !decided {
			forbids[s.Effect] = false
			for _, e := range w.contracts.versions.Committed() {
				if e.Body.Forbids(s.Effect) {
					forbids[s.Effect] = true
					break
				}
			}
		}
	}
	return func(s prov.Sighting) bool {
		return !s.Attempted && forbids[s.Effect] || needsGrants && s.Stated || accounted && s.Gap != ""
	}
}

// observe stops early if the batch fills up, and gives what is left to do.
func (t *tx) observe(o observation) (observation, error) {
	for ; len(o.left) > 0; o.left = o.left[1:] {
		s := o.left[0]
		entry, _ := t.tokens.Get(s.Sender)
		sender := senderOf(s.Sender, entry.Token)
		for _, r := range t.RunsBy(handleOfSighting(s)) {
			if t.Full() {
				return o, nil
			}
			if err := t.note(r, s, sender); err != nil {
				return o, err
			}
		}
		if s.Gap != "" || !o.suspect(s) {
			continue
		}
		why, err := t.followAstray(s, sender)
		if err != nil {
			return o, err
		}
		if why != "" {
			o.ignored = append(o.ignored, prov.Ignored{Sighting: s, Why: why})
		}
	}
	return o, nil
}

// senderOf gives the token that has a sender's name, or else the capability.
func senderOf(name string, named readback.Token) readback.Token {
	if id, ok := readback.CapabilityRun(name); ok {
		return authority.Capability(id)
	}
	return named
}

func (t *tx) note(r *record.Record, s prov.Sighting, sender readback.Token) error {
	if !owns(r, s, sender) {
		return nil
	}
	if s.Gap != "" {
		return t.noteGap(r, s.Gap)
	}
	c := t.contracts.of(r)
	finished := r.State == readback.StateFinished && !r.MayRetry()
	// A finished run takes note only of what gives it a new receipt, and one forbidden effect is enough for that.
	if finished && (!convictedBy(r, s, c) || slices.ContainsFunc(r.Effects, forbidden)) {
		return nil
	}
	next := r.Revise()
	if !witness(next, s, c) {
		return nil
	}
	return t.putEffect(next)
}

// putEffect stages a revision that has a new effect. A finished run gets a new receipt with it,
// unless its next receipt is still to come and the effect does not convict it.
func (t *tx) putEffect(next *record.Record) error {
	if next.State != readback.StateFinished || next.MayRetry() && !next.Convicted() {
		return t.putRun(next)
	}
	// Signed in the loop, so that no reader sees the effect beside the old verdict.
	superseding, err := t.log.sign(next, t.contracts.of(next), *next.Verdict, t.Now)
	if err != nil {
		return err
	}
	return t.issue(superseding)
}

// owns reports whether a sighting is part of the run's account.
func owns(r *record.Record, s prov.Sighting, sender readback.Token) bool {
	return (s.Run == r.ID || s.Run == "" && s.TraceID == r.TraceID) && authority.SpeaksFor(sender, &r.Run)
}

// convictedBy reports whether a sighting would refute the run, if it were its own.
func convictedBy(r *record.Record, s prov.Sighting, c *contract.Contract) bool {
	return !s.Attempted && (c.Forbids(s.Effect) || ungranted(r, s, c))
}

// witness adds one of its own sightings to an unstaged revision, and reports whether it was news to the run.
func witness(r *record.Record, s prov.Sighting, c *contract.Contract) bool {
	if s.Effect == "" {
		return false
	}
	effect := readback.Effect{Name: s.Effect, SpanID: s.SpanID, Forbidden: convictedBy(r, s, c), Attempted: s.Attempted}
	effect.Ungranted = effect.Forbidden && !c.Forbids(s.Effect)
	alike := 0
	for _, e := range r.Effects {
		if e.Name == effect.Name && e.Attempted == effect.Attempted && (e.Forbidden || !effect.Forbidden) {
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
func ungranted(r *record.Record, s prov.Sighting, c *contract.Contract) bool {
	return authority.Ungranted(&r.Run, s) || r.Erased && c.HasAllow() && authority.StatedWithoutGrant(&r.Run, s)
}
