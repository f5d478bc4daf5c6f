// Package openlineage words a run as OpenLineage events. It is pure. Start at [Events].
package openlineage

import (
	"time"

	"github.com/readback/readback"
)

// Namespace holds every job, and each source whose location is not shown.
const Namespace = "readback"

// FacetSchema is the $id of the schema of [ReceiptFacet].
const FacetSchema = "urn:readback:openlineage:receipt:v1"

const (
	producer    = "https://github.com/readback/readback"
	eventSchema = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"
)

// Type is what an event does to its run's state.
type Type string

// The types of event that Readback writes.
const (
	Start    Type = "START"
	Complete Type = "COMPLETE"
	Fail     Type = "FAIL"
	Abort    Type = "ABORT"
)

// Event is an OpenLineage run event.
type Event struct {
	Type      Type      `json:"eventType"`
	Time      time.Time `json:"eventTime"`
	Producer  string    `json:"producer"`
	SchemaURL string    `json:"schemaURL"`
	Run       Run       `json:"run"`
	Job       Job       `json:"job"`
	Inputs    []Dataset `json:"inputs"`
	Outputs   []Dataset `json:"outputs"`
}

// Run is one run of a job.
type Run struct {
	ID     string    `json:"runId"`
	Facets RunFacets `json:"facets,omitzero"`
}

// RunFacets are all that is said of a run. A consumer replaces each facet whole with the one that comes later.
type RunFacets struct {
	Parent  *ParentFacet  `json:"parent,omitzero"`
	Tags    *TagsFacet    `json:"tags,omitzero"`
	Test    *TestFacet    `json:"test,omitzero"`
	Receipt *ReceiptFacet `json:"readback_receipt,omitzero"`
}

// Job is a contract.
type Job struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Facets    struct {
		Type JobTypeFacet `json:"jobType"`
	} `json:"facets,omitzero"`
}

// Dataset is a source.
type Dataset struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Facets    struct {
		Version VersionFacet `json:"version"`
	} `json:"facets,omitzero"`
}

// Facet is what every facet begins with.
type Facet struct {
	Producer  string `json:"_producer"`
	SchemaURL string `json:"_schemaURL"`
}

func standard(version, name string) Facet {
	return Facet{producer, "https://openlineage.io/spec/facets/" + version + "/" + name + ".json#/$defs/" + name}
}

// ParentFacet names the run of which this one is a stage.
type ParentFacet struct {
	Facet
	Run Run `json:"run"`
	Job Job `json:"job"`
}

// TagsFacet holds what people search by.
type TagsFacet struct {
	Facet
	Tags []Tag `json:"tags"`
}

// Tag is one name and its value.
type Tag struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// TestFacet holds a receipt's checks.
type TestFacet struct {
	Facet
	Tests []Test `json:"tests"`
}

// Test is one check.
type Test struct {
	Name     string `json:"name"`
	Status   string `json:"status"`
	Severity string `json:"severity"`
}

// JobTypeFacet says which system a job belongs to.
type JobTypeFacet struct {
	Facet
	ProcessingType string `json:"processingType"`
	Integration    string `json:"integration"`
	JobType        string `json:"jobType"`
}

// VersionFacet holds the salted digest of what was read.
type VersionFacet struct {
	Facet
	Version string `json:"datasetVersion"`
}

// ReceiptFacet is Readback's own facet. It names the signed receipt behind an event.
type ReceiptFacet struct {
	Facet
	readback.Receipt
	Run            readback.RunID  `json:"run"`
	ContractDigest string          `json:"contract_digest"`
	Claim          readback.Status `json:"claim,omitempty"`
	FalseDone      bool            `json:"false_done"`
	Supersedes     string          `json:"supersedes,omitempty"`
	// Unresolved gives the reason for each source that could not be read.
	Unresolved map[string]readback.Reason `json:"unresolved,omitempty"`
}
