package promotion

import (
	"fmt"
	"slices"
)

// Decision is what a family has earned. The zero value is Hold.
type Decision int

// The decisions.
const (
	Hold Decision = iota
	Promote
	Demote
)

var decisionNames = []string{"HOLD", "PROMOTE", "DEMOTE"}

func (d Decision) String() string {
	if d != Promote && d != Demote {
		d = Hold
	}
	return decisionNames[d]
}

// MarshalText writes HOLD, PROMOTE or DEMOTE.
func (d Decision) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (d *Decision) UnmarshalText(text []byte) error {
	i := slices.Index(decisionNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not HOLD, PROMOTE or DEMOTE", text)
	}
	*d = Decision(i)
	return nil
}

// Evidence is all that a decision rests on, besides the terms.
type Evidence struct {
	Counts
	// Negatives are the distinct ones with a definite verdict, and FalseAccepts those of them that were VERIFIED.
	Negatives    int `json:"negatives"`
	FalseAccepts int `json:"false_accepts"`
	// Scheduled are the complete scheduled runs, and Labels the labelled choices.
	Scheduled int `json:"scheduled"`
	Labels    int `json:"labels"`
}

func (c Counts) bad() int { return c.Failures + c.Unknown }

// Assessment is a decision with its bounds.
type Assessment struct {
	Decision Decision `json:"decision"`
	// Upper and Lower bound the true error rate.
	Upper float64 `json:"upper"`
	Lower float64 `json:"lower"`
	// UpperObserved is Upper without the verifier's share: as if it never accepted a failure.
	UpperObserved float64 `json:"upper_observed"`
	// FalseAcceptUpper bounds the rate at which the verifier accepts a failure.
	FalseAcceptUpper float64 `json:"false_accept_upper"`
	// Missing is set for Hold only.
	Missing []Missing `json:"missing"`
}

// Decide gives the decision alone, at a small part of the cost of [Terms.Assess].
func (t Terms) Decide(e Evidence) Decision {
	switch {
	case t.Validate() != nil:
		return Hold
	case e.FailureAlarm || excludesOdds(e.Runs, e.Runs-e.Failures, t.Spend(), (1-t.Budget)/t.Budget):
		return Demote
	case e.BlindAlarm || e.Ahead.Alarm,
		e.Scheduled < t.Gates.Scheduled || e.Negatives < t.Gates.Negatives || e.Labels < t.Gates.Labels,
		!t.fits(e.Runs, e.bad(), 0), // spares solving for the verifier's bound
		!t.fitsKnown(e.Counts, t.falseAcceptUpper(e.Negatives, e.FalseAccepts)):
		return Hold
	}
	return Promote
}

// Assess decides, and shows why.
func (t Terms) Assess(e Evidence) Assessment {
	a := Assessment{
		Decision: t.Decide(e), Upper: 1, Lower: Lower(e.Runs, e.Failures, t.Spend()),
		UpperObserved:    Upper(e.Runs, e.bad(), agentShare*t.Spend()),
		FalseAcceptUpper: t.falseAcceptUpper(e.Negatives, e.FalseAccepts),
	}
	if a.FalseAcceptUpper < 1 {
		a.Upper = min(1, a.UpperObserved/(1-a.FalseAcceptUpper))
	}
	if a.Decision == Hold {
		a.Missing = t.missing(e)
	}
	return a
}

func (t Terms) falseAcceptUpper(negatives, accepted int) float64 {
	return Upper(negatives, accepted, verifierShare*t.Spend())
}

// fits reports whether the upper bound is within the budget.
func (t Terms) fits(runs, bad int, falseAccept float64) bool {
	return excludes(runs, bad, agentShare*t.Spend(), t.Budget*(1-falseAccept))
}

// fitsKnown also asks it of all finished runs, so that one run left open cannot hide later failures.
func (t Terms) fitsKnown(c Counts, falseAccept float64) bool {
	return t.fits(c.Runs, c.bad(), falseAccept) && t.fits(c.Runs+c.Ahead.Runs, c.bad()+c.Ahead.Bad, falseAccept)
}
