package telemetry

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/readback/readback"
)

// Limit names a bound past which work is refused until there is room again.
type Limit string

// The limits.
const (
	LedgerQueue     Limit = "ledger_queue"
	LedgerMemory    Limit = "ledger_memory"
	ContractBacklog Limit = "contract_backlog"
	SpanQueue       Limit = "span_queue"
	NATSMessages    Limit = "nats_messages"
	HTTPRequests    Limit = "http_requests"
	Waiters         Limit = "waiters"
	BodyBytes       Limit = "body_bytes"
	Queries         Limit = "queries"
	TokenPace       Limit = "token_pace"
)

var (
	quickSeconds = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}
	slowSeconds  = []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 120, 600}
)

type metrics struct {
	requests, refusedBatches, spans, backPressure *prometheus.CounterVec
	verdicts, revisions, sourceErrors             *prometheus.CounterVec
	falseDones, projectionFailures                prometheus.Counter
	requestTime, readTime                         *prometheus.HistogramVec
	verdictTime, commitTime, projectionTime       prometheus.Histogram
}

func newMetrics(registry prometheus.Registerer, rungs []string) metrics {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Namespace: "readback", Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Namespace: "readback", Name: name, Help: help, Buckets: buckets}, labels)
	}
	plain := func(name, help string, buckets []float64) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Namespace: "readback", Name: name, Help: help, Buckets: buckets})
	}
	m := metrics{
		requests:           counter("requests_total", "Calls that were answered.", "transport", "method", "route", "status"),
		refusedBatches:     counter("span_batches_refused_total", "Batches of spans that were refused whole.", "status"),
		spans:              counter("spans_total", "Spans of the batches that were acknowledged.", "outcome"),
		backPressure:       counter("backpressure_total", "Refusals for lack of room.", "limit"),
		verdicts:           counter("verdicts_total", "Runs that got their first receipt.", "verdict"),
		revisions:          counter("superseding_receipts_total", "Receipts that replaced an earlier one.", "verdict"),
		sourceErrors:       counter("source_errors_total", "Reads that left a source unresolved.", "rung", "reason"),
		falseDones:         counter("false_dones_total", "Runs that were claimed done and refuted.").WithLabelValues(),
		projectionFailures: counter("projection_failures_total", "Writes of the journal's events that ClickHouse did not take.").WithLabelValues(),
		requestTime:        histogram("request_duration_seconds", "Time to answer a call, with any wait that it asked for.", slowSeconds, "transport", "method", "route"),
		readTime:           histogram("source_read_duration_seconds", "Time to read one source on one rung.", slowSeconds, "rung"),
		verdictTime:        plain("verdict_delay_seconds", "Time from a claim to its first receipt, with the contract's settle.", slowSeconds),
		commitTime:         plain("commit_duration_seconds", "Time to append one batch to the journal.", quickSeconds),
		projectionTime:     plain("projection_duration_seconds", "Time to write a stretch of the journal to ClickHouse.", quickSeconds),
	}
	// A series that appears with its first event hides that event from increase().
	for _, verdict := range []readback.Verdict{readback.Verified, readback.Refuted, readback.Unknown} {
		m.verdicts.WithLabelValues(verdict.String())
		m.revisions.WithLabelValues(verdict.String())
	}
	for _, limit := range []Limit{LedgerQueue, LedgerMemory, ContractBacklog, SpanQueue, NATSMessages, HTTPRequests, Waiters, BodyBytes, Queries, TokenPace} {
		m.backPressure.WithLabelValues(string(limit))
	}
	for _, rung := range rungs {
		for _, reason := range readback.Reasons() {
			m.sourceErrors.WithLabelValues(rung, string(reason))
		}
	}
	m.spans.WithLabelValues("accepted")
	m.spans.WithLabelValues("rejected")
	return m
}

// Issued counts a run's newest receipt. Only the writer that committed it calls this, so no replay counts it again.
// Negatives are false on purpose, and are left out.
func (r *Recorder) Issued(run *readback.Run) {
	if r == nil || run.Negative {
		return
	}
	earlier, newest := run.Receipts[:len(run.Receipts)-1], run.Receipts[len(run.Receipts)-1]
	if len(run.AttemptReceipts()) > 1 {
		r.revisions.WithLabelValues(newest.Verdict.String()).Inc()
	} else {
		r.verdicts.WithLabelValues(newest.Verdict.String()).Inc()
		if run.Claim != nil {
			r.verdictTime.Observe(newest.IssuedAt.Sub(run.Claim.At).Seconds())
		}
	}
	if run.FalseDone() && !slices.ContainsFunc(earlier, func(e readback.Receipt) bool { return e.Verdict == readback.Refuted }) {
		r.falseDones.Inc()
	}
}

// Read counts one read of a source.
func (r *Recorder) Read(e *readback.Evidence, began time.Time) {
	if r == nil {
		return
	}
	r.readTime.WithLabelValues(string(e.Rung)).Observe(time.Since(began).Seconds())
	if !e.Resolved {
		r.sourceErrors.WithLabelValues(string(e.Rung), string(e.Reason)).Inc()
	}
}

// Committed times an append to the journal.
func (r *Recorder) Committed(began time.Time) {
	if r != nil {
		r.commitTime.Observe(time.Since(began).Seconds())
	}
}

// Projected times a write of events to the store, or counts its failure.
func (r *Recorder) Projected(began time.Time, err error) {
	switch {
	case r == nil:
	case err != nil:
		r.projectionFailures.Inc()
	default:
		r.projectionTime.Observe(time.Since(began).Seconds())
	}
}

// SpansTaken counts the spans of a batch that is acknowledged.
func (r *Recorder) SpansTaken(accepted, rejected int) {
	if r != nil {
		r.spans.WithLabelValues("accepted").Add(float64(accepted))
		r.spans.WithLabelValues("rejected").Add(float64(rejected))
	}
}

// Reached counts a refusal at a limit.
func (r *Recorder) Reached(limit Limit) {
	if r != nil {
		r.backPressure.WithLabelValues(string(limit)).Inc()
	}
}
