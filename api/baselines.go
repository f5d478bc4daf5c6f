package api

import (
	"context"
	"errors"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/service/authority"
)

// baselines gives, by source, the values that a run was compared with, leaving out those that are gone.
func (s *Service) baselines(ctx context.Context, by readback.Token, change *readback.Change) (map[string][]byte, error) {
	values := map[string][]byte{}
	if change == nil {
		return values, nil
	}
	for _, c := range change.Sources {
		if c.Baseline == nil || c.Baseline.Compared == "" {
			continue
		}
		r, err := s.Ledger.Record(ctx, by, c.Baseline.Run, 0)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(r.Sources, func(e readback.Evidence) bool { return e.Name == c.Name })
		if i < 0 || authority.RequireContent(by, &r.Run) != nil {
			continue
		}
		e, err := blob.Fetch(ctx, s.Store, r.ID, r.Salt, r.Sources[i])
		if err != nil && !errors.Is(err, blob.ErrDamaged) {
			return nil, err
		}
		values[c.Name] = e.Value
	}
	return values, nil
}
