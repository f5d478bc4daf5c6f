package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// Effect asks leave for an effect, or reports its outcome.
func (s *Service) Effect(ctx context.Context, by readback.Token, q readback.EffectRequest) (readback.EffectAnswer, error) {
	tool := readback.ToolAskEffect
	if q.Outcome != "" {
		tool = readback.ToolReportEffect
	}
	if err := authority.RequireTool(by, tool); err != nil {
		return readback.EffectAnswer{}, err
	}
	if own, ok := readback.CapabilityRun(by.Name); ok {
		q.Run = cmp.Or(q.Run, own)
	}
	q, err := ingest.Effect(q)
	if err != nil {
		return readback.EffectAnswer{}, err
	}
	return s.Ledger.Effect(ctx, by, q)
}

func (r router) effectRoutes() {
	r.claimableRoute()
	route(r, "POST /v1/runs/{id}/effects", "effect", "Ask leave for an effect, or report its outcome", func(ctx context.Context, by token, in *struct {
		RunPath
		JSON[readback.EffectRequest]
	},
	) (*reply[readback.EffectAnswer], error) {
		q, err := in.decode()
		if err != nil {
			return nil, err
		}
		if q.Run != "" && string(q.Run) != in.ID {
			return nil, readback.Problemf(http.StatusUnprocessableEntity, "the path and the body name different runs")
		}
		q.Run = readback.RunID(in.ID)
		return ok(r.Effect(ctx, by, q))
	})
}

// confine keeps a capability from the routes that are not about one run, even those open to every role.
func confine(by readback.Token, path string) error {
	if by.Role != readback.RoleCapability || strings.HasPrefix(path, "/v1/runs/{id}") || path == "/v1/claims" || path == "/v1/public-key" {
		return nil
	}
	return readback.Problemf(http.StatusForbidden, "a capability is good only for its own run's spans, effects, claim and verdict")
}
