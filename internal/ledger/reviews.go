package ledger

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
)

// maxReviews bounds a record, which is rewritten whole.
const maxReviews = 20

type reviewRequest struct {
	By     readback.Token
	Via    readback.Via
	Run    readback.RunID
	Review rpc.ReviewRequest
}

// Review keeps a valid review. A re-read's receipt comes later; the others' is in the record given back.
func (l *Ledger) Review(ctx context.Context, by readback.Token, id readback.RunID, review rpc.ReviewRequest) (*record.Record, error) {
	return opReview.Call(ctx, l.node, reviewRequest{by, by.Via, id, review})
}

var opReview = define("review", func(ctx context.Context, w *term, req reviewRequest) (*record.Record, error) {
	return submit(ctx, w, []record.Handle{record.HandleOf(req.Run)}, func(t *tx) (*record.Record, error) { return t.review(req) })
})

func (t *tx) review(req reviewRequest) (*record.Record, error) {
	r := t.Run(req.Run)
	if r == nil || !authority.Covers(req.By, r.Contract) {
		return nil, authority.NoSuchRun(req.By, req.Run)
	}
	if err := authority.RequireReviewer(req.By, &r.Run, req.Review.Action); err != nil {
		return nil, err
	}
	if r.Erased { // it takes no new content
		req.Review.Note = ""
	}
	review := readback.Review{Action: req.Review.Action, By: req.By.Name, Via: req.Via, At: t.Now, Note: req.Review.Note}
	review.Reviewed = 1 + slices.IndexFunc(r.Receipts, func(receipt readback.Receipt) bool {
		return strings.HasPrefix(strings.TrimPrefix(receipt.Digest, "sha256:"), req.Review.Receipt)
	})
	if slices.ContainsFunc(r.Reviews, func(old readback.Review) bool {
		return old.Reviewed == review.Reviewed && old.By == review.By && old.Action == review.Action && old.Note == review.Note
	}) {
		return r, nil
	}
	if err := reviewable(r, review); err != nil {
		return nil, err
	}
	next := r.Revise()
	if review.Action == readback.ReviewReread {
		if err := t.admit(newWork, req.By, req.By.Name, len(r.Bytes())); err != nil {
			return nil, err
		}
		next.Reviews = append(slices.Clip(r.Reviews), review)
		return next, t.putRun(next)
	}
	review.Issued = len(r.Receipts) + 1
	next.Reviews = append(slices.Clip(r.Reviews), review)
	return next, t.rule(next, review.Action)
}

// ReviewRefusal says why the token could not take the action on the run's newest receipt, and is nil if it could.
func ReviewRefusal(r *record.Record, by readback.Token, action readback.ReviewAction) error {
	return cmp.Or(authority.RequireReviewer(by, &r.Run, action), reviewable(r, readback.Review{Action: action, Reviewed: len(r.Receipts)}))
}

func errConvicted(r *record.Record) error {
	return readback.Conflictf("run %s had an effect that its contract does not allow, and no review undoes that", r.ID)
}

func reviewable(r *record.Record, review readback.Review) error {
	conflict := func(format string, args ...any) error {
		return readback.Conflictf("run %s %s", r.ID, readback.Phrasef(format, args...))
	}
	switch reread := review.Action == readback.ReviewReread; {
	case r.Verdict == nil:
		return conflict("has no verdict to review yet: it is %s", r.State)
	case review.Reviewed == 0:
		return conflict("has no receipt with that digest")
	case review.Reviewed < len(r.Receipts):
		return conflict("has a newer receipt than the one reviewed, which says %s; look at the run again", r.Verdict)
	case r.Rereading():
		return conflict("is being read again; review the receipt that comes of it")
	case r.Cause == readback.CauseIdle:
		return conflict("had no work in it, so there is nothing to review")
	case r.MayRetry() && review.Action != readback.ReviewOverturn:
		return conflict("has attempts left, so its verdict is not final; wait for the last, or overturn this one to end them")
	case len(r.Reviews) >= maxReviews:
		return conflict("has had %d reviews, which is the limit", readback.Ours(maxReviews))
	case review.Action == readback.ReviewOverturn && *r.Verdict == readback.Unknown:
		return conflict("is UNKNOWN, so there is nothing to overturn; only a reread can settle it")
	case review.Action == readback.ReviewOverturn && r.Convicted():
		return errConvicted(r)
	case reread && *r.Verdict == readback.Refuted && r.Overturned() != nil:
		return conflict("was refuted by %s although its checks passed, and they would pass again; to withdraw that, overturn it first", r.Overturned().By)
	case reread && r.Change != nil:
		return conflict("says what had changed when it was read, which a later reading cannot show; run an extra slot instead")
	case reread && len(r.Bytes()) > maxUnjudged:
		return conflict("has no room for the evidence of another reading")
	}
	return nil
}

// rule issues the receipt of a confirmation or an overturning, for an unstaged revision.
func (t *tx) rule(r *record.Record, action readback.ReviewAction) error {
	verdict := *r.Verdict
	falseAccept := action == readback.ReviewOverturn && verdict == readback.Verified
	switch {
	case falseAccept:
		verdict = readback.Refuted
	case action == readback.ReviewOverturn:
		verdict = readback.Unknown
	}
	superseding, err := t.log.sign(r, t.contracts.of(r), verdict, t.Now)
	if err != nil {
		return err
	}
	if *r.Verdict != verdict {
		return errConvicted(r)
	}
	if err := t.issue(superseding); err != nil {
		return err
	}
	if falseAccept {
		t.calibrations.countFalseAccept(r)
	}
	return nil
}

// endReread makes the coming receipt of an unstaged revision that of its re-read, if
// one was asked for, and keeps the reading that is about to be replaced.
func endReread(r *record.Record) {
	if !r.Rereading() {
		return
	}
	r.Reviews = slices.Clone(r.Reviews)
	review := &r.Reviews[len(r.Reviews)-1]
	review.Issued, review.EarlierChecks, review.EarlierSources = len(r.Receipts)+1, r.Checks, r.Sources
}
