package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	incoming "github.com/readback/readback/ingest/openlineage"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/openlineage"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/receipts"
)

// installation reads what the operator has asked to be sent out. It has no grant.
var installation = readback.Token{Role: readback.RoleReviewer}

// GetOpenLineage gives a run's events so far.
var GetOpenLineage = declare(operation[ByID, []byte]{
	name: "get-openlineage", summary: "Read a run's OpenLineage events",
	who:   runReaders,
	route: "GET /v1/runs/{id}/openlineage",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in ByID) ([]byte, error) {
		r, err := s.record(ctx, by, in.ID, 0)
		if err != nil {
			return nil, err
		}
		h, err := s.eventHistory(ctx, by, r)
		if err != nil {
			return nil, err
		}
		return wire.Marshal(openlineage.Events(h)) // as bytes, since OpenAPI names schemas by bare names such as Run
	},
})

// LeafEvents gives the events that a receipt in the log brings about.
func (s *Service) LeafEvents(ctx context.Context, leaf record.Leaf) ([]openlineage.Event, error) {
	for synced := false; ; synced = true {
		r, err := s.Store.RunAt(ctx, leaf.RunPosition)
		if err != nil {
			return nil, err
		}
		if r != nil {
			if n := slices.IndexFunc(r.Receipts, func(c readback.Receipt) bool { return c.Leaf == leaf.Index }); n >= 0 {
				h, err := s.eventHistory(ctx, installation, r)
				if err != nil {
					return nil, err
				}
				return openlineage.ReceiptEvents(h, n), nil
			}
		}
		if synced {
			return nil, errors.New("no stored run has this receipt")
		}
		// A leaf can reach the store a moment before its run does.
		if err := s.Ledger.Sync(ctx); err != nil {
			return nil, err
		}
	}
}

// eventHistory looks for the run's parent among those at hand before it asks for it.
func (s *Service) eventHistory(ctx context.Context, by readback.Token, r *record.Record, atHand ...*record.Record) (h openlineage.History, err error) {
	h.Run = authority.View(by, views.Shareable(&r.Run))
	if r.Parent != "" {
		var parent *record.Record
		if i := slices.IndexFunc(atHand, func(p *record.Record) bool { return p.ID == r.Parent }); i >= 0 {
			parent = atHand[i]
		} else if parent, err = s.Ledger.Record(ctx, installation, r.Parent, 0); err != nil {
			return h, err
		}
		// A stage's agent may know its parent's id, and no more.
		if h.ParentContract = parent.Contract; !authority.CanRead(by, &parent.Run) {
			h.Run.Parent = ""
		}
	}
	if len(r.Receipts) < 2 {
		return h, nil
	}
	if err := s.Ledger.Sync(ctx); err != nil {
		return h, err
	}
	for i, receipt := range r.Receipts[:len(r.Receipts)-1] {
		finding, err := s.signedFinding(ctx, receipt, h.Run.SourcesOf(i+1))
		if err != nil {
			return h, fmt.Errorf("reading the receipt at leaf %d: %w", receipt.Leaf, err)
		}
		h.Superseded = append(h.Superseded, finding)
	}
	return h, nil
}

// signedFinding reads a superseded receipt. It names no locations, so they come from the reading that it rests on.
func (s *Service) signedFinding(ctx context.Context, receipt readback.Receipt, read []readback.Evidence) (f openlineage.Finding, _ error) {
	bundle, err := s.Store.Leaf(ctx, receipt.Leaf)
	if err != nil {
		return f, err
	}
	key, err := s.Ledger.PublicKey(ctx, receipt.KeyID)
	if err != nil {
		return f, err
	}
	statement, err := receipts.Verify(bundle, []byte(key))
	if err != nil {
		return f, err
	}
	for _, c := range statement.Predicate.Checks {
		f.Checks = append(f.Checks, readback.Check{Name: c.Name, Result: c.Result})
	}
	for _, source := range statement.Predicate.Sources {
		e := readback.Evidence{Name: source.Name, Resolved: source.Resolved, Reason: source.Reason, Digest: source.Digest}
		if i := slices.IndexFunc(read, func(r readback.Evidence) bool { return r.Name == source.Name }); i >= 0 {
			e.Location, e.Locations = read[i].Location, read[i].Locations
		}
		f.Sources = append(f.Sources, e)
	}
	return f, nil
}

// LineageOutcome answers OpenLineage events, in the shape that the specification gives a batch's reply.
type LineageOutcome struct {
	Status  string `json:"status"`
	Summary struct {
		Received   int `json:"received"`
		Successful int `json:"successful"`
		Failed     int `json:"failed"`
	} `json:"summary"`
	Failed []FailedEvent `json:"failed_events,omitempty"`
}

// FirstFailure is the refusal of the first event that failed, or nil.
func (o LineageOutcome) FirstFailure() error {
	if len(o.Failed) == 0 {
		return nil
	}
	return o.Failed[0].cause
}

// FailedEvent says why one event of a batch was refused. Sending it again would not help.
type FailedEvent struct {
	Index     int    `json:"index"`
	Reason    string `json:"reason"`
	Retriable bool   `json:"retriable"`

	cause error
}

// AcceptLineage keeps the edges of each valid event, and returns once they are durable.
func (s *Service) AcceptLineage(ctx context.Context, by readback.Token, events []jsontext.Value) (LineageOutcome, error) {
	outcome := LineageOutcome{Status: "success"}
	if err := authority.Require(by, authority.SendLineage); err != nil {
		return outcome, err
	}
	var edges []prov.Edge
	for i, event := range events {
		more, err := incoming.Edges(by, event)
		if err != nil {
			outcome.Status, outcome.Failed = "partial_success", append(outcome.Failed, FailedEvent{Index: i, Reason: err.Error(), cause: err})
		}
		if edges = append(edges, more...); len(edges) > incoming.MaxEdges {
			return outcome, incoming.ErrTooManyEdges
		}
	}
	outcome.Summary.Received, outcome.Summary.Failed = len(events), len(outcome.Failed)
	outcome.Summary.Successful = len(events) - len(outcome.Failed)
	edges, err := s.withoutErased(ctx, edges)
	if err != nil {
		return outcome, err
	}
	return outcome, s.Store.InsertEdges(ctx, edges)
}

// withoutErased drops the edges of job-runs that have an erased run's id: an earlier export would bring its locations back.
func (s *Service) withoutErased(ctx context.Context, edges []prov.Edge) ([]prov.Edge, error) {
	jobRuns := map[string]bool{}
	for _, e := range edges {
		for _, end := range []prov.NodeID{e.From, e.To} {
			if kind, id := end.Split(); kind == prov.KindJobRun {
				jobRuns[id] = true
			}
		}
	}
	if len(jobRuns) == 0 {
		return edges, nil
	}
	erased, err := s.Ledger.Erased(ctx, slices.Collect(maps.Keys(jobRuns)))
	gone := func(end prov.NodeID) bool {
		kind, id := end.Split()
		return kind == prov.KindJobRun && erased[id]
	}
	return slices.DeleteFunc(edges, func(e prov.Edge) bool { return gone(e.From) || gone(e.To) }), err
}
