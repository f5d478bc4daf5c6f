// Package telemetry is what Readback tells of itself: Prometheus metrics and OpenTelemetry spans.
//
// A process puts its [Recorder] in the context that all its work descends from, and code that has something
// to report asks [From] for it. With no recorder there, every call does nothing.
//
// No label, attribute or status may hold what a caller or a source wrote, and so none holds an error's text.
package telemetry

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"
)

// Recorder keeps the metrics of one server or worker, and starts its spans. A nil one records nothing.
type Recorder struct {
	metrics
	registry *prometheus.Registry
	tracer   trace.Tracer // nil while tracing is off
}

// New makes a recorder. With no provider it makes no spans.
// The named rungs have their counts of errors shown from the start, as zero.
func New(provider trace.TracerProvider, rungs ...string) *Recorder {
	r := &Recorder{registry: prometheus.NewRegistry()}
	r.metrics = newMetrics(r.registry, rungs)
	r.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if provider != nil {
		r.tracer = provider.Tracer("readback")
	}
	return r
}

// Register adds metrics that are read at each scrape.
func (r *Recorder) Register(c prometheus.Collector) error { return r.registry.Register(c) }

// Handler answers a scrape. It checks no token.
func (r *Recorder) Handler() http.Handler {
	return promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

type recorderKey struct{}

// With gives a context whose work reports to r.
func With(ctx context.Context, r *Recorder) context.Context {
	return context.WithValue(ctx, recorderKey{}, r)
}

// From gives the context's recorder, or nil.
func From(ctx context.Context) *Recorder {
	r, _ := ctx.Value(recorderKey{}).(*Recorder)
	return r
}
