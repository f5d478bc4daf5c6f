package service

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
)

const (
	courseSamples = 120
	// courseLeaves is small, as each leaf's signature is checked.
	courseLeaves = 100
)

// Course is how a registration's bounds moved, and what moved them. Its lists have the oldest first.
type Course struct {
	promotion.Course
	// Slips go with Places.
	Slips     []Slip
	Decisions []receipts.Decision
	// MoreDecisions is set when older ones may have been left out.
	MoreDecisions bool
}

// Slip is a bad run, or missed slots, which have no Run.
type Slip struct {
	rpc.BadRun
	Missed int
}

// Course retraces a standing, which must have a registration, from that registration's history.
func (s *Service) Course(ctx context.Context, by readback.Token, now readback.Standing) (c Course, err error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return c, err
	}
	if err := s.Ledger.Sync(ctx); err != nil {
		return c, err
	}
	var group errgroup.Group
	group.Go(func() (err error) {
		c.Slips, err = s.slips(ctx, now)
		return err
	})
	group.Go(func() error {
		bundles, err := s.Store.RegistrationLeaves(ctx, *now.Registration, record.LeafDecision, 0, courseLeaves)
		c.MoreDecisions = len(bundles) == courseLeaves
		for _, bundle := range slices.Backward(bundles) {
			d, err := s.openDecision(ctx, bundle)
			if err != nil {
				return err
			}
			c.Decisions = append(c.Decisions, *d)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return Course{}, err
	}
	slips := make([]promotion.Slip, len(c.Slips))
	for i, slip := range c.Slips {
		slips[i] = promotion.Slip{Ordinal: int(slip.Ordinal), Missed: slip.Missed}
		if slip.CountsAs == readback.Refuted {
			slips[i].Class = promotion.Failed
		}
	}
	c.Course = promotion.TermsOf(now.Registration).Course(now, slips, courseSamples)
	return c, nil
}

// slips gives the newest, as far back as both the bad runs and the missed slots are known.
func (s *Service) slips(ctx context.Context, now readback.Standing) (slips []Slip, err error) {
	runs, err := s.Store.BadRuns(ctx, *now.Registration, 0, badRunsPage)
	if err != nil {
		return nil, err
	}
	var from uint64
	if len(runs) == badRunsPage {
		from = runs[badRunsPage-1].Ordinal
	}
	for _, run := range runs {
		slips = append(slips, Slip{BadRun: run})
	}
	if now.Missed > 0 {
		bundles, err := s.Store.RegistrationLeaves(ctx, *now.Registration, record.LeafMissed, 0, courseLeaves)
		if err != nil {
			return nil, err
		}
		for _, bundle := range bundles {
			key, err := s.signerOf(ctx, bundle)
			if err != nil {
				return nil, err
			}
			m, err := receipts.VerifyMissed(bundle, key)
			if err != nil {
				return nil, err
			}
			slips = append(slips, Slip{rpc.BadRun{Ordinal: uint64(m.Counting.Ordinal), OpenedAt: m.First}, m.Count})
		}
		if len(bundles) == courseLeaves {
			from = max(from, slips[len(slips)-1].Ordinal)
		}
	}
	slices.SortFunc(slips, func(a, b Slip) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	return slices.DeleteFunc(slips, func(slip Slip) bool { return slip.Ordinal < from }), nil
}
