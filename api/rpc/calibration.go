package rpc

import (
	"github.com/readback/readback"
)

// Calibration is what came of replaying a contract's VERIFIED runs with their outcomes made false.
type Calibration struct {
	Contract       string `json:"contract"`
	ContractDigest string `json:"contract_digest"`
	// Runs is how many runs were replayed.
	Runs  int            `json:"runs"`
	Kinds []ReplayCounts `json:"kinds"`
	// Erased is how many more could not be, as their content is gone.
	Erased int `json:"erased,omitzero"`
	// GotThrough lists the replays that were wrongly VERIFIED. Unlisted counts those past the list's limit.
	GotThrough []FalseAccept `json:"got_through"`
	Unlisted   int           `json:"unlisted,omitzero"`
	// Added is how many cases had not been counted before.
	Added int `json:"added"`
	// Negatives and Accepted count every distinct case of this version of the contract, live ones too.
	Negatives int `json:"negatives"`
	Accepted  int `json:"accepted"`
}

// ReplayCounts sorts the replays of one kind, or of one declared fault.
type ReplayCounts struct {
	Kind       readback.NegativeKind `json:"kind"`
	Fault      string                `json:"fault,omitempty"`
	Caught     int                   `json:"caught"`
	GotThrough int                   `json:"got_through"`
	// Unknown replays had no definite verdict, and do not count.
	Unknown int `json:"unknown"`
	// Skipped counts, by cause, the runs of which no such negative could be made.
	Skipped map[string]int `json:"skipped,omitempty"`
}

// FalseAccept is a replay whose outcome was false, and whose checks all passed.
type FalseAccept struct {
	Run   readback.RunID        `json:"run"`
	Key   string                `json:"key"`
	Kind  readback.NegativeKind `json:"kind"`
	Fault string                `json:"fault,omitempty"`
	// Change says how the evidence differs from the run's own. It may quote evidence.
	Change string `json:"change"`
}
