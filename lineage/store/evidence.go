package store

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
)

// PutPart keeps one part of a large piece of evidence.
func (s *Store) PutPart(ctx context.Context, part blob.Part) error {
	return insert(ctx, s.conn, evidenceTable, []blob.Part{part}, func(b driver.Batch, p blob.Part) error {
		return b.Append(record.HandleOf(p.Run), p.Digest, p.Index, p.Data)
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
