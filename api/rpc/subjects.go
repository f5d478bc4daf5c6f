package rpc

import (
	"github.com/readback/readback"
)

// Subject is the first part of a NATS subject. A token's name follows it.
type Subject string

// The subjects that agents use.
const (
	SubjectOpen     Subject = "readback.open"     // request: an Opening
	SubjectClaims   Subject = "readback.claims"   // request: a ClaimRequest
	SubjectRuns     Subject = "readback.runs"     // request: a RunRequest
	SubjectSpans    Subject = "readback.spans"    // request: an OTLP protobuf batch
	SubjectEffects  Subject = "readback.effects"  // request: an EffectRequest
	SubjectReceipts Subject = "readback.receipts" // announces a Run with its verdict; the run's id follows the name
	SubjectSlots    Subject = "readback.slots"    // announces a monitor's Run that waits for this agent's claim
	SubjectRejected Subject = "readback.rejected" // announces the Problem with a message that could not be answered
	SubjectInbox    Subject = "_INBOX"            // the prefix of a token's reply addresses
)

// SubjectDecisions announces a [SignedDecision] to admins and reviewers. The family's name follows it.
const SubjectDecisions Subject = "readback.decisions"

// For gives the subject of the token with that name.
func (s Subject) For(name string) string { return string(s) + "." + name }

// HeaderStatus holds the HTTP status of a NATS reply. From 400 on, the body is a Problem.
const HeaderStatus = "Readback-Status"

// HeaderRetryAfter is on a NATS reply of 429 or 503. It has the seconds to wait before sending again.
const HeaderRetryAfter = "Retry-After"

// RunRequest asks for a run over NATS.
type RunRequest struct {
	Run readback.RunID `json:"run"`
	// Wait is how long to hold the reply back for a verdict, such as "10s".
	Wait string `json:"wait,omitempty"`
}
