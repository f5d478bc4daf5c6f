package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/spanblock"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
)

const (
	// MaxTraceSpans is the most spans that one read gives. An account is never cut short.
	MaxTraceSpans = 100_000
	// maxTraceBytes bounds the text of one read.
	maxTraceBytes = 48 << 20
	// maxRecounted is the most rows among which a count looks for copies.
	maxRecounted = 2_000_000

	// spanColumnNames is the order of [scanSpan], which takes received after them.
	spanColumnNames = "trace_id, span_id, parent_id, sender, run, effects, name, service, start, nanos, error, attributes, resource"
	// spanIdentity is the same in the copies of a span, of which the first to arrive counts. It holds
	// the sender, the run and the effects, so that nobody replaces another's span or takes an effect back.
	spanIdentity = "trace_id, span_id, sender, run, effects"
)

// ErrLargeTrace comes with the spans that fit, when there are more than one read gives.
var ErrLargeTrace = readback.TooLargef("the trace has more than %d spans, or %d MiB of them; use a new trace", readback.Ours(MaxTraceSpans), readback.Ours(maxTraceBytes>>20))

// Spans are stored by their arrival, which span_index gives for each trace and run. So every search goes through these conditions.

// inTraces holds for the spans of the traces whose 16 bytes are in a set, given as SQL.
func inTraces(set string) string { return arrivedWith(set) + " AND trace_id IN " + set }

// namingRuns holds for the spans that name a run whose id is given, as text, by an expression and any clauses that follow it.
func namingRuns(id, from string) string {
	return arrivedWith("(SELECT MD5("+id+")"+from+")") + " AND run IN (SELECT " + id + from + ")"
}

func arrivedWith(handles string) string {
	return "received IN (SELECT received FROM span_index WHERE handle IN " + handles + ")"
}

// traceSet is for [inTraces], from an array of ids in hex.
func traceSet(array string) string {
	return "(SELECT toFixedString(unhex(arrayJoin(" + array + ")), 16))"
}

// Trace gives a trace's spans by their start. A span that was sent again appears once.
func (s *Store) Trace(ctx context.Context, traceID string) ([]prov.Span, error) {
	if _, err := canonicalTraceID(traceID); err != nil {
		return nil, err
	}
	return s.readSpans(ctx, inTraces(firstTrace), traceID)
}

// RunSpans gives, by their start, the spans of the run's trace that name no other run, and those of any trace that name this one.
func (s *Store) RunSpans(ctx context.Context, run readback.RunID, traceID string) ([]prov.Span, error) {
	if _, err := canonicalTraceID(traceID); err != nil {
		return nil, err
	}
	if run == "" {
		return nil, readback.Problemf(http.StatusBadRequest, "name the run whose spans to read")
	}
	return s.readSpans(ctx, arrivedWith("("+firstTrace+", MD5($2))")+" AND (run = $2 OR run = '' AND trace_id = "+firstTrace+")", traceID, string(run))
}

const firstTrace = "(toFixedString(unhex($1), 16))"

// onOneThread suits a read of a few granules, which takes less time than starting threads for it.
func onOneThread(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_threads": 1}))
}

