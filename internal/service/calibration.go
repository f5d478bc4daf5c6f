package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/verifiers/rungs"
)

const maxCalibrationRuns = 10_000

// CalibrateInput names a contract, by its name or a digest.
type CalibrateInput struct {
	Name string `path:"name"`
	Runs int    `query:"runs" default:"1000" doc:"How many of the newest VERIFIED runs to replay"`
}

// Calibrate replays a contract's newest VERIFIED runs with their outcomes made false, and counts the cases.
var Calibrate = declare(operation[CalibrateInput, rpc.Calibration]{
	name: "calibrate", summary: "Replay VERIFIED runs with the outcome made false",
	who:   who{action: authority.Calibrate},
	route: "POST /v1/contracts/{name}/calibrate",
	do: func(ctx context.Context, s *Service, by token, in CalibrateInput) (report rpc.Calibration, err error) {
		if in.Runs < 1 || in.Runs > maxCalibrationRuns {
			return report, readback.Invalidf("runs must be from 1 to %d, not %d", maxCalibrationRuns, in.Runs)
		}
		canonical, err := s.Ledger.Contract(ctx, in.Name)
		if err != nil {
			return report, err
		}
		c, err := rungs.Format.Load(canonical)
		if err != nil {
			return report, readback.Conflictf("this version of Readback cannot load the contract: %v", err)
		}
		if c.Sensitive {
			if err := authority.RequireGrant(by, c.Name); err != nil {
				return report, err
			}
		}
		return s.Ledger.Calibrate(ctx, c, in.Runs)
	},
})
