package readback

import (
	"encoding/json"
	"time"
)

// Status is what an agent says of its own work.
type Status string

// The statuses of a claim.
const (
	StatusDone    Status = "done"
	StatusFailed  Status = "failed"
	StatusUnknown Status = "unknown"
)

// Inference says what a claim's status was inferred from. It is empty if the agent stated it.
type Inference string

// What a status can be inferred from.
const (
	InferredFromExit Inference = "exit" // the exit status of the agent's process
	InferredFromStop Inference = "stop" // the end of the agent's turn
)

// Claim is an agent's report, as Readback keeps it.
type Claim struct {
	Status Status `json:"status"`
	// Output is a JSON object, if the agent sent one.
	Output json.RawMessage `json:"output,omitzero"`
	By     string          `json:"by"`
	At     time.Time       `json:"at"`
	// Exited is set if the agent's process had ended, so that no more spans could come.
	Exited   bool      `json:"exited,omitzero"`
	Inferred Inference `json:"inferred,omitempty"`
}

// ClaimRequest is an agent's report, as it sends it. It names a run, or carries
// the opening of one.
type ClaimRequest struct {
	Run RunID `json:"run,omitempty"`
	Opening
	Status Status          `json:"status"`
	Output json.RawMessage `json:"output,omitzero"`
	// OutputText stands in for Output, for a sender that does not know the types. The run's contract gives them.
	OutputText map[string]string `json:"output_text,omitempty"`
	// Exited is for whoever claims on behalf of an agent whose process has ended.
	Exited bool `json:"exited,omitzero"`
	// Inferred is for whoever claims on behalf of an agent that did not say how its work ended.
	Inferred Inference `json:"inferred,omitempty"`
	// Attempt numbers the claim, from 1, if the contract has `attempts`. The same number again is a resend.
	// It may be left out until the run has been refuted. See [Run.NextAttempt].
	Attempt int `json:"attempt,omitzero"`
}
