package store

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/parallel"
	"github.com/readback/readback/internal/record"
)

// inListLength keeps a query's text under ClickHouse's default max_query_size.
const inListLength = 4000

// Find gives the runs that are known by any of the handles.
func (s *Store) Find(ctx context.Context, handles []record.Handle) ([]*record.Record, error) {
	positions, err := s.Positions(ctx, handles)
	if err != nil {
		return nil, err
	}
	return s.Records(ctx, positions)
}

// Positions gives the positions of the runs that are known by any of the handles.
func (s *Store) Positions(ctx context.Context, handles []record.Handle) (positions []uint64, _ error) {
	for chunk := range slices.Chunk(handles, inListLength) {
		ids := make([]string, len(chunk))
		for i, h := range chunk {
			ids[i] = h.String()
		}
		found, err := collect(onOneThread(ctx), s.conn, column[uint64], "SELECT position FROM run_handles WHERE handle IN (?)", ids)
		if err != nil {
			return nil, err
		}
		positions = append(positions, found...)
	}
	return positions, nil
}

// Unfinished gives the runs that wait for a receipt.
func (s *Store) Unfinished(ctx context.Context) ([]*record.Record, error) {
	positions, err := collect(ctx, s.conn, column[uint64], "SELECT position FROM runs FINAL WHERE state != ? OR rereading", string(readback.StateFinished))
	if err != nil {
		return nil, err
	}
	return s.Records(ctx, positions)
}

// Records gives the newest revision at each position, newest run first.
func (s *Store) Records(ctx context.Context, positions []uint64) (all []*record.Record, _ error) {
	slices.Sort(positions)
	slices.Reverse(positions)
	for chunk := range slices.Chunk(slices.Compact(positions), inListLength) {
		texts, err := collect(onOneThread(ctx), s.conn, column[[]byte],
			"SELECT record FROM runs WHERE position IN (?) ORDER BY position DESC, revision DESC LIMIT 1 BY position", chunk)
		if err != nil {
			return nil, err
		}
		records, err := parallel.Map(texts, record.Decode)
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// Leaf gives the signed bytes at an index of the log.
func (s *Store) Leaf(ctx context.Context, index uint64) ([]byte, error) {
	var bundle string
	err := s.conn.QueryRow(ctx, "SELECT bundle FROM log WHERE leaf = ? LIMIT 1", index).Scan(&bundle)
	return []byte(bundle), err
}

// Stats counts the rows themselves, not what the ledger believes of them.
func (s *Store) Stats(ctx context.Context) (stats rpc.Stats, err error) {
	if err := s.conn.QueryRow(ctx, "SELECT count() FROM runs FINAL").Scan(&stats.Runs); err != nil {
		return stats, err
	}
	if err := s.conn.QueryRow(ctx, "SELECT count() FROM log FINAL WHERE kind = ?", string(record.LeafReceipt)).Scan(&stats.Receipts); err != nil {
		return stats, err
	}
	stats.Spans, err = s.CountSpans(ctx)
	return stats, err
}

// RunAt gives the newest stored revision of the run at a position, or nil if none is stored.
func (s *Store) RunAt(ctx context.Context, position uint64) (*record.Record, error) {
	records, err := s.Records(ctx, []uint64{position})
	if len(records) == 0 {
		return nil, err
	}
	return records[0], err
}
