package views

import (
	"slices"

	"github.com/readback/readback"
)

// ForAgent is the run's [Outline], with what its opener and its agent wrote themselves.
// Evidence is read with Readback's credentials, for any params that an agent cares to name.
// So an agent learns what did not hold, but no value that was read unless the contract reveals it, and no reviewer's note.
func ForAgent(r *readback.Run) readback.Run {
	v := Outline(r)
	v.Key, v.Params = r.Key, r.Params
	if r.Claim != nil {
		v.Claim.Output = r.Claim.Output
	}
	reveal(r, r.Checks, r.Sources, v.Checks, v.Sources)
	for i, a := range r.EarlierAttempts() {
		shown := &v.Attempts.Earlier[i]
		shown.Claim.Output = a.Claim.Output
		reveal(r, a.Checks, a.Sources, shown.Checks, shown.Sources)
	}
	v.Allow = each(r.Allow, func(a readback.Allowance) readback.Allowance {
		return readback.Allowance{Action: action(a.Action), Quota: a.Quota}
	})
	for i, e := range r.Effects {
		v.Effects[i].Name = e.Name
	}
	for i, e := range r.EffectLog {
		shown := &v.EffectLog[i]
		shown.Key, shown.Action, shown.Attempt = e.Key, action(e.Action), e.Attempt
	}
	for i, c := range r.Choices {
		v.Choices[i].Why = c.Why
		v.Choices[i].ChoiceRequest = readback.ChoiceRequest{
			Key: c.Key, Operation: c.Operation, Target: c.Target, Confidence: c.Confidence, TargetConfidence: c.TargetConfidence,
		}
	}
	return v
}

// reveal adds to the outline of a reading what the run's contract lets its agent see.
func reveal(r *readback.Run, checks []readback.Check, sources []readback.Evidence, shownChecks []readback.Check, shownSources []readback.Evidence) {
	if r.Reveal == nil {
		return
	}
	for i, e := range sources {
		if r.Reveals(e) {
			shownSources[i].Value = e.Value
		}
	}
	for i, c := range checks {
		// The other doubts speak of the reply around the value, or of one that was not accepted.
		ofValues := slices.Contains([]readback.Doubt{"", readback.DoubtPending, readback.DoubtEmpty, readback.DoubtError}, c.Doubt)
		if ofValues && slices.Contains(r.Reveal.Checks, c.Name) {
			shownChecks[i].Detail, shownChecks[i].Values = c.Detail, c.Values
		}
	}
}

func action(a readback.Action) readback.Action {
	return readback.Action{Operation: a.Operation, Origin: a.Origin, Object: a.Object}
}
