package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/engine"
)

// mergeLull is how long an engine must run no merge to count as idle.
const mergeLull = 2 * time.Second

// spansBesideCollector sends each load to Readback and then to the Collector, which has no NATS receiver and gets HTTP twice.
func spansBesideCollector(ctx context.Context, s *stage) (err error) {
	r, err := startSpanRace(ctx, s)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.peer.close()) }()
	ways := []struct {
		ours, theirs spanTransport
		rates        series
	}{{ours: spansOverHTTP, theirs: spansOverHTTP}, {ours: spansOverGRPC, theirs: spansOverGRPC}, {ours: spansOverNATS, theirs: spansOverHTTP}}
	best := make(series, s.rounds)
	var last spanHeat
	for round := range best {
		for i := range ways {
			w := &ways[i]
			if last, err = r.heat(ctx, w.ours, w.theirs); err != nil {
				return err
			}
			s.report(fmt.Sprintf("round %d, spans over %s", round+1, w.ours.name), "%s; the Collector over %s: %s", last.ours, w.theirs.name, last.theirs)
			// A disturbed baseline would flatter the ratio, so the round's fastest counts.
			w.rates, best[round] = append(w.rates, last.ours.rate), max(best[round], last.theirs.rate)
		}
	}
	s.report("spans to the Collector", "%.0f/s", best.median())
	for _, w := range ways {
		s.report("spans over "+w.ours.name, "%.0f/s (%s)", w.rates.median(), w.rates.against(best, "the Collector's best"))
	}
	s.report("a span on disk", "%.1f B, and %.1f B for the Collector (%.2f ×), of %d B sent",
		last.ourBytes, last.theirBytes, last.ourBytes/last.theirBytes, len(last.load.batches[0])/spansPerBatch)
	return nil
}

// A spanRace is Readback and a Collector that are sent the same spans.
type spanRace struct {
	*stage
	peer *collectorPeer
	sent spanTally
}

// A spanHeat is how both sides took one load, and what a span then takes on disk.
type spanHeat struct {
	load                 spanLoad
	ours, theirs         intake
	ourBytes, theirBytes float64
}

// intake is spans a second, and the CPU time that the receiver and its engine took for each.
type intake struct {
	rate, cpuMicros float64
}

func (i intake) String() string {
	return fmt.Sprintf("%.0f/s, %.1f µs of CPU each", i.rate, i.cpuMicros)
}

func timeIntake(receiver *process, load spanLoad, untilQueryable func() error) (intake, error) {
	began, used := time.Now(), receiver.cpuTime()
	err := untilQueryable()
	spans := float64(load.tally.spans)
	return intake{spans / time.Since(began).Seconds(), float64((receiver.cpuTime() - used).Microseconds()) / spans}, err
}

func startSpanRace(ctx context.Context, s *stage) (*spanRace, error) {
	peer, err := startCollector(ctx, s)
	return &spanRace{stage: s, peer: peer}, err
}

// heat leaves both engines idle, so that neither's merges slow the other.
func (r *spanRace) heat(ctx context.Context, ours, theirs spanTransport) (h spanHeat, err error) {
	jobs := r.undoneJobs((r.spans + spansPerBatch - 1) / spansPerBatch)
	runs, err := r.openRuns(ctx, jobs)
	if err != nil {
		return h, err
	}
	for i := range runs {
		if err := h.load.addBatch(r.random, &runs[i]); err != nil {
			return h, err
		}
	}
	r.sent.add(h.load.tally)
	if err := r.profiled("spans-"+strings.ToLower(ours.name), func() (err error) {
		h.ours, err = timeIntake(r.server, h.load, func() error { return r.sendUntilStored(ctx, ours, h.load) })
		return err
	}); err != nil {
		return h, err
	}
	if err := r.finishRuns(ctx, jobs, runs); err != nil {
		return h, err
	}
	if h.ourBytes, err = r.settle(ctx); err != nil {
		return h, err
	}
	if h.theirs, err = r.peer.take(ctx, theirs, h.load, r.spanSenders); err != nil {
		return h, err
	}
	h.theirBytes, err = r.peer.settle(ctx)
	return h, err
}

