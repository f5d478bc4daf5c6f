package api

import (
	"context"
	"net/http"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
)

// Review keeps a review, and waits up to wait for the receipt of a re-read.
func (s *Service) Review(ctx context.Context, by readback.Token, id string, review rpc.ReviewRequest, wait time.Duration) (readback.Run, error) {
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

// RunUnderReview gives a run together with its entry in the queue, which says what the token can do with it.
func (s *Service) RunUnderReview(ctx context.Context, by readback.Token, id string) (readback.Run, rpc.QueuedRun, error) {
	if err := authority.Require(by, authority.Review); err != nil {
		return readback.Run{}, rpc.QueuedRun{}, err
	}
	r, err := s.record(ctx, by, id, 0)
	if err != nil {
		return readback.Run{}, rpc.QueuedRun{}, err
	}
	return authority.View(by, r.Run), queued(by, r), nil
}

func queued(by readback.Token, r *record.Record) rpc.QueuedRun {
	obstacle := func(action readback.ReviewAction) string {
		if err := ledger.ReviewRefusal(r, by, action); err != nil {
			return err.Error()
		}
		return ""
	}
	run := views.Shareable(&r.Run)
	q := rpc.QueuedRun{
		ID: run.ID, Family: run.Family, Key: run.Key, Agent: run.Agent, OpenedAt: run.OpenedAt, Summary: say.Summary(&run),
		Obstacles: rpc.ReviewObstacles{
			Confirm: obstacle(readback.ReviewConfirm), Overturn: obstacle(readback.ReviewOverturn), Reread: obstacle(readback.ReviewReread),
		},
	}
	if n := len(run.Receipts); n > 0 {
		q.Receipt, q.Verdict = run.Receipts[n-1].Digest, run.Receipts[n-1].Verdict
	}
	return q
}

// ReviewQueue gives the runs that wait for this reviewer.
func (s *Service) ReviewQueue(ctx context.Context, by readback.Token, filter rpc.QueueFilter) (queue rpc.ReviewQueue, err error) {
	if filter, err = s.beginQueue(ctx, by, filter); err != nil {
		return queue, err
	}
	piles, err := s.Store.Piles(ctx, filter)
	for _, p := range piles {
		if queue.ForOthers += p.ForOthers; p.Waiting == 0 {
			continue
		}
		pile := rpc.Pile{Waiting: p.Waiting, AtLeast: p.AtLeast, Next: p.Next}
		for _, r := range p.Runs {
			pile.Runs = append(pile.Runs, queued(by, r))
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
func (s *Service) beginQueue(ctx context.Context, by readback.Token, filter rpc.QueueFilter) (_ rpc.QueueFilter, err error) {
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
	filter.Reviewer = &by
	return filter, s.Ledger.Sync(ctx)
}

func (r router) reviewRoutes() {
	route(r, "POST /v1/runs/{id}/reviews", "review-run", "Confirm or overturn a verdict, or have it read again", func(ctx context.Context, by token, in *struct {
		RunPath
		WaitQuery
		JSON[rpc.ReviewRequest]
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
	route(r, "GET /v1/reviews/queue", "get-review-queue", "List the runs that wait for a reviewer", func(ctx context.Context, by token, in *rpc.QueueFilter) (*reply[rpc.ReviewQueue], error) {
		return ok(r.ReviewQueue(ctx, by, *in))
	})
}
