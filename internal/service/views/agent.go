package views

import "github.com/readback/readback"

// ForAgent is the run's [Outline], with what its opener and its agent wrote themselves.
// Evidence is read with Readback's credentials, for any params that an agent cares to name.
// So an agent learns what did not hold, but no value that was read, and no reviewer's note.
func ForAgent(r *readback.Run) readback.Run {
	v := Outline(r)
	v.Key, v.Params = r.Key, r.Params
	if r.Claim != nil {
		v.Claim.Output = r.Claim.Output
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

func action(a readback.Action) readback.Action {
	return readback.Action{Operation: a.Operation, Origin: a.Origin, Object: a.Object}
}
