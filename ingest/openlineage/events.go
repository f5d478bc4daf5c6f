// Package openlineage turns the OpenLineage events of pipelines into edges of the lineage graph.
// [ReadEvents] takes a request apart, and [Edges] reads one event.
package openlineage

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/lineage/prov"
)

// The limits of one request of OpenLineage events.
const (
	MaxEvents = 10_000
	MaxEdges  = 100_000
)

// anyEvent has only what edges are made of. No other facet is even decoded, so none can be kept:
// they hold SQL, source code, environment variables and connection strings.
type anyEvent struct {
	Time      string `json:"eventTime"`
	Type      string `json:"eventType"`
	Producer  string `json:"producer"`
	SchemaURL string `json:"schemaURL"`
	Run       *struct {
		ID     string `json:"runId"`
		Facets struct {
			Parent *parentFacet `json:"parent"`
		} `json:"facets"`
	} `json:"run"`
	Job     *qualifiedName `json:"job"`
	Dataset *dataset       `json:"dataset"`
	Inputs  []dataset      `json:"inputs"`
	Outputs []dataset      `json:"outputs"`
}

type parentFacet struct {
	Run struct {
		ID string `json:"runId"`
	} `json:"run"`
	Job qualifiedName `json:"job"`
}

type qualifiedName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type dataset struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Facets    struct {
		Symlinks struct {
			Identifiers []qualifiedName `json:"identifiers"`
		} `json:"symlinks"`
	} `json:"facets"`
}

