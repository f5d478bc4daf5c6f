package lineage

import (
	"context"
	"fmt"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/ledger"
)

// Unerased gives the first finished runs after a position that opened before a time and still have their content.
func (s *Store) Unerased(ctx context.Context, openedBefore time.Time, after uint64, limit int) ([]*ledger.Record, error) {
	positions, err := collect(ctx, s.conn, column[uint64], `SELECT position FROM runs FINAL
		WHERE position > ? AND erasure = 0 AND state = ? AND toUnixTimestamp64Micro(opened_at) < ? ORDER BY position LIMIT ?`,
		after, string(readback.StateFinished), openedBefore.UnixMicro(), limit)
	if err != nil {
		return nil, err
	}
	return s.records(ctx, positions)
}

// Scrub deletes all that is stored of the content of the runs whose erasures are numbered after one number and
// through another. It rewrites the parts: a lightweight DELETE would only hide the rows.
func (s *Store) Scrub(ctx context.Context, after, through uint64) error {
	erased := func(expression string) string {
		return fmt.Sprintf("(SELECT %s FROM runs WHERE erasure > %d AND erasure <= %d)", expression, after, through)
	}
	const id, trace = "toString(id)", "JSONExtractString(record, 'run', 'trace_id')"
	nodes := fmt.Sprintf("arrayJoin([concat('%s', %s), concat('%s', %s)])", readback.KindRun.Node(""), id, readback.KindTrace.Node(""), trace)
	for _, rows := range []struct{ table, condition string }{
		{"runs", "erasure = 0 AND position IN " + erased("position")},
		{"evidence", "run IN " + erased("id")},
		{"edges", "within IN " + erased("concat('run:', toString(id))") + " OR within IN " + erased("concat('trace:', JSONExtractString(record, 'run', 'trace_id'))")},
		{"spans", "run IN " + erased(id) + " OR run = '' AND trace_id IN " + erased("toFixedString(unhex("+trace+"), 16)")},
		{"edges", "within IN " + erased(nodes)},
	} {
		if err := s.conn.Exec(ctx, "ALTER TABLE "+rows.table+" DELETE WHERE "+rows.condition+" SETTINGS mutations_sync = 2"); err != nil {
			return fmt.Errorf("deleting erased content from %s: %w", rows.table, err)
		}
	}
	return nil
}
