package readback

import (
	"encoding/json"
	"time"
)

// Decision is what a version tuple has earned. Its zero value is Hold.
type Decision uint8

// The decisions.
const (
	Hold Decision = iota
	Promote
	Demote
)

var decisionNames = []string{"HOLD", "PROMOTE", "DEMOTE"}

func (d Decision) String() string { return decisionNames[d] }

// MarshalText gives the decision's name.
func (d Decision) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText accepts only a decision's exact name.
func (d *Decision) UnmarshalText(text []byte) error {
	return parseName(d, "decision", decisionNames, text)
}

// Assessment is a decision with its bounds on the true error rate.
type Assessment struct {
	Decision Decision `json:"decision"`
	Upper    float64  `json:"upper"`
	Lower    float64  `json:"lower"`
	// UpperObserved is Upper without the verifier's share, which FalseAcceptUpper bounds.
	UpperObserved    float64 `json:"upper_observed"`
	FalseAcceptUpper float64 `json:"false_accept_upper"`
	// Missing is what stands between HOLD and PROMOTE.
	Missing []Missing `json:"missing"`
}

// Missing is one unmet condition.
type Missing struct {
	Kind   string `json:"kind"`
	Amount int    `json:"amount"`
	Text   string `json:"text"`
	// How says how to get it, and Command is a line for a shell that does so, if there is one. A signed decision has neither.
	How     string `json:"how,omitempty"`
	Command string `json:"command,omitempty"`
}

// Retirement says why a tuple or a registration is out of use. A registration that is retired is never promoted again.
type Retirement string

// The retirements.
const (
	RetiredReplaced  Retirement = "replaced"          // the tuple has a newer registration
	RetiredEdited    Retirement = "contract_edited"   // the contract has had another digest since
	RetiredSemantics Retirement = "semantics_changed" // Readback judges by other rules now
	RetiredRestored  Retirement = "restored"          // an admin withdrew it after a restore
)

// DecisionChange is one change of a registration's decision.
type DecisionChange struct {
	Family       string `json:"family"`
	Registration int    `json:"registration"`
	Tuple
	Previous Decision `json:"previous"`
	Assessment
	Budget    float64    `json:"budget"`
	Runs      int        `json:"runs"`
	Failures  int        `json:"failures"`
	Unknown   int        `json:"unknown"`
	Retired   Retirement `json:"retired,omitempty"`
	DecidedAt time.Time  `json:"decided_at"`
	// Leaf is its number in the log.
	Leaf uint64 `json:"leaf"`
}

// SignedDecision is a change with the bundle that attests it and all its inputs.
type SignedDecision struct {
	DecisionChange
	Bundle json.RawMessage `json:"bundle"`
}

// History is how a registration came to stand where it does. Its lists have the newest first.
type History struct {
	Registration Registration `json:"registration"`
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
	Run      RunID     `json:"run"`
	Ordinal  uint64    `json:"ordinal"`
	CountsAs Verdict   `json:"counts_as"`
	OpenedAt time.Time `json:"opened_at"`
}
