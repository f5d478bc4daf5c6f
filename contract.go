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
	// Problem says why this version of Readback cannot load the contract, if it cannot.
	Problem string `json:"problem,omitempty"`
}

// ContractList is the current version of every contract, by name.
type ContractList struct {
	Contracts []Contract `json:"contracts"`
}

// ContractVersions is every version of one contract, the most recently written first.
type ContractVersions struct {
	// Current is the digest that new runs get. After a revert it is not the first version's.
	Current  string     `json:"current"`
	Versions []Contract `json:"versions"`
}
