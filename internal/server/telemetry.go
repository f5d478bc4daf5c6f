package server

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/lineage/store"
)

// observedStore times the projection.
type observedStore struct{ *store.Store }

func (s observedStore) Project(ctx context.Context, through uint64, events record.Events) error {
	began := time.Now()
	_, span := telemetry.Start(ctx, "projection")
	defer span.End()
	err := s.Store.Project(ctx, through, events)
	telemetry.From(ctx).Projected(began, err)
	if err != nil {
		span.Fail("not stored")
	}
	return err
}

// backlog is read at each scrape. Only the writer states it, so a sum over servers counts nothing twice.
type backlog struct {
	ledger       *ledger.Ledger
	destinations []string
}

func (s *Server) reportBacklog() error {
	return telemetry.From(s.ctx).Register(backlog{s.Service.Ledger, slices.Clone(s.Service.Destinations)})
}

// Describe names no metric, which tells the registry that they come and go.
func (backlog) Describe(chan<- *prometheus.Desc) {}

func (c backlog) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("readback_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	b, writing := c.ledger.Backlog()
	gauge("writer", "1 on the server that writes the ledger.", oneIf(writing), nil)
	if !writing {
		return
	}
	gauge("commands_waiting", "Commands in the writer's queue.", float64(b.Commands), nil)
	gauge("journal_unprojected_commits", "Commits that ClickHouse does not have yet.", float64(b.Commits), nil)
	gauge("journal_unprojected_bytes", "The size of those commits.", float64(b.CommitBytes), nil)
	gauge("journal_unprojected_span_bytes", "Compressed spans that ClickHouse does not have yet.", float64(b.SpanBytes), nil)
	gauge("runs_unfinished", "Runs that are open or being verified.", float64(b.Unfinished), nil)
	gauge("runs_waiting", "Runs that are due, and wait for a reading or its receipt.", float64(b.Reading), nil)
	gauge("runs_longest_wait_seconds", "How long the first of those has waited.", b.LongestWait.Seconds(), nil)
	gauge("ledger_memory_bytes", "Unfinished and unstored records, as they count against the cap.", float64(max(b.RunBytes, b.CommitBytes)), nil)
	gauge("ledger_memory_limit_bytes", "The cap. Agents' openings are refused at four fifths of it.", float64(c.ledger.MaxMemory), nil)
	for token, bytes := range b.ByOpener {
		gauge("token_memory_bytes", "The runs in memory of each token that holds a hundredth of the cap.", float64(bytes), prometheus.Labels{"token": token})
	}
	for _, name := range c.destinations {
		d, labels := b.Deliveries[name], prometheus.Labels{"destination": name}
		gauge("delivery_lag_leaves", "Leaves of the log that a destination has not reached.", float64(d.Lag), labels)
		gauge("delivery_failing", "1 if the last try to deliver failed.", oneIf(d.LastError != ""), labels)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
