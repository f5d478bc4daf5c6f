package ledger

import (
	"context"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

// beginLasting puts a run whose `lasts` is up back among those that are being read. It returns when it has, or ctx has ended.
func (w *term) beginLasting(ctx context.Context, id readback.RunID) {
	for {
		_, err := submit(ctx, w, []record.Handle{record.HandleOf(id)}, func(t *tx) (none, error) {
			r := t.Run(id)
			if r == nil || !r.AwaitsLasting() || r.Rereading() {
				return none{}, nil
			}
			// Many may fall due at once after an outage. They take their turns in memory.
			if err := t.admit(openWork, readback.Token{}, r.OpenedBy, len(r.Bytes())); err != nil {
				return none{}, err
			}
			next := r.Revise()
			next.Lasts = &readback.Lasting{DueAt: r.Lasts.DueAt, BeganAt: t.Now}
			return none{}, t.putRun(next)
		})
		if err == nil || !writer.Pause(ctx, retryAfter) {
			return
		}
	}
}

// testingLasts reports whether the reading under way is the one for `lasts`.
func testingLasts(r *record.Record) bool { return r.AwaitsLasting() && !r.Lasts.BeganAt.IsZero() }

// endLasting notes in an unstaged revision how that reading ended, and reports whether the VERIFIED stands.
// Otherwise the coming receipt is the reading's, and the evidence that is about to be replaced is kept.
func endLasting(r *record.Record, verdict readback.Verdict, now time.Time) (stands bool) {
	ended := *r.Lasts
	ended.EndedAt, r.Lasts = now, &ended
	if verdict == readback.Verified && !r.Convicted() {
		return true
	}
	ended.Issued, ended.EarlierSources = len(r.Receipts)+1, r.Sources
	return false
}
