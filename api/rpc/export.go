package rpc

import (
	"encoding/json"

	"github.com/readback/readback"
)

// ExportFormat says what the lines of an export are.
type ExportFormat string

// The formats.
const (
	ExportOpenLineage ExportFormat = "openlineage" // run events, several for each run
	ExportPROV        ExportFormat = "prov"        // a PROV-JSON document for each run
	ExportRuns        ExportFormat = "runs"        // the runs themselves
)

// ExportPage is one stretch of an export, newest run first.
type ExportPage struct {
	Lines []json.RawMessage `json:"lines"`
	// Runs is how many runs the lines cover.
	Runs int `json:"runs"`
	// Cut names the runs whose PROV graphs are too large to be whole.
	Cut []readback.RunID `json:"cut,omitempty"`
	// Next is set when there may be older runs. It is the Before of the next page.
	Next uint64 `json:"next,omitzero"`
}
