package readback

import "time"

// Tuple is everything that an error rate depends on. Runs under different tuples are never pooled.
type Tuple struct {
	Contract       string   `json:"contract"`
	ContractDigest string   `json:"contract_digest"`
	Versions       Versions `json:"versions"`
	// Semantics is the version of the rules by which Readback judges.
	Semantics string `json:"semantics"`
}

// Counts sorts runs by their newest receipt. Negatives are left out.
type Counts struct {
	// Runs is Verified, Failures and Unknown together.
	Runs     int `json:"runs"`
	Verified int `json:"verified"`
	// Failures are the REFUTED runs.
	Failures int `json:"failures"`
	Unknown  int `json:"unknown"`
	// FalseDone are the failures whose agent said done.
	FalseDone int `json:"false_done"`
	// Unfinished runs have no receipt yet.
	Unfinished int `json:"unfinished"`
}

// Standing is how one version tuple of a family has done.
type Standing struct {
	Tuple
	Counts
	Since time.Time `json:"since"`
}

// Family is one kind of action, with its version tuples, newest first.
type Family struct {
	Name          string     `json:"family"`
	Registrations []Standing `json:"registrations"`
}

// FamilyList is every family, by name.
type FamilyList struct {
	Families []Family `json:"families"`
}
