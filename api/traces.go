package api

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/authority"
	"github.com/readback/readback/ingest"
)

// Trace gives a trace's spans: all of them, or for a token that may not read everything, those that it sent.
func (s *Service) Trace(ctx context.Context, by readback.Token, id string) (readback.Trace, error) {
	id, err := ingest.TraceID(id)
	if err != nil {
		return readback.Trace{}, err
	}
	spans, err := s.Store.Trace(ctx, id)
	return visible(by, spans, by.Name), err
}

// RunSpans gives the spans that are joined to a run.
func (s *Service) RunSpans(ctx context.Context, by readback.Token, id string) (readback.Trace, error) {
	r, err := s.record(ctx, by, id, 0)
	if err != nil {
		return readback.Trace{}, err
	}
	spans, err := s.Store.RunSpans(ctx, r.ID, r.TraceID)
	// An opener may name any trace, so it sees only the spans of a trace that Readback made for its run.
	sender := r.Agent
	if r.TraceGiven {
		sender = by.Name
	}
	return visible(by, spans, sender, readback.CapabilityName(r.ID)), err
}

func visible(by readback.Token, spans []readback.Span, senders ...string) readback.Trace {
	if !authority.Can(by, authority.ReadAll) {
		spans = slices.DeleteFunc(spans, func(s readback.Span) bool { return !slices.Contains(senders, s.Sender) })
	}
	return readback.Trace{Spans: spans}
}
