package store

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback/internal/record"
)

// EachHandle visits the handles of the stored runs after a position.
func (s *Store) EachHandle(ctx context.Context, after uint64, visit func(position uint64, h record.Handle)) error {
	var position uint64
	var h record.Handle
	return each(ctx, s.conn, func(rows driver.Rows) error {
		err := rows.Scan(&position, &h)
		visit(position, h)
		return err
	}, "SELECT position, handle FROM run_handles WHERE position > ? SETTINGS max_threads = 1", after)
}

// SaveHandleFilter keeps a filter that has the handles of the runs from one position through another.
func (s *Store) SaveHandleFilter(ctx context.Context, first, through uint64, filter []byte) error {
	return insert(ctx, s.conn, filtersTable, [][]byte{filter}, func(b driver.Batch, filter []byte) error { return b.Append(first, through, filter) })
}

// HandleFilter gives the filter from a position that reaches furthest, or nothing.
func (s *Store) HandleFilter(ctx context.Context, first uint64) (through uint64, filter []byte, err error) {
	err = each(onOneThread(ctx), s.conn, func(rows driver.Rows) error { return rows.Scan(&through, &filter) },
		"SELECT through, filter FROM handle_filters WHERE first = ? ORDER BY through DESC LIMIT 1", first)
	return through, filter, err
}
