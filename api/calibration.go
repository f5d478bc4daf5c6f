package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/authority"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/blob"
	"github.com/readback/readback/ledger"
	"github.com/readback/readback/negatives"
)

const (
	// DefaultCalibrationRuns is how many runs a calibration replays unless it is told.
	DefaultCalibrationRuns = 1000
	maxCalibrationRuns     = 10_000
)

// Calibrate replays a contract's newest VERIFIED runs with their outcomes made false, and counts the cases.
func (s *Service) Calibrate(ctx context.Context, by readback.Token, ref string, runs int) (report readback.Calibration, err error) {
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
	if err := s.Ledger.Sync(ctx); err != nil {
		return report, err
	}
	calibrator := negatives.NewCalibrator(c)
	var cases []negatives.Case
	err = s.Store.EachVerified(ctx, c.Digest, runs, func(records []*ledger.Record) error {
		for _, r := range records {
			if r.Sealed != nil {
				if r, err = s.Ledger.Record(ctx, by, r.ID, 0); err != nil {
					return err
				}
			}
			if r.Erased {
				calibrator.Report.Erased++
				continue
			}
			recording, err := s.recording(ctx, c, r)
			if err != nil {
				return err
			}
			if recording != nil {
				cases = append(cases, calibrator.Replay(recording)...)
			}
		}
		return nil
	})
	if err != nil {
		return report, err
	}
	added, total, err := s.Ledger.CountCases(ctx, c.Digest, contract.Semantics, cases)
	report = calibrator.Report
	report.Added, report.Negatives, report.Accepted = added, total.Negatives, total.Accepted
	return report, err
}

// recording is nil for a run that cannot serve as an example of work that was done.
func (s *Service) recording(ctx context.Context, c *contract.Contract, r *ledger.Record) (_ *negatives.Recording, err error) {
	if r.Negative || r.Verdict == nil || *r.Verdict != readback.Verified {
		return nil, ctx.Err()
	}
	recording := &negatives.Recording{Run: r.Run, Task: r.TaskUnder(c)}
	if recording.Start = r.Start; r.Start == nil {
		recording.Start = r.Before
	}
	for _, evidence := range []*[]readback.Evidence{&recording.Sources, &recording.Before, &recording.Start} {
		if *evidence, err = r.WithValues(ctx, s.Store, *evidence); err != nil {
			break
		}
	}
	if errors.Is(err, blob.ErrDamaged) {
		return nil, readback.Problemf(http.StatusGone, "the stored evidence of run %s: %v; replay only newer runs, with --runs", r.ID, err)
	}
	if err == nil && c.IsMonitor() {
		return recording, ctx.Err()
	}
	facts := recording.Facts()
	// If the run's own evidence does not pass, as when a reviewer overruled the checks, catching a change to it shows nothing.
	if err != nil || c.Judge(facts, recording.Sources).Verdict != readback.Verified {
		return nil, err
	}
	facts.Claim = nil
	recording.AlreadyTrue = r.Counting.StartUnknown || r.Counting.Excluded == readback.ExcludedRepeat ||
		c.Start(c.Judge(facts, recording.Start)) == contract.StartDone
	return recording, ctx.Err()
}

func (r router) calibrationRoutes() {
	route(r, "POST /v1/contracts/{name}/calibrate", "calibrate", "Replay VERIFIED runs with the outcome made false", func(ctx context.Context, by token, in *struct {
		NamePath
		Runs int `query:"runs" default:"1000" doc:"How many of the newest VERIFIED runs to replay"`
	},
	) (*reply[readback.Calibration], error) {
		return ok(r.Calibrate(ctx, by, in.Name, in.Runs))
	})
}
