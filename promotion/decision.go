package promotion

import (
	"slices"

	"github.com/readback/readback"
)

// Evidence is all that a decision rests on, besides the terms.
type Evidence struct {
	Counts
	Others Others `json:"others,omitzero"`
	// Unconfirmed is set while the counts come from a backup that no admin has vouched for.
	Unconfirmed bool `json:"unconfirmed,omitzero"`
	// Negatives are the distinct ones with a definite verdict, and FalseAccepts those of them that were VERIFIED.
	Negatives    int `json:"negatives"`
	FalseAccepts int `json:"false_accepts"`
	// Overturned are the false accepts that reviewers found. They widen the bound, and meet no gate.
	Overturned int `json:"overturned,omitzero"`
	// Leaks are the kinds of replay of which any got through.
	Leaks []Replayed `json:"leaks,omitempty"`
	// Scheduled are the complete scheduled runs, and Labels the labelled choices.
	Scheduled int `json:"scheduled"`
	Labels    int `json:"labels"`
}

// Replayed counts the distinct replays of one kind, or of one declared fault.
type Replayed struct {
	Kind     string `json:"kind"`
	Cases    int    `json:"cases"`
	Accepted int    `json:"accepted"`
}

// systematic reports whether one in ten, or more, got through. The bound pools all
// negatives, so kinds that are easy to catch would hide one to which the checks are blind.
func (r Replayed) systematic() bool { return r.Accepted > 0 && 10*r.Accepted >= r.Cases }

// Exposed reports whether some kind of replay gets through systematically.
func (e Evidence) Exposed() bool { return slices.ContainsFunc(e.Leaks, Replayed.systematic) }

// GateNegatives is how many negatives count towards their gate.
func (e Evidence) GateNegatives() int { return e.Negatives - e.Overturned }

func (c Counts) bad() int { return c.Failures + c.Unknown }

// known is how many runs there are whose end is known, wherever they lie, and how many of them are bad.
func (c Counts) known() (runs, bad int) {
	return c.Runs + c.Ahead.Runs + c.Ahead.Convicted, c.bad() + c.Ahead.Bad
}

// Withholds reports whether the second stream shows a failure rate over the budget.
func (t Terms) Withholds(o Others) bool {
	return o.Alarm || exceeds(o.Runs, o.Failures, t.Spend(), t.Budget)
}

// Decide gives the decision alone, at a small part of the cost of [Terms.Assess].
func (t Terms) Decide(e Evidence) readback.Decision {
	switch {
	case t.Validate() != nil:
		return readback.Hold
	case e.FailureAlarm || exceeds(e.Runs, e.Failures, t.Spend(), t.Budget):
		return readback.Demote
	case e.BlindAlarm || e.Ahead.Alarm || e.Exposed() || e.Unconfirmed || t.Withholds(e.Others),
		e.Scheduled < t.Gates.Scheduled || e.GateNegatives() < t.Gates.Negatives || e.Labels < t.Gates.Labels,
		!t.fits(e.Runs, e.bad(), 0), // spares solving for the verifier's bound
		!t.fitsKnown(e.Counts, t.falseAcceptUpper(e.Negatives, e.FalseAccepts)):
		return readback.Hold
	}
	return readback.Promote
}

// Assess decides, and shows why.
func (t Terms) Assess(e Evidence) readback.Assessment {
	a := readback.Assessment{Decision: t.Decide(e), FalseAcceptUpper: t.falseAcceptUpper(e.Negatives, e.FalseAccepts)}
	a.Lower, a.UpperObserved, a.Upper = t.bounds(e.Runs, e.Failures, e.Unknown, a.FalseAcceptUpper)
	if runs, bad := e.known(); bad > e.bad() && !t.unweighted() {
		_, observed, upper := t.bounds(runs, 0, bad, a.FalseAcceptUpper)
		a.UpperObserved, a.Upper = max(a.UpperObserved, observed), max(a.Upper, upper)
	}
	if a.Decision == readback.Hold {
		a.Missing = t.missing(e)
	}
	return a
}

func (t Terms) bounds(runs, failures, unknown int, falseAccept float64) (lower, observed, upper float64) {
	observed, upper = t.test(agentShare).upper(runs, failures+unknown), 1
	if falseAccept < 1 {
		upper = min(1, observed/(1-falseAccept))
	}
	return Lower(runs, failures, t.Spend()), observed, upper
}

func (t Terms) falseAcceptUpper(negatives, accepted int) float64 {
	return t.test(verifierShare).upper(negatives, accepted)
}

// fits reports whether the upper bound is within the budget.
func (t Terms) fits(runs, bad int, falseAccept float64) bool {
	return t.test(agentShare).excludes(runs, bad, t.Budget*(1-falseAccept))
}

// fitsKnown also asks it of all runs whose end is known, so that one run left open cannot hide later failures.
func (t Terms) fitsKnown(c Counts, falseAccept float64) bool {
	runs, bad := c.known()
	return t.fits(c.Runs, c.bad(), falseAccept) && t.fits(runs, bad, falseAccept)
}
