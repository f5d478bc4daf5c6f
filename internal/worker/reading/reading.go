// Package reading is what the writer and a verifier say to each other.
package reading

import (
	"errors"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/telemetry"
)

// Task asks a verifier for one reading.
type Task struct {
	Run            readback.RunID
	Salt           string
	ContractDigest string
	Contract       []byte
	Facts          contract.Facts
	Start          contract.Opening
	// BaselineSalts opens the stored evidence of the runs in Facts.Baselines. One that was erased has none.
	BaselineSalts map[readback.RunID]string
	// Suspect marks a task that may be what its verifiers die of. One counts as lost to it only if it is known to have taken it.
	Suspect bool
	// Opening asks for the reading of a run that is about to open.
	Opening bool
	// Trace is the span that asks for the reading.
	Trace telemetry.Parent `json:",omitempty"`
}

// ErrVerifierLost means that a verifier took the task and went silent.
var ErrVerifierLost = errors.New("the verifier stopped answering")
