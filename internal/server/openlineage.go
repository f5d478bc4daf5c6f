package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/openlineage"
)

func (s *Server) checkOpenLineage() error {
	if s.config.OpenLineage == "" {
		if s.config.OpenLineageKey != "" {
			return errors.New("--openlineage-key needs --openlineage, the URL to send events to")
		}
		return nil
	}
	// The service does not exist yet, so its method cannot be taken here.
	events := func(ctx context.Context, leaf record.Leaf) ([]openlineage.Event, error) {
		return s.Service.LeafEvents(ctx, leaf)
	}
	destinations, err := delivery.OpenLineage(s.config.OpenLineage, s.config.OpenLineageKey, events)
	if err != nil {
		return fmt.Errorf("--openlineage: %w", err)
	}
	s.destinations = append(s.destinations, destinations...)
	return nil
}
