package readback

import (
	"cmp"
	"time"
)

// ReviewAction is what a reviewer does with a verdict.
type ReviewAction string

// The actions of a review. None lets a person give VERIFIED.
const (
	ReviewConfirm  ReviewAction = "confirm"  // the verdict stands
	ReviewOverturn ReviewAction = "overturn" // VERIFIED becomes REFUTED, and REFUTED becomes UNKNOWN
	ReviewReread   ReviewAction = "reread"   // Readback reads the sources again
)

// Review is one reviewer's action on a run.
type Review struct {
	Action ReviewAction `json:"action"`
	By     string       `json:"by"`
	Via    Via          `json:"via,omitempty"`
	At     time.Time    `json:"at"`
	// Note may quote evidence. A receipt states only its salted digest.
	Note string `json:"note,omitempty"`
	// Reviewed and Issued number the run's receipts from 1: the one that was looked at,
	// and the one that states this review. Issued is 0 until a re-read has ended.
	Reviewed int `json:"reviewed"`
	Issued   int `json:"issued,omitzero"`
	// EarlierChecks and EarlierSources are the reading that a re-read replaced.
	EarlierChecks  []Check    `json:"earlier_checks,omitempty"`
	EarlierSources []Evidence `json:"earlier_sources,omitempty"`
}

// Rereading reports whether a finished run is being read again, for a reviewer or for `lasts`.
func (r *Run) Rereading() bool {
	return len(r.Reviews) > 0 && r.Reviews[len(r.Reviews)-1].Issued == 0 || r.AwaitsLasting() && !r.Lasts.BeganAt.IsZero()
}

// ReviewOf gives the review that the nth receipt states, counting from 1, or nil.
func (r *Run) ReviewOf(n int) *Review {
	for i := range r.Reviews {
		if n > 0 && r.Reviews[i].Issued == n {
			return &r.Reviews[i]
		}
	}
	return nil
}

// Overturned gives the review to which the newest verdict is owed, or nil if it is owed to a reading or an effect.
func (r *Run) Overturned() *Review {
	for n := len(r.Receipts); ; n-- {
		switch review := r.ReviewOf(n); {
		case review == nil || review.Action == ReviewReread:
			return nil
		case review.Action == ReviewOverturn:
			return review
		}
	}
}

// SourcesOf gives the evidence on which the nth receipt rests, counting from 1.
func (r *Run) SourcesOf(n int) []Evidence {
	if earlier := r.EarlierAttempts(); 0 < n && n <= len(earlier) {
		return earlier[n-1].Sources
	}
	for later := n + 1; later <= len(r.Receipts); later++ {
		if review := r.ReviewOf(later); review != nil && review.Action == ReviewReread {
			return review.EarlierSources
		}
		if r.Lasts != nil && r.Lasts.Issued == later {
			return r.Lasts.EarlierSources
		}
	}
	return r.Sources
}

// The piles of the review queue. A run that is UNKNOWN lies on the pile named by its cause.
const (
	PileVerified  = "verified"
	PileFalseDone = "false_done"
)

// Pile names where the run waits for a reviewer, and is empty if it does not.
func (r *Run) Pile() string {
	review := r.ReviewOf(len(r.Receipts))
	switch {
	case r.Verdict == nil || r.Negative || r.Erased || r.Rereading() || r.MayRetry() || r.Cause == CauseIdle || review != nil && review.Action != ReviewReread:
		return ""
	case *r.Verdict == Verified:
		return PileVerified
	case r.refutedDone():
		return PileFalseDone
	case *r.Verdict == Refuted:
		return ""
	}
	return cmp.Or(r.FirstDoubt(), string(DoubtUnresolved))
}

// FirstDoubt is the [Cause], or else the first [Reason] or [Doubt] in the newest reading, and empty if it has none.
func (r *Run) FirstDoubt() string {
	if r.Cause != "" {
		return string(r.Cause)
	}
	for _, s := range r.Sources {
		if !s.Resolved && s.Reason != "" {
			return string(s.Reason)
		}
	}
	for _, c := range r.Checks {
		if c.Doubt != "" {
			return string(c.Doubt)
		}
	}
	return ""
}
