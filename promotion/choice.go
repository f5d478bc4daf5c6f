package promotion

import "github.com/readback/readback"

// PairUpper bounds how often a typed choice is wrong, for one of a registration's pairs.
// The pairs share the registration's α equally. With no labels it is 1.
func (t Terms) PairUpper(pairs, labels, wrong int) float64 {
	return t.test(1/float64(pairs)).upper(labels, wrong)
}

// MayAct reports whether a choice may be acted on, and need not be escalated.
func MayAct(family readback.Decision, pairUpper, actionBudget float64) bool {
	return family == readback.Promote && pairUpper < 1 && pairUpper <= actionBudget
}

// StepUpper bounds one step of a workflow whose families share their α equally, so that the steps' bounds may be added.
// If the runs no longer describe the step, it is 1, and why says so.
func (t Terms) StepUpper(e Evidence, families int) (upper float64, why string) {
	switch {
	case e.FailureAlarm || e.BlindAlarm || e.Ahead.Alarm:
		return 1, "a drift alarm has fired, so its history no longer describes it"
	case e.Exposed():
		return 1, "calibration has shown that its contract misses a kind of fault"
	case t.Withholds(e.Others):
		return 1, "too many other runs by its agents were REFUTED"
	case e.Unconfirmed:
		return 1, "its records were restored, and no admin has confirmed them"
	}
	t.Families *= families
	return t.Assess(e).Upper, ""
}
