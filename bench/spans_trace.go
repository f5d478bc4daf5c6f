package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/lineage/prov"
)

const selectCollectorSpans = `SELECT TraceId, SpanId, ParentSpanId, SpanName, ServiceName, Timestamp, Duration, StatusCode, SpanAttributes, ResourceAttributes
	FROM otel_traces WHERE TraceId = trace_id`

// collectorTraceQueries are the plain query, and the one that the exporter's manual recommends.
var collectorTraceQueries = []struct{ name, text string }{
	{"by its index", "WITH ? AS trace_id " + selectCollectorSpans},
	{"by its table of times", `WITH ? AS trace_id,
		(SELECT min(Start) FROM otel_traces_trace_id_ts WHERE TraceId = trace_id) AS start,
		(SELECT max(End) + 1 FROM otel_traces_trace_id_ts WHERE TraceId = trace_id) AS end ` +
		selectCollectorSpans + " AND Timestamp >= start AND Timestamp <= end"},
}

type collectorSpan struct {
	TraceID    string            `ch:"TraceId"`
	SpanID     string            `ch:"SpanId"`
	ParentID   string            `ch:"ParentSpanId"`
	Name       string            `ch:"SpanName"`
	Service    string            `ch:"ServiceName"`
	Start      time.Time         `ch:"Timestamp"`
	Nanos      uint64            `ch:"Duration"`
	Status     string            `ch:"StatusCode"`
	Attributes map[string]string `ch:"SpanAttributes"`
	Resource   map[string]string `ch:"ResourceAttributes"`
}

// traceByID reads Readback through its API, and the Collector's table straight from its engine.
func traceByID(ctx context.Context, s *stage) (err error) {
	r, err := startSpanRace(ctx, s)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.peer.close()) }()
	heat, err := r.heat(ctx, spansOverHTTP, spansOverHTTP)
	if err != nil {
		return err
	}
	ids := make([]string, s.samples)
	for i := range ids {
		ids[i] = heat.load.traces[s.random.IntN(len(heat.load.traces))]
	}
	traces := make([]rpc.Trace, len(ids))
	sides := []side{func() (timing, error) {
		return timeCalls(ctx, "traces from Readback", len(ids), 1, func(ctx context.Context, i int) (err error) {
			traces[i], err = client.Get[rpc.Trace](ctx, s.agent(), "/v1/traces/"+ids[i])
			return err
		})
	}}
	for _, query := range collectorTraceQueries {
		sides = append(sides, func() (timing, error) {
			found := make([][]collectorSpan, len(ids))
			t, err := timeCalls(ctx, "traces from the Collector's table, "+query.name, len(ids), 1, func(ctx context.Context, i int) error {
				return r.peer.conn.Select(ctx, &found[i], query.text, ids[i])
			})
			for i := 0; i < len(ids) && err == nil; i++ {
				err = sameSpans(traces[i].Spans, found[i])
			}
			return t, err
		})
	}
	all, err := s.alternate(sides...)
	if err != nil {
		return err
	}
	ours, best := all[0], all[1].percentiles(50)
	for i, theirs := range all[1:] {
		s.report("a trace from the Collector's table, "+collectorTraceQueries[i].name, "%s", theirs)
		if theirs.percentiles(50).median() < best.median() {
			best = theirs.percentiles(50)
		}
	}
	s.report(fmt.Sprintf("a trace among %d spans", r.sent.spans), "%s (%s)", ours, ours.percentiles(50).against(best, "the Collector's best"))
	return nil
}

func sameSpans(ours []prov.Span, theirs []collectorSpan) error {
	if len(ours) != spansPerTrace || len(theirs) != spansPerTrace {
		return fmt.Errorf("a trace of %d spans has %d in Readback and %d in the Collector's table", spansPerTrace, len(ours), len(theirs))
	}
	unmatched := map[string]bool{}
	for _, s := range theirs {
		unmatched[fmt.Sprintln(s.TraceID, s.SpanID, s.ParentID, s.Name, s.Service, s.Start.UnixNano(), s.Nanos, s.Attributes, s.Resource)] = true
	}
	for _, s := range ours {
		delete(unmatched, fmt.Sprintln(s.TraceID, s.SpanID, s.ParentID, s.Name, s.Service, s.Start.UnixNano(), s.End.Sub(s.Start).Nanoseconds(), s.Attributes, s.Resource))
	}
	if len(unmatched) > 0 {
		return fmt.Errorf("the Collector has spans that Readback does not: %v", unmatched)
	}
	return nil
}
