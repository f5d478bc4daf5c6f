package readback

import (
	"slices"
	"time"
)

// Attempts is set on a run whose contract lets the agent claim again after a REFUTED.
// The run's Claim, Verdict, Checks and Sources are those of its current attempt.
type Attempts struct {
	Allowed int `json:"allowed"`
	// Earlier lists the attempts that another followed, oldest first. Each was REFUTED, and has one receipt: the run's nth.
	Earlier []EarlierAttempt `json:"earlier,omitempty"`
	// Retry is set while the current attempt stands REFUTED and the run takes another claim.
	Retry bool `json:"retry,omitzero"`
}

// EarlierAttempt is a claim that was refuted, with the reading that refuted it.
type EarlierAttempt struct {
	Claim   Claim      `json:"claim"`
	Checks  []Check    `json:"checks,omitempty"`
	Sources []Evidence `json:"sources,omitempty"`
}

// EarlierAttempts gives the attempts before the current one.
func (r *Run) EarlierAttempts() []EarlierAttempt {
	if r.Attempts == nil {
		return nil
	}
	return r.Attempts.Earlier
}

// Attempt numbers the current attempt, from 1.
func (r *Run) Attempt() int { return len(r.EarlierAttempts()) + 1 }

// AttemptOf numbers the attempt that the nth receipt judges, counting both from 1.
func (r *Run) AttemptOf(n int) int { return min(n, r.Attempt()) }

// AttemptReceipts gives the receipts of the current attempt.
func (r *Run) AttemptReceipts() []Receipt { return r.Receipts[len(r.EarlierAttempts()):] }

// NextAttempt is what a new claim puts in [ClaimRequest.Attempt]. It is 0 if the contract allows only one.
func (r *Run) NextAttempt() int {
	switch {
	case r.Attempts == nil:
		return 0
	case r.Claim == nil:
		return 1
	}
	return r.Attempt() + 1
}

// MayRetry reports whether the run is REFUTED, and takes another claim until its deadline.
func (r *Run) MayRetry() bool { return r.Attempts != nil && r.Attempts.Retry }

// Retrying reports whether the run has been refuted, and that is not yet its last word.
func (r *Run) Retrying() bool { return r.MayRetry() || r.Verdict == nil && len(r.Receipts) > 0 }

// AwaitsClaim reports whether the agent is at work: before its first claim, or between attempts.
func (r *Run) AwaitsClaim() bool { return r.State == StateOpen || r.MayRetry() }

// TakesClaim reports whether a new claim would be in time.
func (r *Run) TakesClaim(now time.Time) bool { return r.AwaitsClaim() && !now.After(r.Deadline) }

// ClaimOf gives the claim that the nth receipt judges, counting from 1, or nil if none came.
func (r *Run) ClaimOf(n int) *Claim {
	if earlier := r.EarlierAttempts(); 0 < n && n <= len(earlier) {
		return &earlier[n-1].Claim
	}
	return r.Claim
}

// Reveal names what a contract lets the agent see of a reading: the values of these sources, and what these checks met.
type Reveal struct {
	Sources []string `json:"sources"`
	// Checks are those that read no other source.
	Checks []string `json:"checks,omitempty"`
}

// Reveals reports whether the agent may see the evidence's value. A reply that was not accepted is never shown.
func (r *Run) Reveals(e Evidence) bool {
	return r.Reveal != nil && e.Resolved && slices.Contains(r.Reveal.Sources, e.Name)
}