// sendUntilStored ends with a read, which waits until ClickHouse has every span that was acknowledged.
func (r *spanRace) sendUntilStored(ctx context.Context, over spanTransport, load spanLoad) error {
	if err := load.send(ctx, "Readback", over, r.server.access, r.agentToken, r.spanSenders); err != nil {
		return err
	}
	last, err := client.Get[rpc.Trace](ctx, r.agent(), "/v1/traces/"+load.traces[len(load.traces)-1])
	if err == nil && len(last.Spans) != spansPerTrace {
		return fmt.Errorf("the last trace has %d spans of %d", len(last.Spans), spansPerTrace)
	}
	return err
}

func (s *stage) agent() client.API { return client.API{URL: s.server.URL, Token: s.agentToken} }

func (r *spanRace) openRuns(ctx context.Context, jobs []job) ([]readback.Run, error) {
	for i := range jobs {
		jobs[i].claim.TraceID = randomTraceID(r.random).String()
	}
	runs := make([]readback.Run, len(jobs))
	_, err := timeCalls(ctx, fmt.Sprintf("opening %d runs", len(jobs)), len(jobs), spanSenders, func(ctx context.Context, i int) (err error) {
		runs[i], err = r.agent().Open(ctx, jobs[i].claim.Opening)
		return err
	})
	r.do(jobs...)
	return runs, err
}

// finishRuns claims the runs, each of which must know of the tools that its spans called.
func (r *spanRace) finishRuns(ctx context.Context, jobs []job, runs []readback.Run) error {
	_, err := timeCalls(ctx, "claiming those runs", len(runs), spanSenders, func(ctx context.Context, i int) error {
		run, err := r.agent().Claim(ctx, readback.ClaimRequest{Run: runs[i].ID, Status: readback.StatusDone}, patience)
		if err == nil && (run.Verdict == nil || *run.Verdict != jobs[i].want || len(run.Effects) != toolsPerTrace) {
			return fmt.Errorf("run %s should be %s with %d effects; it has %v: %s", run.ID, jobs[i].want, toolsPerTrace, run.Effects, run.Summary)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.checkStored(ctx)
}

// settle is [collectorPeer.settle] for Readback, whose engine admits nobody else while the server runs.
func (r *spanRace) settle(ctx context.Context) (bytes float64, err error) {
	if err := r.stop(); err != nil {
		return 0, err
	}
	e, err := engine.Start(ctx, engine.Config{Dir: filepath.Join(r.data(), "clickhouse"), Library: r.library})
	if err != nil {
		return 0, err
	}
	conn, err := clickhouse.Open(e.Options())
	if err == nil {
		bytes, err = r.sent.settle(ctx, conn, "database = 'readback' AND table LIKE 'span%'",
			"SELECT count(), sum(span_id), toUInt64(sum(nanos)), sum(JSONLength(attributes)) FROM readback.spans")
		err = errors.Join(err, conn.Close())
	}
	if err := errors.Join(err, e.Close()); err != nil {
		return 0, err
	}
	return bytes, r.start(ctx)
}

// settle holds the tally against a query for it, and gives the bytes a span that some tables take once no merge runs.
func (t spanTally) settle(ctx context.Context, conn clickhouse.Conn, tables, query string) (float64, error) {
	var stored spanTally
	if err := conn.QueryRow(ctx, query).Scan(&stored.spans, &stored.ids, &stored.nanos, &stored.attributes); err != nil {
		return 0, err
	}
	if stored != t {
		return 0, fmt.Errorf("the stored spans add up to %+v, and those sent to %+v", stored, t)
	}
	for busy := time.Now(); time.Since(busy) < mergeLull; {
		time.Sleep(mergePoll)
		var merges uint64
		if err := conn.QueryRow(ctx, "SELECT count() FROM system.merges").Scan(&merges); err != nil {
			return 0, err
		}
		if merges > 0 {
			busy = time.Now()
		}
	}
	var bytes uint64
	err := conn.QueryRow(ctx, "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND "+tables).Scan(&bytes)
	return float64(bytes) / float64(t.spans), err
}
