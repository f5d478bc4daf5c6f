package api

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/usage"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

// Trace gives a trace's spans: all of them, or for a token that may not read everything, those that it sent.
func (s *Service) Trace(ctx context.Context, by readback.Token, id string) (rpc.Trace, error) {
	id, err := ingest.TraceID(id)
	if err != nil {
		return rpc.Trace{}, err
	}
	spans, err := s.withheld(ctx)(s.Store.Trace(ctx, id))
	return markCut(usage.OfTrace(visible(by, spans, by.Name)), len(spans)), err
}

// RunSpans gives the spans that are joined to a run.
func (s *Service) RunSpans(ctx context.Context, by readback.Token, id string) (rpc.Trace, error) {
	r, err := s.record(ctx, by, id, 0)
	if err != nil {
		return rpc.Trace{}, err
	}
	if r.Erased {
		return rpc.Trace{}, nil
	}
	spans, err := s.withheld(ctx)(s.Store.RunSpans(ctx, r.ID, r.TraceID))
	// An opener may name any trace, so it sees only the spans of a trace that Readback made for its run.
	sender := r.Agent
	if r.TraceGiven {
		sender = by.Name
	}
	return markCut(usage.OfRun(&r.Run, visible(by, spans, sender, readback.CapabilityName(r.ID))), len(spans)), err
}

func markCut(t rpc.Trace, read int) rpc.Trace {
	t.Cut = read == store.MaxTraceSpans
	return t
}

// withheld covers the spans that were stored before the sensitive run that they name opened, or that wait to be deleted.
func (s *Service) withheld(ctx context.Context) func([]prov.Span, error) ([]prov.Span, error) {
	return func(spans []prov.Span, err error) ([]prov.Span, error) {
		if err == nil {
			err = s.Ledger.WithholdSpans(ctx, spans)
		}
		if err != nil {
			return nil, err
		}
		return spans, nil
	}
}

func visible(by readback.Token, spans []prov.Span, senders ...string) []prov.Span {
	if !authority.Can(by, authority.ReadAll) {
		spans = slices.DeleteFunc(spans, func(s prov.Span) bool { return !slices.Contains(senders, s.Sender) })
	}
	return spans
}
