package api

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

// Claimable gives a run only to a token that may claim it, so work need not begin if it could not be claimed.
func (s *Service) Claimable(ctx context.Context, by readback.Token, id string) (readback.Run, error) {
	if err := authority.RequireTool(by, readback.ToolSubmitClaim); err != nil {
		return readback.Run{}, err
	}
	r, err := s.record(ctx, by, id, 0)
	if err == nil && !authority.SpeaksFor(by, &r.Run) {
		err = readback.Problemf(http.StatusForbidden, "token %q may not claim run %s, which is agent %q's", by.Name, r.ID, r.Agent)
	}
	return view(by, r, err)
}

func (r router) claimableRoute() {
	route(r, "GET /v1/runs/{id}/claimable", "get-claimable-run", "Read a run, if this token may claim it", func(ctx context.Context, by token, in *RunPath) (*runReply, error) {
		return ok(r.Claimable(ctx, by, in.ID))
	})
}
