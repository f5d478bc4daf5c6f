package store

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
)

const (
	// caseListLength keeps a query's text under ClickHouse's default max_query_size.
	caseListLength = 1000
	// verifiedPage is how many records are held at once.
	verifiedPage = 200
)

// Cases gives those of the negatives' cases that are stored, and whether each was accepted.
func (s *Store) Cases(ctx context.Context, keys []string) (map[string]bool, error) {
	accepted := map[string]bool{}
	for chunk := range slices.Chunk(keys, caseListLength) {
		entries, err := collect(ctx, s.conn, scanEntry, "SELECT kind, key, body FROM entries FINAL WHERE kind = ? AND key IN (?)", record.CaseKind, chunk)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			accepted[e.Key] = string(e.Body) == "true"
		}
	}
	return accepted, nil
}

// EachVerified visits, oldest first and a page at a time, the newest runs of a contract's version that stand VERIFIED.
func (s *Store) EachVerified(ctx context.Context, digest string, limit int, visit func([]*record.Record) error) error {
	positions, err := collect(ctx, s.conn, column[uint64],
		"SELECT position FROM runs FINAL WHERE contract_digest = ? AND verdict = ? ORDER BY position DESC LIMIT ?", digest, readback.Verified.String(), limit)
	if err != nil {
		return err
	}
	slices.Reverse(positions)
	for page := range slices.Chunk(positions, verifiedPage) {
		records, err := s.Records(ctx, page)
		if err != nil {
			return err
		}
		slices.Reverse(records)
		if err := visit(records); err != nil {
			return err
		}
	}
	return nil
}