var (
	eventTypes = []string{"START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"}
	// Some clients leave the zone out. The time is not kept, so only its shape is checked.
	eventTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d`)
)

// ReadEvents reads a request's OpenLineage events: one, or a batch.
func ReadEvents(w http.ResponseWriter, r *http.Request, batch bool) (events []jsontext.Value, _ error) {
	body, err := ingest.ReadBatch(w, r)
	if err != nil {
		return nil, err
	}
	if body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), body); err != nil {
		return nil, readback.Problemf(http.StatusBadRequest, "the body is not text: %v", err)
	}
	switch kind := jsontext.Value(body).Kind(); {
	case !batch && kind == '[':
		return nil, readback.Problemf(http.StatusBadRequest, "this endpoint takes one event; send a list to /api/v1/lineage/batch")
	case !batch:
		return []jsontext.Value{body}, nil
	case kind != '[':
		return nil, readback.Problemf(http.StatusBadRequest, "this endpoint takes a JSON list of events; send a single one to /api/v1/lineage")
	}
	// A fault inside one event is found when that event is read, and sinks no other.
	list := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, err = list.ReadToken(); err == nil && list.PeekKind() != ']'; {
		if len(events) == MaxEvents {
			return nil, readback.Problemf(http.StatusRequestEntityTooLarge, "the batch has over %d events; send smaller batches", MaxEvents)
		}
		var event jsontext.Value
		event, err = list.ReadValue()
		events = append(events, event.Clone())
	}
	if err != nil {
		return nil, ingest.BadJSON[[]jsontext.Value](err, body)
	}
	if string(bytes.TrimSpace(body[list.InputOffset():])) != "]" {
		return nil, readback.Problemf(http.StatusBadRequest, "the body goes on after its list of events")
	}
	return events, nil
}

// ErrTooManyEdges refuses a request that would add more than MaxEdges edges.
var ErrTooManyEdges = readback.Problemf(http.StatusRequestEntityTooLarge, "the request makes over %d edges; send fewer datasets at a time", MaxEdges)

// Edges gives what a run, job or dataset event asserts. The edges depend on no other
// event, so any order of arrival, with any repeats, makes one graph.
func Edges(by readback.Token, text []byte) ([]prov.Edge, error) {
	var e anyEvent
	if jsontext.Value(text).Kind() != '{' {
		return nil, readback.Problemf(http.StatusBadRequest, "an event must be a JSON object")
	}
	if err := json.Unmarshal(text, &e); err != nil {
		return nil, ingest.BadJSON[anyEvent](err, text)
	}
	a := assertions{by: by}
	switch {
	case !eventTime.MatchString(e.Time):
		return nil, invalid("eventTime must be a time such as 2026-01-31T09:00:00Z, not %.100q", e.Time)
	case e.Producer == "" || e.SchemaURL == "":
		return nil, invalid("an event needs both producer and schemaURL")
	case e.Type != "" && !slices.Contains(eventTypes, e.Type):
		return nil, invalid("eventType must be one of %q, not %.100q", eventTypes, e.Type)
	case len(e.Inputs)+len(e.Outputs) > MaxEdges:
		return nil, ErrTooManyEdges
	case e.Job != nil && e.Run != nil:
		run := a.jobRun("run.runId", e.Run.ID)
		a.add(run, prov.Used, a.job("job", *e.Job))
		if p := e.Run.Facets.Parent; p != nil {
			parent := a.jobRun("run.facets.parent.run.runId", p.Run.ID)
			a.add(run, prov.WasInformedBy, parent)
			a.add(parent, prov.Used, a.job("run.facets.parent.job", p.Job))
		}
		a.flow(&e, run, prov.Used, prov.WasGeneratedBy)
	case e.Job != nil:
		job := a.job("job", *e.Job)
		a.add(job, prov.WasAttributedTo, prov.KindAgent.Node(by.Name))
		a.flow(&e, job, prov.WasDerivedFrom, prov.WasDerivedFrom)
	case e.Run == nil && e.Dataset != nil:
		a.add(a.dataset("dataset", *e.Dataset), prov.WasAttributedTo, prov.KindAgent.Node(by.Name))
	default:
		return nil, invalid("an event needs a run and a job, a job alone, or a dataset")
	}
	if a.err != nil {
		return nil, a.err
	}
	return a.edges, nil
}

// assertions gathers one event's edges. It keeps the first error.
type assertions struct {
	by    readback.Token
	edges []prov.Edge
	err   error
}

func (a *assertions) refuse(format string, args ...any) {
	if a.err == nil {
		a.err = invalid(format, args...)
	}
}

func (a *assertions) add(from prov.NodeID, relation prov.Relation, to prov.NodeID) {
	edge := prov.Edge{From: from, Relation: relation, To: to, By: a.by.Name, ByAdmin: a.by.Role == readback.RoleAdmin}
	if err := edge.Assertable(); err != nil {
		a.refuse("%v", err)
	}
	if len(a.edges) == MaxEdges {
		a.err = cmp.Or(a.err, error(ErrTooManyEdges))
	}
	if a.err == nil && from != to {
		a.edges = append(a.edges, edge)
	}
}

func (a *assertions) flow(e *anyEvent, work prov.NodeID, in, out prov.Relation) {
	for i, d := range e.Inputs {
		a.add(work, in, a.dataset(fmt.Sprint("inputs.", i), d))
	}
	for i, d := range e.Outputs {
		a.add(a.dataset(fmt.Sprint("outputs.", i), d), out, work)
	}
}

func (a *assertions) jobRun(field, id string) prov.NodeID {
	parsed, err := uuid.Parse(id)
	if err != nil {
		a.refuse("%s must be a UUID, not %.100q", field, id)
	}
	return prov.JobRunNode(parsed.String())
}

func (a *assertions) job(field string, n qualifiedName) prov.NodeID {
	if n.Namespace == "" || n.Name == "" {
		a.refuse("%s needs both a namespace and a name", field)
	}
	return prov.JobNode(ingest.WithoutLogin(n.Namespace, n.Name))
}

// dataset also joins a dataset to its other names, both ways, as they are the same data.
func (a *assertions) dataset(field string, d dataset) prov.NodeID {
	node := a.datasetNamed(field, qualifiedName{d.Namespace, d.Name})
	for _, other := range d.Facets.Symlinks.Identifiers {
		alias := a.datasetNamed("each symlink of "+field, other)
		a.add(node, prov.WasDerivedFrom, alias)
		a.add(alias, prov.WasDerivedFrom, node)
	}
	return node
}

// datasetNamed takes an empty name for the root of the namespace, as Spark sends it for a whole bucket.
func (a *assertions) datasetNamed(field string, n qualifiedName) prov.NodeID {
	if n.Namespace == "" {
		a.refuse("%s needs a namespace", field)
	}
	n.Name = cmp.Or(n.Name, "/")
	return prov.DatasetNode(ingest.WithoutLogin(n.Namespace, n.Name))
}

func invalid(format string, args ...any) error {
	return readback.Problemf(http.StatusUnprocessableEntity, format, args...)
}
