package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/lineage"
	"github.com/readback/readback/lineage/prov"
)

const (
	// affectedPage is how many records are in hand at once.
	affectedPage = 1000
	// rereadsAtOnce lets many requests share one commit.
	rereadsAtOnce = 64
	// rereadFor is how long one request goes on taking further pages, so that it is answered before a proxy gives up.
	rereadFor = 20 * time.Second
)

func (s *Service) affected(ctx context.Context, by readback.Token, name string) (*lineage.Affected, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return nil, err
	}
	at := s.Clock.Now().UTC()
	if err := s.Ledger.Sync(ctx); err != nil {
		return nil, err
	}
	a, err := lineage.NewReader(s.Store, s.Ledger).Affected(ctx, s.unveil(ctx, by, name))
	if err == nil {
		a.Impact.At = at
	}
	return a, err
}

// ListAffected counts the runs that rest on something, and lists a page of them.
var ListAffected = declare(operation[rpc.ImpactRequest, rpc.Impact]{
	name: "list-affected-runs", summary: "Count and list the runs that rest on something",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/lineage/runs",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in rpc.ImpactRequest) (impact rpc.Impact, err error) {
		if in, err = ingest.Impact(in); err != nil {
			return impact, err
		}
		a, err := s.affected(ctx, by, in.ID)
		if err != nil {
			return impact, err
		}
		impact = a.Impact
		page, left, err := a.Page(ctx, in.Before, in.Limit)
		if err != nil {
			return impact, err
		}
		if impact.Runs = listAffected(page); left > 0 {
			impact.Next = page[len(page)-1].Position
		}
		var families []string
		for _, d := range impact.Decisions {
			families = append(families, d.Family)
		}
		decisions, err := s.decisionsOf(ctx, families)
		for i, d := range impact.Decisions {
			impact.Decisions[i].Decision = decisions[prov.DecisionNode(d.Family, d.Registration)]
		}
		return impact, err
	},
})

// EachAffected visits all the runs of an impact, a page at a time, and at least once. The impact has the counts.
func (s *Service) EachAffected(ctx context.Context, by readback.Token, name string, visit func(rpc.Impact) error) error {
	request, err := ingest.Impact(rpc.ImpactRequest{ID: name})
	if err != nil {
		return err
	}
	a, err := s.affected(ctx, by, request.ID)
	if err != nil {
		return err
	}
	for impact := a.Impact; ; {
		page, left, err := a.Page(ctx, request.Before, affectedPage)
		if err != nil {
			return err
		}
		impact.Runs = listAffected(page)
		if err := visit(impact); err != nil || left == 0 {
			return err
		}
		request.Before = page[len(page)-1].Position
	}
}

func listAffected(page []lineage.AffectedRun) []rpc.AffectedRun {
	runs := make([]rpc.AffectedRun, len(page))
	for i, a := range page {
		r := views.Shareable(&a.Run)
		runs[i] = rpc.AffectedRun{
			ID: r.ID, Contract: r.Contract, Key: r.Key, Family: r.Family, Agent: r.Agent, OpenedAt: r.OpenedAt,
			Verdict: r.Verdict, Link: a.Link, Rereading: r.Rereading(), Sensitive: r.Sensitive, Erased: r.Erased,
		}
	}
	return runs
}

// RereadAffected has every run that rests on something, or may, read again. Each is a review of its own, under the rules of reviews.
var RereadAffected = declare(operation[JSON[rpc.RereadRequest], rpc.Rereads]{
	name: "reread-affected-runs", summary: "Have the runs that rest on something read again",
	who:   who{action: authority.Review},
	route: "POST /v1/lineage/rereads",
	do: func(ctx context.Context, s *Service, by token, in JSON[rpc.RereadRequest]) (out rpc.Rereads, err error) {
		request, err := ingest.Reread(in.Request)
		if err != nil {
			return out, err
		}
		a, err := s.affected(ctx, by, request.ID)
		if err != nil {
			return out, err
		}
		if request.Since.IsZero() {
			request.Since = a.Impact.At
		}
		out = rpc.Rereads{Skipped: map[string]int{}, Since: request.Since, Complete: a.Impact.Complete}
		for began := time.Now(); ; {
			page, left, err := a.Page(ctx, request.Before, affectedPage)
			if err == nil {
				err = s.rereadPage(ctx, by, page, request, &out)
			}
			if err != nil || left == 0 {
				return out, err
			}
			if request.Before = page[len(page)-1].Position; time.Since(began) > rereadFor {
				out.Left, out.Next = left, request.Before
				return out, nil
			}
		}
	},
})

func (s *Service) rereadPage(ctx context.Context, by readback.Token, page []lineage.AffectedRun, request rpc.RereadRequest, out *rpc.Rereads) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(rereadsAtOnce)
	for _, r := range page {
		group.Go(func() error {
			skipped, err := s.rereadOne(ctx, by, &r.Run, request)
			mu.Lock()
			defer mu.Unlock()
			if skipped != "" {
				out.Skipped[skipped]++
			} else if err == nil {
				out.Asked++
			}
			return err
		})
	}
	return group.Wait()
}

// rereadOne says why the run is not read again, in words that are the same for every such run.
func (s *Service) rereadOne(ctx context.Context, by readback.Token, r *readback.Run, request rpc.RereadRequest) (skipped string, _ error) {
	switch {
	case r.Verdict == nil:
		return "it has no verdict yet", nil
	case r.Erased:
		return "its content was erased", nil
	case r.Rereading():
		return "it is being read again already", nil
	case slices.ContainsFunc(r.Sources, func(e readback.Evidence) bool { return e.ReadAt.After(request.Since) }):
		return "it has been read since", nil
	}
	review := rpc.ReviewRequest{Action: readback.ReviewReread, Receipt: r.Receipts[len(r.Receipts)-1].Digest, Note: request.Note}
	// A full ledger makes room as the earlier runs are read.
	_, err := backoff.Retry(ctx, func() (readback.Run, error) {
		run, err := ReviewRun.Call(ctx, s, by, ReviewInput{ID: string(r.ID), JSON: Body(review)})
		if problem, ok := errors.AsType[*readback.Problem](err); err != nil && (!ok || !problem.Temporary()) {
			err = backoff.Permanent(err)
		}
		return run, err
	}, backoff.WithMaxElapsedTime(rereadFor))
	if problem, refused := errors.AsType[*readback.Problem](err); refused && !problem.Temporary() {
		return strings.ReplaceAll(problem.Detail, "run "+string(r.ID), "the run"), nil
	}
	return "", err
}
