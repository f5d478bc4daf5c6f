package rpc

import (
	"time"

	"github.com/readback/readback"
)

// ReviewRequest asks for a review.
type ReviewRequest struct {
	Action readback.ReviewAction `json:"action"`
	// Receipt is the digest of the receipt that the reviewer looked at, or its first 12 or more hex digits.
	Receipt string `json:"receipt"`
	Note    string `json:"note,omitempty"`
}

// QueueFilter narrows what is offered to a reviewer.
type QueueFilter struct {
	Family string `json:"family,omitempty" query:"family"`
	Limit  int    `json:"limit,omitzero" query:"limit"`
	// Before continues the piles that list their newest runs: it is a pile's Next.
	Before uint64 `json:"before,omitzero" query:"before"`
	// Reviewer is set by the server, and leaves out the runs that this token may not review.
	Reviewer *readback.Token `json:"-"`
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
	ID       readback.RunID `json:"id"`
	Family   string         `json:"family"`
	Key      string         `json:"key"`
	Agent    string         `json:"agent"`
	OpenedAt time.Time      `json:"opened_at"`
	Summary  string         `json:"summary"`
	// Receipt is the digest of its newest receipt, and Verdict what that says.
	Receipt   string           `json:"receipt"`
	Verdict   readback.Verdict `json:"verdict"`
	Obstacles ReviewObstacles  `json:"obstacles"`
}

// ReviewObstacles says, for each action that a reviewer cannot take on a run, why not.
type ReviewObstacles struct {
	Confirm  string `json:"confirm,omitempty"`
	Overturn string `json:"overturn,omitempty"`
	Reread   string `json:"reread,omitempty"`
}
