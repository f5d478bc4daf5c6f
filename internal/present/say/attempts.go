package say

import (
	"fmt"

	"github.com/readback/readback"
)

// Claimed says what an agent said, or was taken to mean.
func Claimed(c readback.Claim) string {
	if c.Inferred == "" {
		return fmt.Sprintf("The agent said %s.", c.Status)
	}
	return fmt.Sprintf("The claim %s was %s.", c.Status, Inferred(c.Inferred))
}

// Inferred says where a status came from that the agent did not state.
func Inferred(from readback.Inference) string {
	if from == readback.InferredFromExit {
		return "inferred from the agent's exit"
	}
	return "inferred from the agent's " + string(from)
}

// Status gives a claim's status, marked if it was inferred.
func Status(status readback.Status, from readback.Inference) string {
	if from == "" {
		return string(status)
	}
	return string(status) + " (inferred)"
}

// Attempts says where a run that may have several attempts has got to.
func Attempts(r *readback.Run) string {
	if r.MayRetry() {
		return fmt.Sprintf("That was attempt %d of %d, so the agent may claim again.", r.Attempt(), r.Attempts.Allowed)
	}
	return fmt.Sprintf("This is attempt %d of %d.", r.Attempt(), r.Attempts.Allowed)
}

// EarlierAttempt says why an attempt was refuted.
func EarlierAttempt(a readback.EarlierAttempt) string {
	return reading(&readback.Run{Verdict: new(readback.Refuted), Checks: a.Checks, Sources: a.Sources})
}

// FirstAttempts gives the false-done rate of first attempts, of which there must be some.
func FirstAttempts(f readback.FirstAttempts) string {
	share := func(n int) string { return Rate(float64(n) / float64(f.Runs)) }
	if f.FalseInferred == 0 {
		return share(f.FalseDone)
	}
	return fmt.Sprintf("%s stated, %s inferred", share(f.FalseDone), share(f.FalseInferred))
}
