package readback

import (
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
