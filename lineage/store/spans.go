package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/gather"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

const (
	// MaxTraceSpans is the most spans that one read gives. An account is never cut short.
	MaxTraceSpans = 100_000

	maxWaitingSpans = 200_000
	spanBlockRows   = 1000
	// maxWaitingTraces keeps a lookup's text under ClickHouse's max_query_size.
	maxWaitingTraces = 2048
	spanFlushTimeout = 30 * time.Second
	// An insert costs ClickHouse as much as 4,000 more rows in it, and its part is yet to be merged.
	spanLinger     = 30 * time.Millisecond
	spanLingerRows = 16_384
)

// spanQueues holds the queues in which callers share inserts and lookups.
type spanQueues struct {
	conn    driver.Conn
	inserts *gather.Group[*spanColumns, struct{}]
	lookups *gather.Group[accountKey, map[accountKey][]record.SpanGroup]
}

func newSpanQueues(conn driver.Conn) *spanQueues {
	t := &spanQueues{conn: conn}
	t.inserts = gather.NewLingering(maxWaitingSpans, spanFlushTimeout, gather.Linger{Time: spanLinger, Weight: spanLingerRows}, t.insert)
	t.lookups = gather.New(maxWaitingTraces, spanFlushTimeout, t.accounts)
	return t
}

// InsertSpans returns once the spans are durable and readable. Concurrent calls
// share one insert; when too many spans wait, the error is [gather.ErrFull].
func (s *Store) InsertSpans(ctx context.Context, spans []prov.Span) error {
	if len(spans) == 0 {
		return nil
	}
	// Whatever can be wrong with a span is found here, where it fails only its own caller.
	columns, err := newSpanColumns(spans)
	if err == nil {
		_, err = s.spans.inserts.Do(ctx, columns, len(spans))
	}
	if err != nil {
		return fmt.Errorf("insert spans: %w", err)
	}
	return nil
}

func (t *spanQueues) insert(ctx context.Context, parts iter.Seq[*spanColumns]) (none struct{}, err error) {
	// Reads and merges pass over copies anyway.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"optimize_on_insert": 0}))
	batch, err := t.conn.PrepareBatch(ctx, spansTable.insertStatement())
	if err != nil {
		return none, err
	}
	for part := range parts {
		for i, column := range part.inOrder() {
			if err := batch.Column(i).Append(column); err != nil {
				_ = batch.Abort()
				return none, err
			}
		}
		// The driver's buffers stay small, and ClickHouse reads while more arrives. It joins the blocks into one part.
		if batch.Rows() >= spanBlockRows {
			if err := flushOrAbort(ctx, batch); err != nil {
				return none, err
			}
		}
	}
	return none, batch.Send()
}

// flushOrAbort returns when ctx ends. The driver's Flush does not, while a frozen server takes no more bytes.
func flushOrAbort(ctx context.Context, batch driver.Batch) error {
	flushed := make(chan error)
	go func() {
		err := batch.Flush()
		if err != nil {
			_ = batch.Abort()
		}
		select {
		case flushed <- err:
		case <-ctx.Done():
			_ = batch.Abort()
		}
	}()
	select {
	case err := <-flushed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Trace gives a trace's spans by their start. A span that was sent again appears once.
func (s *Store) Trace(ctx context.Context, traceID string) ([]prov.Span, error) {
	if _, err := canonicalTraceID(traceID); err != nil {
		return nil, err
	}
	return s.readSpans(ctx, selectSpans(isTrace), traceID)
}

// RunSpans gives, by their start, the spans of the run's trace that name no other run, and those of any trace that name this one.
func (s *Store) RunSpans(ctx context.Context, run readback.RunID, traceID string) ([]prov.Span, error) {
	if _, err := canonicalTraceID(traceID); err != nil {
		return nil, err
	}
	if run == "" {
		return nil, readback.Problemf(http.StatusBadRequest, "name the run whose spans to read")
	}
	// Each half of the union has an index of its own, which OR would not use.
	return s.readSpans(ctx, selectSpans(isTrace+" AND run = ''")+" UNION ALL "+selectSpans("run = ?"), traceID, string(run))
}

const isTrace = "trace_id = toFixedString(unhex(?), 16)"

// selectSpans takes the first copy of each span, as a merge will.
func selectSpans(condition string) string {
	return "SELECT " + spanColumnNames + " FROM spans WHERE " + condition +
		" ORDER BY received LIMIT 1 BY trace_id, span_id, sender, run, effects LIMIT " + strconv.Itoa(MaxTraceSpans)
}

// onOneThread suits a read of a few granules, which takes less time than starting threads for it.
func onOneThread(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_threads": 1}))
}

func (s *Store) readSpans(ctx context.Context, query string, args ...any) ([]prov.Span, error) {
	rows, err := s.conn.Query(onOneThread(ctx), query, args...)
	if err != nil {
		return nil, fmt.Errorf("read spans: %w", err)
	}
	defer func() { _ = rows.Close() }() // Err reports the same
	var spans []prov.Span
	for rows.Next() {
		span, err := scanSpan(rows)
		if err != nil {
			return nil, fmt.Errorf("read spans: %w", err)
		}
		spans = append(spans, span)
	}
	if err := rows.Err(); err != nil {
		return nil, fmt.Errorf("read spans: %w", err)
	}
	slices.SortFunc(spans, byStart)
	return spans[:min(len(spans), MaxTraceSpans)], nil
}

// byStart puts the longer of two spans that start together first, as it may be the other's parent.
func byStart(a, b prov.Span) int {
	if order := cmp.Or(a.Start.Compare(b.Start), b.End.Compare(a.End)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.SpanID, b.SpanID), cmp.Compare(a.Sender, b.Sender), cmp.Compare(a.Effect, b.Effect))
}

// CountSpans counts the stored spans. A span that was sent again counts once.
func (s *Store) CountSpans(ctx context.Context) (uint64, error) {
	var n uint64
	if err := s.conn.QueryRow(ctx, "SELECT count() FROM spans FINAL").Scan(&n); err != nil {
		return 0, fmt.Errorf("count spans: %w", err)
	}
	return n, nil
}
