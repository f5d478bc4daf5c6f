package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
)

// PutPart keeps one part of a large piece of evidence.
func (s *Store) PutPart(ctx context.Context, part blob.Part) error {
	return insert(ctx, s.conn, evidenceTable, []blob.Part{part}, func(b driver.Batch, p blob.Part) error {
		return b.Append(record.HandleOf(p.Run), p.Digest, p.Index, p.Data, time.Now())
	})
}

// GetPart gives one part of a large piece of evidence, or nothing past its end.
func (s *Store) GetPart(ctx context.Context, run readback.RunID, digest string, index uint16) ([]byte, error) {
	parts, err := collect(ctx, s.conn, column[string],
		"SELECT data FROM evidence WHERE run = ? AND digest = ? AND part = ? LIMIT 1", string(run), digest, index)
	if err != nil || len(parts) == 0 {
		return nil, err
	}
	return []byte(parts[0]), nil
}

// StoredEvidence lists what was stored from one time until before another, for the first so many runs whose ids follow one.
func (s *Store) StoredEvidence(ctx context.Context, since, before time.Time, after readback.RunID, runs int) ([]blob.Stored, error) {
	written := fmt.Sprintf("written >= toDateTime(%d) AND written < toDateTime(%d)", max(since.Unix(), 0), before.Unix())
	return collect(ctx, s.conn, func(rows driver.Rows) (stored blob.Stored, err error) {
		var run record.Handle
		err = rows.Scan(&run, &stored.Digest, &stored.Written)
		stored.Run = readback.RunID(run.String())
		return stored, err
	}, "SELECT run, digest, min(written) FROM evidence WHERE "+written+" AND run IN (SELECT DISTINCT run FROM evidence WHERE "+written+
		" AND run > toUUID(?) ORDER BY run LIMIT ?) GROUP BY run, digest ORDER BY run", record.HandleOf(after).String(), runs)
}

// deletedAtOnce keeps a deletion's text under ClickHouse's default max_query_size.
const deletedAtOnce = 1500

// DeleteEvidence takes pieces off the disk, as far as they were stored before a time.
func (s *Store) DeleteEvidence(ctx context.Context, pieces []blob.Stored, before time.Time) error {
	for chunk := range slices.Chunk(pieces, deletedAtOnce) {
		keys := make([]clickhouse.GroupSet, len(chunk))
		for i, stored := range chunk {
			keys[i].Value = []any{string(stored.Run), stored.Digest}
		}
		err := s.conn.Exec(ctx, "ALTER TABLE evidence DELETE WHERE (run, digest) IN (?) AND written < toDateTime(?) SETTINGS mutations_sync = 1", keys, before.Unix())
		if err != nil {
			return fmt.Errorf("deleting evidence: %w", err)
		}
	}
	return nil
}
