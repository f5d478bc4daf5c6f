package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/spanblock"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

func insertAt(t *testing.T, db *store.Store, received time.Time, spans ...prov.Span) {
	t.Helper()
	must.OK(t, db.InsertSpanBlocks(t.Context(), []spanblock.Block{{Received: received, Data: must.Get(spanblock.Encode(spans))[0]}}))
}

func TestSpansExpireAndAreErasedByThePart(t *testing.T) {
	t.Parallel()
	db, conn := spanStore(t)
	ctx := t.Context()
	day := func(n int) time.Time { return time.Date(2027, 1, 29+n, 12, 0, 0, 0, time.UTC) }
	storeRun := func(trace int, opened time.Time, state readback.State, erasure uint64) readback.RunID {
		r := record.Record{Revision: 1 + erasure, Erasure: erasure, Run: readback.Run{Position: uint64(trace), OpenedAt: opened, State: state}}
		r.ID, r.TraceID = record.IDOf("c", fmt.Sprint(trace)), traceNo(trace)
		must.OK(t, db.Project(ctx, 1, record.Events{Runs: []*record.Record{must.Get(record.Decode(must.Get(wire.Marshal(r))))}}))
		return r.ID
	}
	wantTraces := func(want ...int) {
		t.Helper()
		var got []int
		for trace := range 10 {
			if len(must.Get(db.Trace(ctx, traceNo(trace)))) > 0 {
				got = append(got, trace)
			}
		}
		var rows uint64
		must.OK(t, conn.QueryRow(ctx, "SELECT uniqExact(trace_id) FROM spans").Scan(&rows))
		if !slices.Equal(got, want) || int(rows) != len(want) {
			t.Fatalf("traces %v are found, and %d stored; want %v", got, rows, want)
		}
	}
	// A part that a mutation leaves alone gets a new name, with links to the same files.
	newestFile := func() os.FileInfo {
		var part string
		must.OK(t, conn.QueryRow(ctx, "SELECT path FROM system.parts WHERE database = currentDatabase() AND active AND partition = '2027-02-03'").Scan(&part))
		return must.Get(os.Stat(filepath.Join(part, "data.bin")))
	}
	naming := spanNo(4, 1)
	naming.Run = storeRun(2, day(0), readback.StateFinished, 0)
	storeRun(3, day(9), readback.StateOpen, 0)
	storeRun(5, day(0), readback.StateFinished, 1)
	insertAt(t, db, day(0), spanNo(1, 1))
	insertAt(t, db, day(1), spanNo(1, 2), spanNo(2, 1), spanNo(3, 1), naming, spanNo(5, 1))
	insertAt(t, db, day(5), spanNo(6, 1))
	untouched := newestFile()

	// Runs that have their content keep their spans, and so does one that is yet to be scrubbed.
	must.OK(t, db.ExpireSpans(ctx, day(5).Add(time.Hour), 0))
	wantTraces(2, 3, 4, 5, 6)
	must.OK(t, db.Scrub(ctx, 0, 1))
	wantTraces(2, 3, 4, 6)
	storeRun(2, day(0), readback.StateFinished, 2)
	must.OK(t, db.Scrub(ctx, 1, 2))
	wantTraces(3, 6)
	if !os.SameFile(untouched, newestFile()) {
		t.Error("another day's part was rewritten")
	}
	storeRun(3, day(9), readback.StateFinished, 3)
	must.OK(t, db.ExpireSpans(ctx, day(40), 3))
	wantTraces()
	var indexed uint64
	if must.OK(t, conn.QueryRow(ctx, "SELECT count() FROM span_index").Scan(&indexed)); indexed > 0 {
		t.Errorf("the index still has %d rows", indexed)
	}
}

func TestACopyOfASpanIsNoLaterArrival(t *testing.T) {
	t.Parallel()
	db, _ := spanStore(t)
	first := time.Date(2027, 1, 31, 23, 59, 59, 1000, time.UTC)
	renamed := spanNo(1, 1)
	renamed.Name = "renamed"
	insertAt(t, db, first.Add(time.Hour), renamed)
	insertAt(t, db, first, spanNo(1, 1))
	wantRead(t, spanNo(1, 1))(db.Trace(t.Context(), traceNo(1)))
	if groups := must.Get(db.Account(t.Context(), "r", traceNo(1))); len(groups) != 1 || !groups[0].LastReceived.Equal(first) {
		t.Errorf("got %+v", groups)
	}
}

// A dyingConn lets one statement that changes something through, and then fails as a killed server would.
type dyingConn struct {
	driver.Conn
	// passed has the statements that earlier lives ended on.
	passed map[string]bool
}

var errKilled = errors.New("killed")

func (c dyingConn) Exec(ctx context.Context, query string, args ...any) error {
	err := c.Conn.Exec(ctx, query, args...)
	if key := fmt.Sprint(query, args); err == nil && !c.passed[key] && (strings.Contains(key, "span") && !strings.Contains(key, "edges")) {
		c.passed[key] = true
		return errKilled
	}
	return err
}

func TestReleasedSpansSurviveAKillAfterEveryStatement(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	ctx, options := t.Context(), testkit.ClickHouse(t)
	must.OK(t, store.Fill(ctx, options, 5, func(*store.Filling) error { return nil }))
	conn := must.Get(clickhouse.Open(options))
	defer conn.Close()
	// The traces are 0 to 24, and ff…ff. Trace 7 names a run.
	must.OK(t, conn.Exec(ctx, `INSERT INTO spans (trace_id, span_id, sender, run, effects, attributes, received)
		SELECT if(number < 250, unhex(leftPad(hex(number % 25), 32, '0')), unhex(repeat('f', 32))), number + 1, 'a', if(number % 25 = 7 AND number < 250, 'r', ''), ['pay'],
			'{"llm.model_name":"m"}', toDateTime('2026-12-30') + number % 3 * 86400 FROM numbers(260)`))
	const sum = "SELECT sum(cityHash64(*)) FROM (SELECT DISTINCT trace_id, span_id, sender, run, effects, attributes, toUnixTimestamp64Milli(received) FROM spans)"
	var before, after, left uint64
	must.OK(t, conn.QueryRow(ctx, sum).Scan(&before))

	passed := map[string]bool{}
	var db *store.Store
	for err := errKilled; err != nil; {
		db, err = store.OpenWith(ctx, func(o *clickhouse.Options) (driver.Conn, error) {
			conn, err := clickhouse.Open(o)
			return dyingConn{conn, passed}, err
		}, options)
		if err != nil && !errors.Is(err, errKilled) {
			t.Fatal(err)
		}
	}
	defer db.Close()
	must.OK(t, errors.Join(conn.QueryRow(ctx, sum).Scan(&after), conn.QueryRow(ctx, "SELECT count() FROM spans_v1").Scan(&left)))
	if n := must.Get(db.CountSpans(ctx)); n != 260 || after != before || left > 0 || len(passed) < 10 {
		t.Errorf("after %d kills: %d spans, with the sum %d of %d, and %d left behind", len(passed), n, after, before, left)
	}
	for _, trace := range []string{traceNo(0), traceNo(9), traceNo(10), traceNo(24), strings.Repeat("f", 32)} {
		if got := must.Get(db.Trace(ctx, trace)); len(got) != 10 {
			t.Errorf("trace %s has %d spans", trace, len(got))
		}
	}
	if named := must.Get(db.RunSpans(ctx, "r", traceNo(99))); len(named) != 10 || !must.Get(db.Called(ctx, "m")) {
		t.Errorf("the run has %d spans, or their model is lost", len(named))
	}
}
