package store

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	// spanIndexer is the view that fills span_index.
	spanIndexer = "span_indexer"
	// movedKind is the kind of the entries whose keys are the trace ids up to which spans_v1 has been moved.
	movedKind = "spans_moved"
	lastTrace = "ffffffffffffffffffffffffffffffff"
)

// moveStep is about how many spans are moved between two notes of progress.
var moveStep = 200_000

// moveSpans empties the table of schema version 5 and before into today's. It only adds rows until all are there,
// so it may be killed at any point: the spans of one step are then stored twice, and reads pass over copies.
func (s *Store) moveSpans(ctx context.Context) error {
	var rows uint64
	if err := s.conn.QueryRow(ctx, "SELECT count() FROM spans_v1").Scan(&rows); err != nil || rows == 0 {
		return err
	}
	if rows > uint64(moveStep) {
		slog.InfoContext(ctx, "moving the stored spans to their new table; if this is stopped, the next start goes on", "spans", rows)
	}
	for moved := ""; moved != lastTrace; {
		var err error
		if moved, err = s.moveSomeSpans(ctx); err != nil {
			return fmt.Errorf("moving the spans to their new table: %w", err)
		}
	}
	return s.conn.Exec(ctx, "TRUNCATE TABLE spans_v1 SETTINGS max_table_size_to_drop = 0")
}

func (s *Store) moveSomeSpans(ctx context.Context) (through string, _ error) {
	var after string
	if err := s.conn.QueryRow(ctx, "SELECT max(key) FROM entries WHERE kind = ?", movedKind).Scan(&after); err != nil || after == lastTrace {
		return after, err
	}
	left := "1"
	if after != "" {
		left = "trace_id > toFixedString(unhex('" + after + "'), 16)"
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		"max_threads": 1, "max_block_size": 8192, "min_insert_block_size_bytes": spanPartBytes, "max_partitions_per_insert_block": 0, "max_execution_time": 0,
	}))
	ends, err := collect(ctx, s.conn, column[string], "SELECT lower(hex(trace_id)) FROM spans_v1 WHERE "+left+" ORDER BY trace_id LIMIT 1 OFFSET ?", moveStep)
	if err != nil {
		return "", err
	}
	through = append(ends, lastTrace)[0]
	const columns = spanColumnNames + ", received"
	if err := s.conn.Exec(ctx, "INSERT INTO spans ("+columns+") SELECT "+columns+" FROM spans_v1 WHERE "+left+" AND trace_id <= toFixedString(unhex(?), 16)", through); err != nil {
		return "", err
	}
	return through, s.conn.Exec(ctx, "INSERT INTO entries (kind, key) SELECT ?, ?", movedKind, through)
}
