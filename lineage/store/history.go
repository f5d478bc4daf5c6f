package store

import (
	"cmp"
	"context"
	"math"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
)

// RegistrationLeaves gives a registration's leaves of one kind, newest first. A before of 0 starts at the newest.
func (s *Store) RegistrationLeaves(ctx context.Context, r readback.Registration, kind record.LeafKind, before uint64, limit int) ([][]byte, error) {
	return collect(ctx, s.conn, func(rows driver.Rows) ([]byte, error) {
		var bundle string
		err := rows.Scan(&bundle)
		return []byte(bundle), err
	}, `SELECT bundle FROM log PREWHERE registration = ? AND kind = ?
		WHERE leaf >= ? AND leaf < ? ORDER BY leaf DESC LIMIT 1 BY leaf LIMIT ?`,
		record.RegistrationKey(r.Family, r.Number), string(kind), r.Leaf, cmp.Or(before, math.MaxInt64), limit)
}

// BadRuns gives a registration's counted runs that were not clean, newest first. A before of 0 starts at the newest.
func (s *Store) BadRuns(ctx context.Context, r readback.Registration, before uint64, limit int) ([]rpc.BadRun, error) {
	// A run only ever worsens, so FINAL is not needed. A REFUTED repeat has the ordinal of its task, and stands in for that run.
	return collect(ctx, s.conn, func(rows driver.Rows) (run rpc.BadRun, err error) {
		var id, verdict string
		if err = rows.Scan(&id, &run.Ordinal, &verdict, &run.OpenedAt); err != nil {
			return run, err
		}
		run.Run = readback.RunID(id)
		err = run.CountsAs.UnmarshalText([]byte(verdict))
		return run, err
	}, `SELECT toString(id), ordinal, counts_as, opened_at FROM runs
		WHERE position > ? AND family = ? AND registration = ? AND counts_as IN ('REFUTED', 'UNKNOWN') AND ordinal < ?
		ORDER BY ordinal DESC, counts_as = 'REFUTED' DESC, position LIMIT 1 BY ordinal LIMIT ?`, r.After, r.Family, r.Number, cmp.Or(before, math.MaxInt64), limit)
}
