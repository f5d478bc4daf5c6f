package rpc

import (
	"github.com/readback/readback"
)

// Applied is a version of a contract that has become the current one, or would on a dry run.
type Applied struct {
	readback.Contract
	DryRun bool `json:"dry_run,omitzero"`
	// UnsetSecrets names the contract's secrets that this server lacks. It cannot speak for workers.
	UnsetSecrets []string `json:"unset_secrets,omitempty"`
	// Retires are the registrations of the version before, as they stood. None can be PROMOTE again, even after a revert.
	Retires []readback.Standing `json:"retires,omitempty"`
}

// ContractList is the current version of every contract, by name.
type ContractList struct {
	Contracts []readback.Contract `json:"contracts"`
}

// ContractVersions is every version of one contract, the most recently written first.
type ContractVersions struct {
	// Current is the digest that new runs get. After a revert it is not the first version's.
	Current  string              `json:"current"`
	Versions []readback.Contract `json:"versions"`
	// History has each time that a version became the current one, newest first.
	History []readback.Application `json:"history"`
	// Unrecorded counts the returns of an old version that History lacks, as who made them and when was not kept.
	Unrecorded int `json:"unrecorded,omitzero"`
}
