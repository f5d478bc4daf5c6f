package ledger

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

// isResend tells a claim that the run already has from a new one, and refuses one that can be neither.
// Only its number can tell them apart after a REFUTED, as mended work is claimed in the same words.
func isResend(r *record.Record, claim readback.ClaimRequest, now time.Time) (bool, error) {
	conflict := func(format string, args ...any) (bool, error) {
		return false, readback.Conflictf("run %s %s", r.ID, readback.Phrasef(format, args...))
	}
	number, current, next := max(claim.Attempt, 1), readback.Ours(r.Attempt()), readback.Ours(r.Attempt()+1)
	switch unnumbered := claim.Attempt == 0 && r.Attempts != nil && slices.ContainsFunc(r.Receipts, refutes); {
	case r.Attempts == nil && number > 1:
		return conflict("takes only one claim, as its contract has no attempts")
	case r.Claim == nil && number > 1:
		return conflict("has had no claim yet, so this one is attempt 1")
	case r.Claim == nil:
	case unnumbered && r.MayRetry():
		return conflict("was REFUTED at attempt %d; send attempt %d to claim again, or attempt %d to get that verdict again", current, next, current)
	case unnumbered:
		return conflict("is at attempt %d and takes no new claim now; send attempt %d to get its verdict", current, current)
	case number < r.Attempt():
		return conflict("was REFUTED at that attempt, and has gone on to attempt %d", current)
	case number == r.Attempt() && r.Claim.Status == claim.Status && bytes.Equal(r.Claim.Output, claim.Output):
		return true, nil
	case r.Attempts == nil:
		return conflict("already has a different claim (status %s), and a run takes only one", r.Claim.Status)
	case number == r.Attempt():
		return conflict("already has a different claim (status %s) for attempt %d", r.Claim.Status, current)
	case r.Verdict == nil:
		return conflict("is still being read for attempt %d; wait for that verdict before claiming again", current)
	case !r.MayRetry():
		return conflict("ended %s at attempt %d of %d, and takes no more claims; new work needs a new key", r.Verdict, current, readback.Ours(r.Attempts.Allowed))
	case number > r.Attempt()+1:
		return conflict("is at attempt %d, so the next is attempt %d", current, next)
	case !r.TakesClaim(now):
		return conflict("passed its deadline at %s, and stays REFUTED", r.Deadline.Format(time.RFC3339))
	}
	if !r.TakesClaim(now) {
		return conflict("passed its deadline at %s, and is judged without a claim", r.Deadline.Format(time.RFC3339))
	}
	return false, nil
}

func refutes(r readback.Receipt) bool { return r.Verdict == readback.Refuted }

// shelveAttempt makes room in an unstaged revision for the next attempt's claim and reading.
func shelveAttempt(r *record.Record) {
	ended := readback.EarlierAttempt{Claim: *r.Claim, Checks: r.Checks, Sources: r.Sources}
	r.Attempts = &readback.Attempts{Allowed: r.Attempts.Allowed, Earlier: append(slices.Clip(r.Attempts.Earlier), ended)}
	r.Verdict = nil
	r.SetReading(readback.Judgement{})
}

// settleRetry notes in an unstaged revision whether the receipt that is about to be signed leaves the agent another claim.
// Only an attempt's first receipt can. A later one is owed to an effect, a reviewer or the deadline, and is final.
func settleRetry(r *record.Record, now time.Time) {
	if r.Attempts == nil {
		return
	}
	attempts := *r.Attempts
	attempts.Retry = *r.Verdict == readback.Refuted && len(r.AttemptReceipts()) == 0 && r.Attempt() < attempts.Allowed &&
		r.Claim != nil && r.Claim.Status != readback.StatusFailed && !r.Convicted() && !r.Negative && now.Before(r.Deadline)
	r.Attempts = &attempts
}

// abandon makes a REFUTED final once the deadline has come with no further claim. It returns when it has, or ctx has ended.
func (w *term) abandon(ctx context.Context, id readback.RunID) {
	for {
		_, err := submit(ctx, w, []record.Handle{record.HandleOf(id)}, func(t *tx) (none, error) {
			r := t.Run(id)
			if r == nil || !r.MayRetry() {
				return none{}, nil
			}
			return none{}, t.endWait(r.Revise())
		})
		if err == nil || !writer.Pause(ctx, retryAfter) {
			return
		}
	}
}
