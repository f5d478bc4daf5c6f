package store

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback/internal/record"
)

// leafStretch is the most of the log that one call of LeavesFrom looks through.
const leafStretch = 1 << 18

// LeavesFrom gives up to limit stored leaves of the kinds, in order from an index on.
// No other leaf of those kinds comes before next.
func (s *Store) LeavesFrom(ctx context.Context, from uint64, kinds []record.LeafKind, limit int) (leaves []record.Leaf, next uint64, err error) {
	// The end is fixed first. Leaves are stored in order, so none can turn up before it later.
	// The maximum of no rows is 0, so without the count an empty log would seem to hold leaf 0.
	err = s.conn.QueryRow(ctx, "SELECT if(count() = 0, 0, max(leaf) + 1) FROM log WHERE leaf >= ? AND leaf < ?", from, from+leafStretch).Scan(&next)
	if err != nil || next <= from {
		return nil, from, err
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	leaves, err = collect(ctx, s.conn, func(rows driver.Rows) (leaf record.Leaf, err error) {
		var kind, bundle string
		err = rows.Scan(&leaf.Index, &kind, &leaf.RunPosition, &bundle)
		leaf.Kind, leaf.Bundle = record.LeafKind(kind), []byte(bundle)
		return leaf, err
	}, `SELECT leaf, kind, run_position, bundle FROM log PREWHERE has(?, kind)
		WHERE leaf >= ? AND leaf < ? ORDER BY leaf LIMIT 1 BY leaf LIMIT ?`, names, from, next, limit)
	if err != nil {
		return nil, from, err
	}
	if len(leaves) == limit {
		next = leaves[limit-1].Index + 1
	}
	return leaves, next, nil
}
