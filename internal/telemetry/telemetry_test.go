package telemetry_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/telemetry"
)

var claims = telemetry.Endpoint{Transport: rpc.TransportHTTP, Method: http.MethodPost, Route: "/v1/claims"}

func TestACallersTraceIsLinkedAndNotContinued(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	ctx := telemetry.With(t.Context(), telemetry.New(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	theirs := strings.Repeat("ab", 16)
	for _, caller := range []telemetry.Parent{telemetry.Parent("00-" + theirs + "-0102030405060708-00"), "nonsense"} {
		_, request := telemetry.Begin(ctx, claims, caller)
		request.End(http.StatusOK)
	}
	telemetry.Step(ctx, "outside any trace").End()
	ended := spans.Ended()
	if len(ended) != 2 || len(ended[0].Links()) != 1 || len(ended[1].Links()) != 0 {
		t.Fatalf("got %+v", ended)
	}
	if ended[0].SpanContext().TraceID().String() == theirs || ended[0].Links()[0].SpanContext.TraceID().String() != theirs {
		t.Errorf("got %+v", ended[0])
	}
}

func TestMetricsBeyondLoopbackNeedASecret(t *testing.T) {
	t.Parallel()
	_, stop, err := telemetry.New(nil).Listen(t.Context(), ":0", " ")
	if err == nil {
		stop()
	}
	if err == nil || !strings.Contains(err.Error(), "--metrics-token") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkAClaimWithTracingOff makes the calls that one verified claim does.
func BenchmarkAClaimWithTracingOff(b *testing.B) {
	ctx, cancel := context.WithCancel(telemetry.With(b.Context(), telemetry.New(nil)))
	defer cancel()
	run := &readback.Run{Claim: &readback.Claim{}, Receipts: []readback.Receipt{{Verdict: readback.Verified}}}
	evidence := &readback.Evidence{Rung: "http", Resolved: true}
	b.ReportAllocs()
	for b.Loop() {
		ctx, request := telemetry.Begin(ctx, claims, "")
		ctx = telemetry.ParentOf(ctx).Over(ctx)
		for _, name := range []string{"verification", "reading"} {
			_, span := telemetry.Start(ctx, name)
			span.End()
		}
		for _, name := range []string{"commit", "source read", "signing", "commit"} {
			telemetry.Step(ctx, name).End()
		}
		telemetry.From(ctx).Read(evidence, time.Now())
		telemetry.From(ctx).Issued(run)
		request.End(http.StatusOK)
	}
}
