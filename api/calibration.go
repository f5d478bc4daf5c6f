package api

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/service/authority"
)

const maxCalibrationRuns = 10_000

// Calibrate replays a contract's newest VERIFIED runs with their outcomes made false, and counts the cases.
func (s *Service) Calibrate(ctx context.Context, by readback.Token, ref string, runs int) (report rpc.Calibration, err error) {
	if err := authority.Require(by, authority.Calibrate); err != nil {
		return report, err
	}
	if runs < 1 || runs > maxCalibrationRuns {
		return report, readback.Problemf(http.StatusUnprocessableEntity, "runs must be from 1 to %d, not %d", maxCalibrationRuns, runs)
	}
	canonical, err := s.Ledger.Contract(ctx, ref)
	if err != nil {
		return report, err
	}
	c, err := contract.Load(canonical)
	if err != nil {
		return report, readback.Problemf(http.StatusConflict, "this version of Readback cannot load the contract: %v", err)
	}
	if c.Sensitive {
		if err := authority.RequireGrant(by, c.Name); err != nil {
			return report, err
		}
	}
	return s.Ledger.Calibrate(ctx, c, runs)
}

func (r router) calibrationRoutes() {
	route(r, "POST /v1/contracts/{name}/calibrate", "calibrate", "Replay VERIFIED runs with the outcome made false", func(ctx context.Context, by token, in *struct {
		NamePath
		Runs int `query:"runs" default:"1000" doc:"How many of the newest VERIFIED runs to replay"`
	},
	) (*reply[rpc.Calibration], error) {
		return ok(r.Calibrate(ctx, by, in.Name, in.Runs))
	})
}