// readSpans takes the rows as they are stored, a few at a time, and picks the first copies itself.
// To sort them, ClickHouse would hold a block of every part.
func (s *Store) readSpans(ctx context.Context, condition string, args ...any) (spans []prov.Span, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := s.conn.Query(onOneThread(ctx), "SELECT "+spanColumnNames+", received FROM spans WHERE "+condition+" SETTINGS max_block_size = 64", args...)
	if err != nil {
		return nil, fmt.Errorf("read spans: %w", err)
	}
	defer func() { _ = rows.Close() }() // Err reports the same
	defer func() { slices.SortFunc(spans, byStart) }()
	type kept struct {
		index, size int
		received    time.Time
	}
	copies, room := map[spanKey]kept{}, maxTraceBytes
	for rows.Next() {
		span, received, size, err := scanSpan(rows)
		if err != nil {
			return nil, fmt.Errorf("read spans: %w", err)
		}
		key := keyOf(&span)
		earlier, seen := copies[key]
		if seen && !received.Before(earlier.received) {
			continue
		}
		if room -= size - earlier.size; room < 0 || !seen && len(spans) == MaxTraceSpans {
			cancel() // or closing would read the rest
			return spans, ErrLargeTrace
		}
		if seen {
			spans[earlier.index] = span
		} else {
			earlier.index, spans = len(spans), append(spans, span)
		}
		copies[key] = kept{earlier.index, size, received}
	}
	if err := rows.Err(); err != nil {
		return nil, fmt.Errorf("read spans: %w", err)
	}
	return spans, nil
}

// A spanKey is the [spanIdentity] of a span that was read.
type spanKey struct {
	trace, span, sender, effect, otherEffects string
	run                                       readback.RunID
}

func keyOf(s *prov.Span) spanKey {
	key := spanKey{trace: s.TraceID, span: s.SpanID, sender: s.Sender, effect: s.Effect, run: s.Run}
	for _, effect := range s.OtherEffects {
		key.otherEffects += strconv.Quote(effect)
	}
	return key
}

// byStart puts the longer of two spans that start together first, as it may be the other's parent.
func byStart(a, b prov.Span) int {
	if order := cmp.Or(a.Start.Compare(b.Start), b.End.Compare(a.End)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.SpanID, b.SpanID), cmp.Compare(a.Sender, b.Sender), cmp.Compare(a.Effect, b.Effect))
}

func scanSpan(rows driver.Rows) (_ prov.Span, received time.Time, size int, _ error) {
	var (
		span                               prov.Span
		traceID, run, attributes, resource string
		spanID, parentID                   uint64
		effects                            []string
		nanos                              int64
	)
	err := rows.Scan(&traceID, &spanID, &parentID, &span.Sender, &run, &effects, &span.Name, &span.Service,
		&span.Start, &nanos, &span.Error, &attributes, &resource, &received)
	if err != nil {
		return span, received, size, err
	}
	size = len(attributes) + len(resource)
	for _, effect := range effects {
		size += len(effect)
	}
	span.TraceID, span.SpanID, span.Run = hex.EncodeToString([]byte(traceID)), formatSpanID(spanID), readback.RunID(run)
	span.End = span.Start.Add(time.Duration(nanos))
	if parentID != 0 {
		span.ParentID = formatSpanID(parentID)
	}
	if len(effects) > 0 {
		span.Effect = effects[0]
	}
	if len(effects) > 1 {
		span.OtherEffects = effects[1:]
	}
	if span.Attributes, err = decodeAttributes(attributes); err != nil {
		return span, received, size, err
	}
	span.Resource, err = decodeAttributes(resource)
	return span, received, size, err
}

func decodeAttributes(text string) (attributes map[string]string, err error) {
	if text != "" {
		err = wire.Unmarshal([]byte(text), &attributes)
	}
	return attributes, err
}

// CountSpans counts the stored spans. Among up to maxRecounted, one that was sent again counts once.
func (s *Store) CountSpans(ctx context.Context) (n uint64, err error) {
	if err = s.conn.QueryRow(ctx, "SELECT count() FROM spans").Scan(&n); err == nil && n <= maxRecounted {
		err = s.conn.QueryRow(ctx, "SELECT uniqExact(cityHash64("+spanIdentity+")) FROM spans").Scan(&n)
	}
	if err != nil {
		return 0, fmt.Errorf("count spans: %w", err)
	}
	return n, nil
}

func canonicalTraceID(text string) (string, error) {
	id, err := spanblock.ParseTraceID(text)
	return hex.EncodeToString(id), err
}

func formatSpanID(id uint64) string { return fmt.Sprintf("%016x", id) }
