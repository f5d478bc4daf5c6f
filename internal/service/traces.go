package service

import (
	"context"
	"errors"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/usage"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

// TraceInput names a trace.
type TraceInput struct {
	ID string `path:"trace_id"`
}

// GetTrace gives a trace's spans: all of them, or for a token that may not read everything, those that it sent.
var GetTrace = declare(operation[TraceInput, rpc.Trace]{
	name: "get-trace", summary: "Read a trace's spans",
	who:   anyToken,
	route: "GET /v1/traces/{trace_id}",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in TraceInput) (rpc.Trace, error) {
		id, err := ingest.TraceID(in.ID)
		if err != nil {
			return rpc.Trace{}, err
		}
		spans, cut, err := s.readSpans(ctx, func() ([]prov.Span, error) { return s.Store.Trace(ctx, id) })
		return markCut(usage.OfTrace(visible(by, spans, by.Name)), cut), err
	},
})

// GetRunSpans gives the spans that are joined to a run.
var GetRunSpans = declare(operation[ByID, rpc.Trace]{
	name: "get-run-spans", summary: "Read a run's spans",
	who:   runReaders,
	route: "GET /v1/runs/{id}/spans",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in ByID) (rpc.Trace, error) {
		r, err := s.record(ctx, by, in.ID, 0)
		if err != nil {
			return rpc.Trace{}, err
		}
		if r.Erased {
			return rpc.Trace{}, nil
		}
		spans, cut, err := s.readSpans(ctx, func() ([]prov.Span, error) { return s.Store.RunSpans(ctx, r.ID, r.TraceID) })
		// An opener may name any trace, so it sees only the spans of a trace that Readback made for its run.
		sender := r.Agent
		if r.TraceGiven {
			sender = by.Name
		}
		return markCut(usage.OfRun(&r.Run, visible(by, spans, sender, readback.CapabilityName(r.ID))), cut), err
	},
})

func markCut(t rpc.Trace, cut bool) rpc.Trace {
	t.Cut = cut
	return t
}

// readSpans waits for the spans that are only in the journal. It withholds those that were
// stored before the sensitive run that they name opened, or that wait to be deleted.
func (s *Service) readSpans(ctx context.Context, read func() ([]prov.Span, error)) (spans []prov.Span, cut bool, err error) {
	if err = s.Ledger.SyncSpans(ctx); err == nil {
		spans, err = read()
	}
	if cut = errors.Is(err, store.ErrLargeTrace); cut || err == nil {
		err = s.Ledger.WithholdSpans(ctx, spans)
	}
	if err != nil {
		return nil, false, err
	}
	return spans, cut, nil
}

func visible(by readback.Token, spans []prov.Span, senders ...string) []prov.Span {
	if !authority.Can(by, authority.ReadAll) {
		spans = slices.DeleteFunc(spans, func(s prov.Span) bool { return !slices.Contains(senders, s.Sender) })
	}
	return spans
}
