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

// ReviewRequest asks for a review.
type ReviewRequest struct {
	Action ReviewAction `json:"action"`
	// Receipt is the digest of the receipt that the reviewer looked at, or its first 12 or more hex digits.
	Receipt string `json:"receipt"`
	Note    string `json:"note,omitempty"`
}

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
	case r.Verdict == nil || r.Negative || r.Erased || r.Rereading() || review != nil && review.Action != ReviewReread:
		return ""
	case *r.Verdict == Verified:
		return PileVerified
	case r.FalseDone():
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

// QueueFilter narrows what is offered to a reviewer.
type QueueFilter struct {
	Family string `json:"family,omitempty" query:"family"`
	Limit  int    `json:"limit,omitzero" query:"limit"`
	// Before continues the piles that list their newest runs: it is a pile's Next.
	Before uint64 `json:"before,omitzero" query:"before"`
	// Reviewer is set by the server, and leaves out the runs that this token may not review.
	Reviewer *Token `json:"-"`
}

// ReviewQueue is the runs that nobody has confirmed or overturned.
type ReviewQueue struct {
	// Verified lists a random sample. The other piles list their newest runs.
	Verified  Pile `json:"verified"`
	FalseDone Pile `json:"false_done"`
	// Unknown has a pile for each cause, largest first.
	Unknown []Pile `json:"unknown"`
	// ForOthers counts the runs that are left out because they need a grant that the reviewer lacks, or are the reviewer's own.
	ForOthers uint64 `json:"for_others,omitzero"`
}

// Pile is some of the runs that wait for a reviewer for one cause.
type Pile struct {
	Cause   string `json:"cause,omitempty"`
	Waiting uint64 `json:"waiting"`
	// AtLeast is set when Waiting counts only recent runs, as it does for VERIFIED ones in a long history.
	AtLeast bool        `json:"at_least,omitzero"`
	Runs    []QueuedRun `json:"runs"`
	// Next is set when a pile that lists its newest runs has older ones.
	Next uint64 `json:"next,omitzero"`
}

// QueuedRun is enough of a run to pick it and to review it.
type QueuedRun struct {
	ID       RunID     `json:"id"`
	Family   string    `json:"family"`
	Key      string    `json:"key"`
	Agent    string    `json:"agent"`
	OpenedAt time.Time `json:"opened_at"`
	Summary  string    `json:"summary"`
	// Receipt is the digest of its newest receipt, and Verdict what that says.
	Receipt   string          `json:"receipt"`
	Verdict   Verdict         `json:"verdict"`
	Obstacles ReviewObstacles `json:"obstacles"`
}

// ReviewObstacles says, for each action that a reviewer cannot take on a run, why not.
type ReviewObstacles struct {
	Confirm  string `json:"confirm,omitempty"`
	Overturn string `json:"overturn,omitempty"`
	Reread   string `json:"reread,omitempty"`
}
