package rpc

import (
	"encoding/json"

	"github.com/readback/readback"
)

// RunFilter narrows a list of runs. An empty field matches every run.
type RunFilter struct {
	Contract string `json:"contract,omitempty" query:"contract"`
	// ContractDigest picks one version of a contract.
	ContractDigest string         `json:"contract_digest,omitempty" query:"contract_digest"`
	Family         string         `json:"family,omitempty" query:"family"`
	Key            string         `json:"key,omitempty" query:"key"`
	Agent          string         `json:"agent,omitempty" query:"agent"`
	Verdict        string         `json:"verdict,omitempty" query:"verdict"`
	State          readback.State `json:"state,omitempty" query:"state"`
	// Registration picks the runs that were opened under one of the Family's registrations, counted or not.
	Registration int `json:"registration,omitzero" query:"registration"`
	// Reason matches runs with a source that is unresolved for it.
	Reason    readback.Reason `json:"reason,omitempty" query:"reason"`
	FalseDone bool            `json:"false_done,omitzero" query:"false_done"`
	// Find is a run's id or its first 8 or more digits, its key, CONTRACT/KEY, or its trace's id.
	Find string `json:"q,omitempty" query:"q"`
	// Version is NAME=VALUE, or a value under any name.
	Version string `json:"version,omitempty" query:"version"`
	// Versions is a JSON object, and picks the runs that have these versions and no others.
	Versions string `json:"versions,omitempty" query:"versions"`
	// Since and Until bound the time of opening. Each is a time, a date or an age such as 24h or 7d.
	Since string `json:"since,omitempty" query:"since"`
	Until string `json:"until,omitempty" query:"until"`
	// Before continues a list: it is the Next of the page before.
	Before uint64 `json:"before,omitzero" query:"before"`
	Limit  int    `json:"limit,omitzero" query:"limit"`
}

// WholeVersions decodes Versions. It gives nil if they are not set.
func (f RunFilter) WholeVersions() (v readback.Versions, err error) {
	if f.Versions != "" {
		err = json.Unmarshal([]byte(f.Versions), &v)
	}
	return v, err
}

// RunList is a page of runs, newest first, without their params, outputs, checks and evidence.
type RunList struct {
	Runs []readback.Run `json:"runs"`
	// Next is set when there may be older runs.
	Next uint64 `json:"next,omitzero"`
}

// Stats counts what is stored and queryable.
type Stats struct {
	Runs     uint64 `json:"runs"`
	Receipts uint64 `json:"receipts"`
	Spans    uint64 `json:"spans"`
}
