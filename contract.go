package readback

import "time"

// Contract describes one frozen version of a contract.
type Contract struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Family string `json:"family"`
	// Params and Output give the type of each field that an opening and a done claim must have.
	Params    map[string]string `json:"params"`
	Output    map[string]string `json:"output"`
	AppliedBy string            `json:"applied_by"`
	AppliedAt time.Time         `json:"applied_at"`
	// Reapplied is the last time that this version came back after another, if it has.
	Reapplied *Application `json:"reapplied,omitzero"`
	// Problem says why this version of Readback cannot load the contract, if it cannot.
	Problem string `json:"problem,omitempty"`
}

// Application is one time that a version of a contract was made the current one.
type Application struct {
	Digest string    `json:"digest"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}
