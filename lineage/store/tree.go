package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/mod/sumdb/tlog"
)

// TreeHashes reads the log's Merkle tree. A subtree's hash is in the row of the leaf that completed it.
func (s *Store) TreeHashes(ctx context.Context) tlog.HashReaderFunc {
	return s.TreeHashesWith(ctx, func(context.Context, []uint64) (map[uint64][]byte, error) { return nil, nil })
}

// TreeHashesWith reads only the rows of the leaves whose hashes unstored does not give.
func (s *Store) TreeHashesWith(ctx context.Context, unstored func(context.Context, []uint64) (map[uint64][]byte, error)) tlog.HashReaderFunc {
	return func(indexes []int64) ([]tlog.Hash, error) {
		if len(indexes) == 0 {
			return nil, nil
		}
		leaves, levels := make([]uint64, len(indexes)), make([]int, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			leaves[i], levels[i] = uint64((n+1)<<level-1), level
		}
		recent, err := unstored(ctx, leaves)
		if err != nil {
			return nil, err
		}
		stored := map[uint64][]byte{}
		maps.Copy(stored, recent)
		if rest := slices.DeleteFunc(slices.Clone(leaves), func(leaf uint64) bool { return recent[leaf] != nil }); len(rest) > 0 {
			err = each(onOneThread(ctx), s.conn, func(rows driver.Rows) error {
				var leaf uint64
				var hashes string
				err := rows.Scan(&leaf, &hashes)
				stored[leaf] = []byte(hashes)
				return err
			}, "SELECT leaf, hashes FROM log WHERE leaf IN (?)", rest)
		}
		if err != nil {
			return nil, err
		}
		hashes := make([]tlog.Hash, len(indexes))
		for i, leaf := range leaves {
			if len(stored[leaf]) < (levels[i]+1)*tlog.HashSize {
				return nil, fmt.Errorf("the store lacks the hashes of leaf %d", leaf)
			}
			copy(hashes[i][:], stored[leaf][levels[i]*tlog.HashSize:])
		}
		return hashes, nil
	}
}

// Bundles gives the stored leaves in a range, in order. It leaves a gap for an audit to find.
func (s *Store) Bundles(ctx context.Context, from, to uint64) ([]json.RawMessage, error) {
	return collect(ctx, s.conn, func(rows driver.Rows) (json.RawMessage, error) {
		bundle, err := column[string](rows)
		return json.RawMessage(bundle), err
	}, "SELECT bundle FROM log WHERE leaf >= ? AND leaf < ? ORDER BY leaf LIMIT 1 BY leaf", from, to)
}
