package store_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// spanStore also gives a connection of the test's own to the store's database.
func spanStore(tb testing.TB) (*store.Store, clickhouse.Conn) {
	tb.Helper()
	options := testkit.ClickHouse(tb)
	db, err := store.Open(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = errors.Join(db.Close(), conn.Close()) })
	return db, conn
}

func traceNo(n int) string { return fmt.Sprintf("%032x", n) }

func spanNo(trace, n int) prov.Span {
	start := time.Unix(1_800_000_000+int64(n), 123456789).UTC()
	return prov.Span{TraceID: traceNo(trace), SpanID: fmt.Sprintf("%016x", n), Name: "step", Sender: "a", Start: start, End: start.Add(time.Second)}
}

func insertSpans(tb testing.TB, db *store.Store, spans ...prov.Span) {
	tb.Helper()
	if err := db.InsertSpans(tb.Context(), spans); err != nil {
		tb.Fatal(err)
	}
}

func wantRead[T any](t *testing.T, want ...T) func([]T, error) {
	return func(got []T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestSpansComeBackAsStored(t *testing.T) {
	db, _ := spanStore(t)
	full := spanNo(0xab00, 2)
	full.SpanID, full.ParentID = "ffffffffffffffff", "0000000000000001"
	full.Name, full.Service, full.Error, full.Run = "it's \\ a ? name\x00", "svc", true, "r'1"
	full.Effect, full.OtherEffects = "refund", []string{"charge", "é"}
	full.Attributes, full.Resource = map[string]string{"k": `"v"`}, map[string]string{"service.name": "svc"}
	bare := spanNo(0xab00, 1)
	bare.End = bare.Start.Add(-time.Hour)
	insertSpans(t, db, full, bare, spanNo(2, 1))

	wantRead(t, bare, full)(db.Trace(t.Context(), strings.ToUpper(full.TraceID)))
	wantRead(t, full)(db.RunSpans(t.Context(), "r'1", traceNo(3)))
	wantRead[prov.Span](t)(db.Trace(t.Context(), traceNo(3)))
}

func TestSpansResentCountOnceAndReplaceNothing(t *testing.T) {
	db, conn := spanStore(t)
	first := spanNo(1, 1)
	first.Effect = "charge"
	renamed, harmless, foreign := first, first, first
	renamed.Name, harmless.Effect, foreign.Sender = "renamed", "", "b"
	insertSpans(t, db, first, first)
	time.Sleep(2 * time.Millisecond) // arrival is kept to the millisecond
	insertSpans(t, db, renamed, harmless, foreign)

	for _, merge := range []string{"SELECT 1", "OPTIMIZE TABLE spans FINAL"} {
		if err := conn.Exec(t.Context(), merge); err != nil {
			t.Fatal(err)
		}
		wantRead(t, harmless, first, foreign)(db.Trace(t.Context(), first.TraceID))
		if n, err := db.CountSpans(t.Context()); n != 3 || err != nil {
			t.Errorf("after %s: %d spans, %v; want 3", merge, n, err)
		}
	}
}

func TestTheFirstCopyOfASpanCountsWhereverItIsStored(t *testing.T) {
	db, _ := spanStore(t)
	first := spanNo(1, 1)
	first.Effect, first.OtherEffects = "read", []string{"a", "b"}
	renamed, joined := first, first
	renamed.Name, joined.Name, joined.OtherEffects = "renamed", "joined", []string{"ab"}
	joined.End = joined.End.Add(-time.Millisecond)
	noon := time.Now().UTC().Truncate(24 * time.Hour).Add(12 * time.Hour)
	insertAt(t, db, noon.Add(time.Second), renamed, joined)
	insertAt(t, db, noon, first)
	insertAt(t, db, noon.Add(2*time.Second), renamed)
	wantRead(t, first, joined)(db.Trace(t.Context(), first.TraceID))
}

func TestALargeTraceIsCutAndCopiesTakeNoRoom(t *testing.T) {
	db, _ := spanStore(t)
	spans := make([]prov.Span, 49)
	for i := range spans {
		spans[i] = spanNo(1, i+1)
		spans[i].Attributes = map[string]string{"k": strings.Repeat("x", 1<<20-100)}
	}
	insertSpans(t, db, spans[:48]...)
	insertSpans(t, db, spans[:8]...)
	if got, err := db.Trace(t.Context(), traceNo(1)); len(got) != 48 || err != nil {
		t.Errorf("%d spans, %v; want all 48", len(got), err)
	}
	insertSpans(t, db, spans[48])
	if got, err := db.Trace(t.Context(), traceNo(1)); len(got) != 48 || !errors.Is(err, store.ErrLargeTrace) {
		t.Errorf("%d spans, %v; want 48, and to hear that there are more", len(got), err)
	}
}

func TestSpansWithWildTimesAreKept(t *testing.T) {
	db, _ := spanStore(t)
	spans := []prov.Span{spanNo(1, 1), spanNo(1, 2)}
	spans[0].Start, spans[0].End = time.Time{}, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	spans[1].Start, spans[1].End = spans[0].End, spans[0].Start
	for month := range 300 {
		span := spanNo(2, month+1)
		span.Start = span.Start.AddDate(0, month, 0)
		spans = append(spans, span)
	}
	insertSpans(t, db, spans...)
	epoch, last := time.Unix(0, 0), time.Date(2262, 4, 11, 0, 0, 0, 0, time.UTC)
	spans[0].Start, spans[0].End, spans[1].Start, spans[1].End = epoch, last, last, epoch
	wantRead(t, spans[:2]...)(db.Trace(t.Context(), traceNo(1)))
}

func TestSpansOfARun(t *testing.T) {
	db, _ := spanStore(t)
	unnamed, named, others, elsewhere := spanNo(1, 1), spanNo(1, 2), spanNo(1, 3), spanNo(2, 4)
	named.Run, others.Run, elsewhere.Run = "mine", "other", "mine"
	insertSpans(t, db, unnamed, named, others, elsewhere, spanNo(2, 5))
	wantRead(t, unnamed, named, elsewhere)(db.RunSpans(t.Context(), "mine", traceNo(1)))
}

func TestSightingsAreDistinct(t *testing.T) {
	db, _ := spanStore(t)
	a, again, named := spanNo(0xa, 1), spanNo(0xa, 2), spanNo(0xa, 3)
	a.Effect, again.Effect, again.OtherEffects, named.Effect, named.Run = "read", "read", []string{"charge"}, "read", "r"
	insertSpans(t, db, named, again, a, spanNo(0xa, 4))
	groups, err := db.Account(t.Context(), "", strings.ToUpper(a.TraceID))
	var seen []prov.Sighting
	for _, g := range groups {
		g.Start = time.Time{}
		seen = append(seen, g.Sighting)
	}
	wantRead(t,
		prov.Sighting{TraceID: a.TraceID, SpanID: a.SpanID, Sender: "a", Effect: "read"},
		prov.Sighting{TraceID: a.TraceID, SpanID: again.SpanID, Sender: "a", Effect: "charge"},
		prov.Sighting{TraceID: a.TraceID, SpanID: named.SpanID, Sender: "a", Effect: "read", Run: "r"},
		prov.Sighting{TraceID: a.TraceID, SpanID: spanNo(0xa, 4).SpanID, Sender: "a"},
	)(seen, err)
}

func TestSpanCallersShareWorkButNotFaults(t *testing.T) {
	db, _ := spanStore(t)
	var callers errgroup.Group
	for i := range 60 {
		callers.Go(func() error {
			span := spanNo(i+1, 1)
			span.Effect = fmt.Sprint("effect", i)
			if i%3 == 0 {
				span.TraceID = "') OR 1 --"
				_, readErr := db.Account(t.Context(), "", span.TraceID)
				if err := db.InsertSpans(t.Context(), []prov.Span{span}); err == nil || !errors.As(readErr, new(*readback.Problem)) {
					return fmt.Errorf("a bad trace id gave %v and %v", err, readErr) //nolint:errorlint // either may be nil
				}
				return nil
			}
			if err := db.InsertSpans(t.Context(), []prov.Span{span}); err != nil {
				return err
			}
			seen, err := db.Account(t.Context(), "", span.TraceID)
			if err == nil && (len(seen) != 1 || seen[0].Effect != span.Effect) {
				return fmt.Errorf("caller %d saw %v", i, seen)
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		t.Fatal(err)
	}
	if n, err := db.CountSpans(t.Context()); n != 40 || err != nil {
		t.Errorf("%d spans, %v; want 40", n, err)
	}
}

// Batches this large share an insert of several blocks, and have more shapes of attributes than the encoder keeps.
func TestSpansOfManyShapesShareAnInsert(t *testing.T) {
	db, _ := spanStore(t)
	text := rapid.SampledFrom([]string{"", "a", "b", `"`, "\\", "\n", "é\u2028"})
	attributes := rapid.MapOfN(text, text, 1, 3)
	shapes := make([]map[string]string, 40)
	for i := range shapes {
		shapes[i] = attributes.Example(i)
	}
	batches := make([][]prov.Span, 5)
	for trace := range batches {
		for n := range 1001 {
			span := spanNo(trace+1, n+1)
			span.Name, span.Attributes, span.Resource = fmt.Sprint("step", trace, n/7), shapes[n*n%len(shapes)], shapes[n/9%len(shapes)]
			batches[trace] = append(batches[trace], span)
		}
	}
	var callers errgroup.Group
	for _, batch := range batches {
		callers.Go(func() error { return db.InsertSpans(t.Context(), batch) })
	}
	if err := callers.Wait(); err != nil {
		t.Fatal(err)
	}
	for _, batch := range batches {
		if got, err := db.Trace(t.Context(), batch[0].TraceID); err != nil || !reflect.DeepEqual(got, batch) {
			wantRead(t, batch...)(got, err)
		}
	}
}

// BenchmarkSpanReads reads from ten million spans, 16 to a trace.
func BenchmarkSpanReads(b *testing.B) {
	db, conn := spanStore(b)
	err := conn.Exec(b.Context(), `INSERT INTO spans (trace_id, span_id, sender, name, start, effects, attributes)
		SELECT MD5(toString(intDiv(number, 16))), intHash64(number), 'a', 'step', now64(9), if(number % 4 = 0, ['read'], []), '{"k":"v"}'
		FROM numbers(10000000)`)
	if err != nil {
		b.Fatal(err)
	}
	const trace = "c4ca4238a0b923820dcc509a6f75849b" // MD5("1")
	run := func(name string, want int, read func() (int, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if n, err := read(); n != want || err != nil {
					b.Fatal(n, err)
				}
			}
		})
	}
	run("Trace", 16, func() (int, error) { s, err := db.Trace(b.Context(), trace); return len(s), err })
	run("RunSpans", 16, func() (int, error) { s, err := db.RunSpans(b.Context(), "r", trace); return len(s), err })
	run("Sightings", 1, func() (int, error) { s, err := db.Account(b.Context(), "", trace); return len(s), err })
	run("Count", 10_000_000, func() (int, error) { n, err := db.CountSpans(b.Context()); return int(n), err })
}
