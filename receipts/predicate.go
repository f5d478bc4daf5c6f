package receipts

import (
	"time"

	"github.com/readback/readback"
)

// PredicateType marks a statement as a receipt.
const PredicateType = "urn:readback:receipt:v1"

// Predicate is what a receipt states. It holds no value from the run's key,
// params, claim or evidence, so it can be shared and can outlive their erasure.
type Predicate struct {
	Run     readback.RunID   `json:"run"`
	Verdict readback.Verdict `json:"verdict"`
	// Semantics names the rules by which the contract was judged.
	Semantics string `json:"semantics"`
	// OpenedUnder names the rules under which the run opened and counts, if those were others.
	OpenedUnder string `json:"opened_under,omitempty"`
	// Cause is set when the verdict is UNKNOWN for a reason that no source or check gives.
	Cause    readback.Cause    `json:"cause,omitempty"`
	Contract Contract          `json:"contract"`
	Family   string            `json:"family"`
	Versions readback.Versions `json:"versions"`
	Negative bool              `json:"negative"`
	OpenedBy string            `json:"opened_by"`
	OpenedAt time.Time         `json:"opened_at"`
	// OpenedByClaim is set when the objective was chosen after the work was done.
	OpenedByClaim bool      `json:"opened_by_claim"`
	Deadline      time.Time `json:"deadline"`
	// Counting says whether the run counts towards promotion.
	Counting readback.Counting `json:"counting,omitzero"`
	Attempt  Attempts          `json:"attempt,omitzero"`
	// Claim is nil when none came before the deadline.
	Claim   *Claim   `json:"claim,omitzero"`
	Checks  []Check  `json:"checks"`
	Sources []Source `json:"sources"`
	// Before has the sources that were read at opening.
	Before []Source `json:"before,omitempty"`
	// New says whether the work is known to have been still to do at opening, and Start has the reading that it rests on.
	New   readback.Newness `json:"new,omitempty"`
	Start []Source         `json:"start,omitempty"`
	// LastsUntil is set on a VERIFIED that a later reading is still to test, and on the receipt of that reading.
	LastsUntil time.Time `json:"lasts_until,omitzero"`
	Effects    Effects   `json:"effects"`
	IssuedAt   time.Time `json:"issued_at"`
	// Change is the outline of what a monitor found: results, counts and the baselines' digests.
	Change *Change `json:"change,omitzero"`
	// Supersedes is the digest of the run's previous receipt, if it has one.
	Supersedes string `json:"supersedes,omitempty"`
	// Review is set when a reviewer brought this receipt about.
	Review *Review `json:"review,omitzero"`
}

// Contract identifies the contract to which the run was bound.
type Contract struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Addresses has the operator's addresses that the contract read, by name. A sensitive run's are left out.
	Addresses map[string]string `json:"addresses,omitempty"`
}

// Claim is a claim without its output.
type Claim struct {
	Status readback.Status `json:"status"`
	By     string          `json:"by"`
	At     time.Time       `json:"at"`
	// Inferred is set if the agent did not state the status itself.
	Inferred readback.Inference `json:"inferred,omitempty"`
}

// Check is how one check ended.
type Check struct {
	Name   string          `json:"name"`
	Result readback.Result `json:"result"`
}

// Source is how one read ended.
type Source struct {
	Name     string          `json:"name"`
	Rung     readback.Rung   `json:"rung"`
	Resolved bool            `json:"resolved"`
	Reason   readback.Reason `json:"reason,omitempty"`
	ReadAt   time.Time       `json:"read_at,omitzero"`
	// Whole and Fresh say how it is known that the read missed no row and was no old copy.
	Whole readback.Wholeness `json:"whole,omitempty"`
	Fresh readback.Freshness `json:"fresh,omitempty"`
	// Digest is the evidence's salted [Digest].
	Digest string `json:"digest,omitempty"`
	// Tree is the git tree that a command ran on. It has no salt, so a sensitive run's is left out.
	Tree string `json:"tree,omitempty"`
	// Tried lists the higher rungs, which did not answer.
	Tried       []Attempt    `json:"tried,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Attempt is why a rung did not answer.
type Attempt struct {
	Rung   readback.Rung   `json:"rung"`
	Reason readback.Reason `json:"reason"`
}

// Attachment identifies something that was kept for reviewers, by its salted [Digest].
type Attachment struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Effects says what was known of the agent's effects.
type Effects struct {
	Known         readback.EffectsKnown `json:"known"`
	ForbiddenSeen bool                  `json:"forbidden_seen"`
	// Account is empty if the run needed none.
	Account readback.Account `json:"account,omitempty"`
}
