package receipts

import (
	"errors"
	"fmt"

	"github.com/readback/readback"
)

// Attempts says which attempt a receipt judges. It is zero if the contract allows only one.
type Attempts struct {
	Number  int `json:"number"`
	Allowed int `json:"allowed"`
	// Retry is set on a REFUTED after which the agent may claim again. Any other receipt ends the attempts.
	Retry bool `json:"retry,omitzero"`
}

func attemptsOf(run *readback.Run) Attempts {
	if run.Attempts == nil {
		return Attempts{}
	}
	return Attempts{Number: run.Attempt(), Allowed: run.Attempts.Allowed, Retry: run.MayRetry()}
}

func (p *Predicate) validateAttempt() error {
	switch a := p.Attempt; {
	case p.Cause == readback.CauseIdle && (p.Supersedes != "" || p.Claim != nil && p.Claim.Inferred != readback.InferredFromStop):
		return errors.New("it calls a run idle that was claimed or judged before")
	case a == Attempts{}:
	case a.Number < 1 || a.Number > a.Allowed:
		return fmt.Errorf("it speaks of attempt %d of %d", a.Number, a.Allowed)
	case a.Retry && (a.Number == a.Allowed || p.Verdict != readback.Refuted || p.Claim == nil || p.Effects.ForbiddenSeen || p.Review != nil):
		return errors.New("it leaves the agent another attempt, though its verdict is final")
	}
	return nil
}
