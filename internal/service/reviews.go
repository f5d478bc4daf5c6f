package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
)

// ReviewInput is a review of a run, and how long to wait.
type ReviewInput struct {
	ID string `path:"id"`
	Waiting
	JSON[rpc.ReviewRequest]
}

// ReviewRun keeps a review, and waits for the receipt of a re-read if asked to.
var ReviewRun = declare(operation[ReviewInput, readback.Run]{
	name: "review-run", summary: "Confirm or overturn a verdict, or have it read again",
	who:     who{tool: readback.ToolReviewRun},
	route:   "POST /v1/runs/{id}/reviews",
	pending: func(run readback.Run) bool { return run.Rereading() },
	tools: []tool[ReviewInput, readback.Run]{
		asTool(readback.ToolReviewRun, "Review a run", ToolAnnotations{Destructive: true, OpenWorld: true},
			"Confirms a verdict, overturns it, or has the sources read again. It is recorded under your name in a new signed receipt, and can change a family's decision. "+
				"Call explain_run first for the newest receipt's digest. You cannot review a run that you opened or worked on.",
			reviewTool),
	},
	do: func(ctx context.Context, s *Service, by token, in ReviewInput) (readback.Run, error) {
		wait, err := ingest.Wait(in.Wait)
		if err != nil {
			return readback.Run{}, err
		}
		run, err := ingest.RunID(in.ID)
		if err != nil {
			return readback.Run{}, err
		}
		review, err := ingest.Review(in.Request)
		if err != nil {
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
	},
})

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

// GetReviewQueue gives the runs that wait for this reviewer.
var GetReviewQueue = declare(operation[rpc.QueueFilter, rpc.ReviewQueue]{
	name: "get-review-queue", summary: "List the runs that wait for a reviewer",
	who:   who{action: authority.Review},
	route: "GET /v1/reviews/queue",
	do: func(ctx context.Context, s *Service, by token, in rpc.QueueFilter) (queue rpc.ReviewQueue, err error) {
		filter, err := s.beginQueue(ctx, by, in)
		if err != nil {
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
	},
})

// beginQueue checks a reviewer's query, and waits for the store to have all that was acknowledged.
func (s *Service) beginQueue(ctx context.Context, by readback.Token, filter rpc.QueueFilter) (_ rpc.QueueFilter, err error) {
	if filter, err = ingest.QueueFilter(filter); err != nil {
		return filter, err
	}
	if filter.Family != "" { // a misspelt family must not look like one with nothing to review
		if _, err := s.family(ctx, filter.Family); err != nil {
			return filter, err
		}
	}
	filter.Reviewer = &by
	return filter, s.Ledger.Sync(ctx)
}

type reviewArguments struct {
	runArgument
	Action  readback.ReviewAction `json:"action" jsonschema:"confirm if the verdict is right, overturn if it is wrong, reread to read the sources again"`
	Receipt string                `json:"receipt" jsonschema:"The digest of the receipt that you looked at: the last of the run's receipts"`
	Note    string                `json:"note,omitempty" jsonschema:"What you looked at and found. Give one when you overturn"`
}

func reviewTool(in reviewArguments, call func(ReviewInput) (readback.Run, error)) (explainedRun, error) {
	review := rpc.ReviewRequest{Action: in.Action, Receipt: in.Receipt, Note: in.Note}
	return explain(call(ReviewInput{string(in.Run), Waiting{toolWait}, Body(review)}))
}
