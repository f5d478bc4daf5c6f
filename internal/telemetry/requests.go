package telemetry

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/readback/readback/api/rpc"
)

// Endpoint says what was called, in words that are all Readback's own.
type Endpoint struct {
	Transport     rpc.Transport
	Method, Route string
	// TakesSpans keeps the endpoint out of traces. Otherwise each export to Readback itself would cause another.
	TakesSpans bool
	// Untraced is for probes, scrapes and paths that do not exist.
	Untraced bool
}

// Request is a call in progress.
type Request struct {
	recorder *Recorder
	endpoint Endpoint
	began    time.Time
	span     Span
}

// Begin times a call, and starts a trace for it. The caller's span is linked and not continued: its trace may be
// a run's, which must hold only the agent's work, and a caller must not decide what is sampled.
func Begin(ctx context.Context, endpoint Endpoint, caller Parent) (context.Context, Request) {
	r := From(ctx)
	request := Request{recorder: r, endpoint: endpoint, began: time.Now()}
	if r == nil || r.tracer == nil || endpoint.TakesSpans || endpoint.Untraced {
		return ctx, request
	}
	ctx, request.span = r.start(ctx, strings.TrimSpace(endpoint.Method+" "+endpoint.Route),
		trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindServer), trace.WithLinks(trace.LinkFromContext(caller.Over(ctx))),
		trace.WithAttributes(attribute.String("request.transport", string(endpoint.Transport))))
	return ctx, request
}

// End counts the call by its HTTP status, which the other transports have too.
func (q Request) End(status int) {
	r, e := q.recorder, q.endpoint
	if r == nil {
		return
	}
	code := strconv.Itoa(status)
	r.requests.WithLabelValues(string(e.Transport), e.Method, e.Route, code).Inc()
	r.requestTime.WithLabelValues(string(e.Transport), e.Method, e.Route).Observe(time.Since(q.began).Seconds())
	if e.TakesSpans && status >= http.StatusBadRequest {
		r.refusedBatches.WithLabelValues(code).Inc()
	}
	q.span.Set("request.status", code)
	if status >= http.StatusInternalServerError {
		q.span.Fail(code)
	}
	q.span.End()
}
