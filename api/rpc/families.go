package rpc

import (
	"encoding/json"
	"time"

	"github.com/readback/readback"
)

// FamilyList is every family, worst first.
type FamilyList struct {
	Families []readback.Family `json:"families"`
}

// RegistrationRequest fixes the terms on which one version tuple may be promoted.
// A request for the terms that are in force gets the registration that has them.
type RegistrationRequest struct {
	Contract string            `json:"contract"`
	Versions readback.Versions `json:"versions"`
	// Budget is the highest acceptable error rate.
	Budget float64 `json:"budget"`
	// Gates, Alpha and Families take their defaults where they are nil.
	Gates    GateRequest `json:"gates,omitzero"`
	Alpha    *float64    `json:"alpha,omitzero"`
	Families *int        `json:"families,omitzero"`
	// Agents name the tokens whose runs count. By default they are those that have run the tuple, or else the first to do so.
	Agents []string `json:"agents,omitempty"`
	// Pairs are the typed choices that may be acted on, each within ActionBudget.
	Pairs        []readback.Pair `json:"pairs,omitempty"`
	ActionBudget float64         `json:"action_budget,omitzero"`
	// Replaces is the number of the tuple's current registration. It tells starting again on the same terms from a resend.
	Replaces int `json:"replaces,omitzero"`
}

// GateRequest sets some of the [Gates].
type GateRequest struct {
	ScheduledRuns *int `json:"scheduled_runs,omitzero"`
	Negatives     *int `json:"negatives,omitzero"`
	Labels        *int `json:"labels,omitzero"`
}

// SignedDecision is a change with the bundle that attests it and all its inputs.
type SignedDecision struct {
	readback.DecisionChange
	Bundle json.RawMessage `json:"bundle"`
}

// History is how a registration came to stand where it does. Its lists have the newest first.
type History struct {
	Registration readback.Registration `json:"registration"`
	// Bundle attests the registration.
	Bundle    json.RawMessage  `json:"bundle"`
	Decisions []SignedDecision `json:"decisions"`
	BadRuns   []BadRun         `json:"bad_runs"`
	// NextDecisions and NextBadRuns are set when there may be older ones, and continue their lists.
	NextDecisions uint64 `json:"next_decisions,omitzero"`
	NextBadRuns   uint64 `json:"next_bad_runs,omitzero"`
}

// BadRun is a counted run that counts as REFUTED or UNKNOWN.
type BadRun struct {
	Run      readback.RunID   `json:"run"`
	Ordinal  uint64           `json:"ordinal"`
	CountsAs readback.Verdict `json:"counts_as"`
	OpenedAt time.Time        `json:"opened_at"`
}

// Workflow bounds the chance that any of several steps goes wrong.
type Workflow struct {
	Steps []WorkflowStep `json:"steps"`
	Upper float64        `json:"upper"`
}

// WorkflowStep is one family's part in a workflow, under its newest registration.
type WorkflowStep struct {
	Family   string            `json:"family"`
	Versions readback.Versions `json:"versions,omitempty"`
	Upper    float64           `json:"upper"`
	// Why says why nothing is known of the step, if so.
	Why string `json:"why,omitempty"`
}
