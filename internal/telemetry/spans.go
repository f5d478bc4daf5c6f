package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Key names an attribute. None is one by which a span that is sent to Readback joins a run, claims or states an effect.
type Key string

// The attributes.
const (
	KeyRun      Key = "verification.run"
	KeyContract Key = "verification.contract"
	KeyVerdict  Key = "verification.verdict"
	KeySource   Key = "source.name"
	KeyRung     Key = "source.rung"
)

// Span is a span in progress. The zero one does nothing.
type Span struct{ span trace.Span }

// Parent is a span's place in a trace, in a form that outlasts its context and crosses NATS. It is empty while tracing is off.
type Parent string

// TraceHeader is where a caller names its own span.
const TraceHeader = "traceparent"

// ParentOf gives the context's span.
func ParentOf(ctx context.Context) Parent {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return Parent(carrier[TraceHeader])
}

// Over gives a context whose spans are the parent's children.
func (p Parent) Over(ctx context.Context) context.Context {
	if p == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{TraceHeader: string(p)})
}

// Start begins a span under the context's own, or else a trace.
func Start(ctx context.Context, name string) (context.Context, Span) {
	r := From(ctx)
	if r == nil || r.tracer == nil {
		return ctx, Span{}
	}
	return r.start(ctx, name)
}

func (r *Recorder) start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, Span) {
	ctx, span := r.tracer.Start(ctx, name, options...) //nolint:spancheck // Span.End ends it
	return ctx, Span{span}                             //nolint:spancheck // as above
}

// Step begins a span with no children, and only within a trace: work that nothing traced asked for leaves none.
func Step(ctx context.Context, name string) (step Span) {
	if trace.SpanContextFromContext(ctx).IsSampled() {
		_, step = Start(ctx, name)
	}
	return step
}

// Set adds an attribute.
func (s Span) Set(key Key, value string) {
	if s.span != nil {
		s.span.SetAttributes(attribute.String(string(key), value))
	}
}

// Fail marks the span as failed. The cause is one of Readback's own fixed words.
func (s Span) Fail(cause string) {
	if s.span != nil {
		s.span.SetStatus(codes.Error, cause)
		s.Set("error.type", cause)
	}
}

// End ends the span.
func (s Span) End() {
	if s.span != nil {
		s.span.End()
	}
}
