package api

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// Erase removes a finished run's content, and gives what is left. It takes no grant, as it shows nothing.
func (s *Service) Erase(ctx context.Context, by readback.Token, id string) (readback.Run, error) {
	if err := authority.Require(by, authority.Erase); err != nil {
		return readback.Run{}, err
	}
	run, err := ingest.RunID(id)
	if err != nil {
		return readback.Run{}, err
	}
	r, err := s.Ledger.Erase(ctx, by, run)
	return view(by, r, err)
}

func (r router) erasureRoutes() {
	route(r, "DELETE /v1/runs/{id}/content", "erase-run", "Erase a finished run's content", func(ctx context.Context, by token, in *RunPath) (*runReply, error) {
		return ok(r.Erase(ctx, by, in.ID))
	})
}
