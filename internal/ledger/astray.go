package ledger

import (
	"cmp"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/lineage/prov"
)

// doubts reports whether a forbidden effect in the run's trace may be its own, though the span names another run.
// Named is that run, or nil. A sibling in the same trace answers for the effect, and so does whoever began it after the claim.
func doubts(r *record.Record, s prov.Sighting, sender readback.Token, named *record.Record, c *contract.Contract) bool {
	if s.Run == "" || s.Run == r.ID || s.TraceID != r.TraceID || !authority.SpeaksFor(sender, &r.Run) || !convictedBy(r, s, c) {
		return false
	}
	sibling := named != nil && named.TraceID == r.TraceID && owns(named, s, sender)
	return !sibling && (r.Claim == nil || r.MayRetry() || !s.Start.After(r.Claim.At))
}

// followAstray says how an effect that some contract forbids missed a run that it may belong to, if it did.
// The runs of its trace that are in doubt for it can then not be VERIFIED.
func (t *tx) followAstray(s prov.Sighting, sender readback.Token) (why prov.Astray, _ error) {
	named := t.Run(s.Run)
	ofTrace := slices.DeleteFunc(t.RunsBy(record.HandleOf(s.TraceID)), func(r *record.Record) bool { return r.TraceID != s.TraceID })
	owned := func(r *record.Record) bool { return r != nil && owns(r, s, sender) }
	forbids := func(r *record.Record) bool { return r != nil && convictedBy(r, s, t.contracts.of(r)) }
	othersForbids := func(r *record.Record) bool { return forbids(r) && !authority.SpeaksFor(sender, &r.Run) }
	switch {
	case s.Run != "" && named == nil:
		why = prov.AstrayUnknown
	case othersForbids(named), !slices.ContainsFunc(ofTrace, owned) && slices.ContainsFunc(ofTrace, othersForbids):
		why = prov.AstrayToken
	case s.Run == "" && len(ofTrace) == 0 && t.awaitsEffects(sender, forbids):
		why = prov.AstrayTrace
	}
	strayed := why == prov.AstrayUnknown
	for _, r := range ofTrace {
		if !doubts(r, s, sender, named, t.contracts.of(r)) {
			continue
		}
		// Even a run that knows of a stray is revised, so that a receipt that is being signed looks again.
		if err := t.putGap(r, readback.AccountStray); err != nil {
			return "", err
		}
		why, strayed = cmp.Or(why, prov.AstrayOther), true
	}
	if entry, _ := t.senders.Get(s.Sender); strayed && !entry.Strayed && sender.Role != readback.RoleCapability {
		entry.Strayed = true
		t.senders.Put(s.Sender, entry)
	}
	return why, nil
}

// awaitsEffects reports whether the sender is the agent of a matching run that is under way.
func (t *tx) awaitsEffects(sender readback.Token, matches func(*record.Record) bool) bool {
	for r := range t.term.Runs() {
		if r.Agent == sender.Name && (r.State != readback.StateFinished || r.MayRetry()) && matches(r) {
			return true
		}
	}
	return false
}
