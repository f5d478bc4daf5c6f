package api

import (
	"context"
	"net/http"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/authority"
	"github.com/readback/readback/ingest"
)

// Review keeps a review, and waits up to wait for the receipt of a re-read.
func (s *Service) Review(ctx context.Context, by readback.Token, id string, review readback.ReviewRequest, wait time.Duration) (readback.Run, error) {
	if err := authority.RequireTool(by, readback.ToolReviewRun); err != nil {
		return readback.Run{}, err
	}
	run, err := ingest.RunID(id)
	if err != nil {
		return readback.Run{}, err
	}
	if review, err = ingest.Review(review); err != nil {
		return readback.Run{}, err
	}
	r, err := s.Ledger.Review(ctx, by, run, review)
	if err == nil && r.Rereading() && wait > 0 {
		// The review is kept, so a failure to wait is only a reading that has not ended yet.
		if read, err := s.await(ctx, by, run, wait); err == nil {
			r = read
		}
	}
	return view(by, r, err)
}

// ReviewQueue gives the runs that wait for a reviewer.
func (s *Service) ReviewQueue(ctx context.Context, by readback.Token, filter readback.QueueFilter) (queue readback.ReviewQueue, err error) {
	if filter, err = s.beginQueue(ctx, by, filter); err != nil {
		return queue, err
	}
	piles, err := s.Store.Piles(ctx, filter)
	for _, p := range piles {
		pile := readback.Pile{Waiting: p.Waiting, AtLeast: p.AtLeast}
		for _, r := range p.Runs {
			pile.Runs = append(pile.Runs, readback.QueuedRun{
				ID: r.ID, Family: r.Family, Key: r.Key, Agent: r.Agent, OpenedAt: r.OpenedAt,
				Summary: r.Summarize(), Receipt: r.Receipts[len(r.Receipts)-1].Digest,
			})
		}
		switch p.Name {
		case readback.PileVerified:
			queue.Verified = pile
		case readback.PileFalseDone:
			queue.FalseDone = pile
		default:
			pile.Cause = p.Name
			queue.Unknown = append(queue.Unknown, pile)
		}
	}
	return queue, err
}

// beginQueue admits a reviewer's query, and waits for the store to have all that was acknowledged.
func (s *Service) beginQueue(ctx context.Context, by readback.Token, filter readback.QueueFilter) (_ readback.QueueFilter, err error) {
	if err := authority.Require(by, authority.Review); err != nil {
		return filter, err
	}
	if filter, err = ingest.QueueFilter(filter); err != nil {
		return filter, err
	}
	if filter.Family != "" { // a misspelt family must not look like one with nothing to review
		if _, err := s.Family(ctx, by, filter.Family); err != nil {
			return filter, err
		}
	}
	return filter, s.Ledger.Sync(ctx)
}

func (r router) reviewRoutes() {
	route(r, "POST /v1/runs/{id}/reviews", "review-run", "Confirm or overturn a verdict, or have it read again", func(ctx context.Context, by token, in *struct {
		RunPath
		WaitQuery
		JSON[readback.ReviewRequest]
	},
	) (*runReply, error) {
		review, wait, err := in.decodeWith(in.WaitQuery)
		if err != nil {
			return nil, err
		}
		out, err := ok(r.Review(ctx, by, in.ID, review, wait))
		if out.Body.Rereading() {
			out.Status = http.StatusAccepted
		}
		return out, err
	})
	route(r, "GET /v1/reviews/queue", "get-review-queue", "List the runs that wait for a reviewer", func(ctx context.Context, by token, in *readback.QueueFilter) (*reply[readback.ReviewQueue], error) {
		return ok(r.ReviewQueue(ctx, by, *in))
	})
}
