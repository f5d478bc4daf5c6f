package lineage

import (
	"context"

	"github.com/readback/readback/internal/record"
)

// RunAt gives the newest stored revision of the run at a position, or nil if none is stored.
func (s *Store) RunAt(ctx context.Context, position uint64) (*record.Record, error) {
	records, err := s.records(ctx, []uint64{position})
	if len(records) == 0 {
		return nil, err
	}
	return records[0], err
}
