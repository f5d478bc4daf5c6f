package rpc

import (
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// LineageRequest asks for a walk.
type LineageRequest struct {
	ID        string         `query:"id" doc:"A run's id, CONTRACT/KEY, a source's URL, NAME=VERSION, a dataset, or any node's id"`
	Direction prov.Direction `query:"direction" doc:"up (the default) or down"`
	Depth     int            `query:"depth" doc:"The most edges to follow, up to 200. The default is 50"`
	Limit     int            `query:"limit" doc:"The most runs to take at each level, up to 1000. The default is 100"`
	Before    uint64         `query:"before" doc:"The next of the page before"`
}

// Link says how a run is known to rest on something.
type Link string

// The links.
const (
	LinkObserved Link = "observed" // by Readback's own records alone
	LinkAsserted Link = "asserted" // only by way of a span or an OpenLineage event
	LinkUntraced Link = "untraced" // it may or may not: its lineage is not on record
)

// ImpactRequest asks which runs rest on something.
type ImpactRequest struct {
	ID     string `query:"id" doc:"A source's URL, NAME=VERSION, a contract, a dataset, a run, or any node's id"`
	Limit  int    `query:"limit" doc:"How many runs to list, up to 1000. The default is 100"`
	Before uint64 `query:"before" doc:"The next of the page before"`
}

// Impact is all that rests on something, at any depth. Only Runs comes in pages.
type Impact struct {
	Start []prov.NodeID `json:"start"`
	// At is when it was worked out.
	At time.Time `json:"at"`
	// Total counts the runs that rest on the start, and the next four split it by their newest verdict.
	Total     int `json:"total"`
	Verified  int `json:"verified"`
	Refuted   int `json:"refuted"`
	Unknown   int `json:"unknown"`
	NoVerdict int `json:"no_verdict"`
	// Asserted counts those of Total whose link is [LinkAsserted].
	Asserted int `json:"asserted"`
	// Untraced counts further runs, whose link is [LinkUntraced].
	Untraced int `json:"untraced"`
	// Complete is set when no run outside Total can rest on the start. Otherwise Cut says why one can.
	Complete  bool               `json:"complete"`
	Cut       prov.Cut           `json:"cut,omitempty"`
	Decisions []AffectedDecision `json:"decisions"`
	// Runs has the untraced ones too, and the newest first.
	Runs []AffectedRun `json:"runs"`
	Next uint64        `json:"next,omitzero"`
}

// AffectedDecision is a registration that counts some of an [Impact]'s runs.
type AffectedDecision struct {
	Family       string            `json:"family"`
	Registration int               `json:"registration"`
	Decision     readback.Decision `json:"decision"`
	Runs         int               `json:"runs"`
}

// AffectedRun is one run of an [Impact]. A sensitive or erased one has no key.
type AffectedRun struct {
	ID        readback.RunID    `json:"id"`
	Contract  string            `json:"contract"`
	Key       string            `json:"key,omitempty"`
	Family    string            `json:"family"`
	Agent     string            `json:"agent"`
	OpenedAt  time.Time         `json:"opened_at"`
	Verdict   *readback.Verdict `json:"verdict,omitempty"`
	Link      Link              `json:"link"`
	Rereading bool              `json:"rereading,omitzero"`
	Sensitive bool              `json:"sensitive,omitzero"`
	Erased    bool              `json:"erased,omitzero"`
}

// RereadRequest asks for the runs of an [Impact] to be read again.
type RereadRequest struct {
	ID   string `json:"id"`
	Note string `json:"note,omitempty"`
	// Since spares the runs that have been read after it, so that a request can be repeated. The default is now.
	Since time.Time `json:"since,omitzero"`
	// Before is the Next of the reply before.
	Before uint64 `json:"before,omitzero"`
}

// Rereads says what came of a [RereadRequest].
type Rereads struct {
	// Asked counts the runs that are now being read again.
	Asked int `json:"asked"`
	// Skipped counts the others, by cause.
	Skipped map[string]int `json:"skipped,omitempty"`
	// Left counts the runs that one request had no room for. Since and Next continue with them.
	Left  int       `json:"left,omitzero"`
	Since time.Time `json:"since"`
	Next  uint64    `json:"next,omitzero"`
	// Complete is that of the [Impact].
	Complete bool `json:"complete"`
}
