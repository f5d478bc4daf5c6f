package openlineage

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/views"
)

// Finding is what one receipt says of a run's checks and sources.
type Finding struct {
	Checks  []readback.Check
	Sources []readback.Evidence
}

// History is all that a run's events are made from.
type History struct {
	Run readback.Run
	// ParentContract is the contract of Run.Parent.
	ParentContract string
	// Superseded has a finding for each receipt but the newest, whose finding is in Run.
	Superseded []Finding
}

// Events gives a run's events in order. Those of a later moment begin with those of an earlier one.
func Events(h History) []Event {
	if len(h.Run.Receipts) == 0 {
		return []Event{h.event(Start, string(h.Run.ID), h.Run.OpenedAt)}
	}
	var events []Event
	for n := range h.Run.Receipts {
		events = append(events, ReceiptEvents(h, n)...)
	}
	return events
}

// ReceiptEvents gives the events that the run's nth receipt, from 0, brings about.
//
// Every receipt ends the run, as Marquez takes any other type of event, OTHER too, for RUNNING. Some consumers
// keep only a run's first ending, so a receipt that changes the verdict is also a run of its own, which becomes the job's newest.
func ReceiptEvents(h History, n int) []Event {
	receipts, id := h.Run.Receipts, string(h.Run.ID)
	ending := endingOf(receipts[n].Verdict)
	if n == 0 {
		return []Event{h.event(Start, id, h.Run.OpenedAt), h.report(ending, id, n)}
	}
	events := []Event{h.report(ending, id, n)}
	if receipts[n].Verdict != receipts[n-1].Verdict {
		correction := uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:readback:receipt:"+receipts[n].Digest)).String()
		// A consumer that orders by time must not find the START beside the end.
		events = append(events, h.event(Start, correction, receipts[n].IssuedAt.Add(-time.Millisecond)), h.report(ending, correction, n))
	}
	return events
}

func endingOf(v readback.Verdict) Type {
	switch v {
	case readback.Verified:
		return Complete
	case readback.Refuted:
		return Fail
	default:
		return Abort
	}
}

func (h History) event(kind Type, id string, at time.Time) Event {
	run := views.Shareable(&h.Run)
	e := Event{Type: kind, Time: at.UTC(), Producer: producer, SchemaURL: eventSchema, Run: Run{ID: id}, Job: Job{Namespace: Namespace, Name: run.Contract}}
	e.Job.Facets.Type = JobTypeFacet{standard("2-0-4", "JobTypeJobFacet"), "BATCH", "READBACK", "CONTRACT"}
	if run.Parent != "" {
		e.Run.Facets.Parent = &ParentFacet{standard("1-2-0", "ParentRunFacet"), Run{ID: string(run.Parent)}, Job{Namespace: Namespace, Name: h.ParentContract}}
	}
	tags := &TagsFacet{Facet: standard("1-0-0", "TagsRunFacet")}
	tags.add("family", run.Family)
	tags.add("agent", run.Agent)
	tags.add("key", run.Key)
	if run.Negative {
		tags.add("negative", strconv.FormatBool(run.Negative))
	}
	if id != string(run.ID) {
		tags.add("corrects", string(run.ID))
	}
	for _, name := range slices.Sorted(maps.Keys(run.Versions)) {
		tags.add("version."+name, run.Versions[name])
	}
	e.Run.Facets.Tags = tags
	return e
}

func (f *TagsFacet) add(key, value string) {
	if value != "" {
		f.Tags = append(f.Tags, Tag{storable(key), storable(value), "READBACK"})
	}
}

var statuses = map[readback.Result]string{readback.Pass: "pass", readback.Fail: "fail", readback.Undecided: "skip"}

// report is an event that carries the nth receipt.
func (h History) report(kind Type, id string, n int) Event {
	run := &h.Run
	receipt, finding := run.Receipts[n], Finding{run.Checks, run.Sources}
	if n < len(run.Receipts)-1 {
		finding = h.Superseded[n]
	} else if earlier := run.EarlierAttempts(); n < len(earlier) { // the next attempt is being read
		finding = Finding{earlier[n].Checks, earlier[n].Sources}
	}
	e := h.event(kind, id, receipt.IssuedAt)
	e.Run.Facets.Tags.add("verdict", receipt.Verdict.String())

	e.Run.Facets.Test = &TestFacet{Facet: standard("1-0-1", "TestRunFacet")}
	for _, c := range finding.Checks {
		e.Run.Facets.Test.Tests = append(e.Run.Facets.Test.Tests, Test{storable(c.Name), statuses[c.Result], "error"})
	}

	own := &ReceiptFacet{
		Facet: Facet{producer, FacetSchema}, Receipt: receipt, Run: run.ID, ContractDigest: run.ContractDigest,
		Unresolved: map[string]readback.Reason{},
	}
	if then := (readback.Run{Claim: run.ClaimOf(n + 1), Verdict: &receipt.Verdict}); then.Claim != nil {
		own.Claim, own.FalseDone = then.Claim.Status, then.FalseDone()
	}
	if n > 0 {
		own.Supersedes = run.Receipts[n-1].Digest
	}
	for _, source := range finding.Sources {
		if !source.Resolved {
			own.Unresolved[source.Name] = source.Reason
		}
	}
	e.Run.Facets.Receipt, e.Inputs = own, inputs(run, finding.Sources)
	return e
}

// storable replaces NUL, which PostgreSQL cannot store: a consumer that refuses one event holds up all that follow.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}
