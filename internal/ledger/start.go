package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

const (
	// startPatience is how long an opening goes on asking a source that is briefly away.
	startPatience = 3 * time.Second
	// startTimeout is how long a slow source holds up an opening that can do without it.
	startTimeout = 15 * time.Second
)

// A startReading is what was found for a draft, before any work.
type startReading struct {
	draft *record.Record
	shows contract.Start
}

// giveTo passes the reading on to a later draft of the same run, and reports false if it is of no use to that.
func (s *startReading) giveTo(r *record.Record) bool {
	if s == nil || s.draft.ID != r.ID || s.draft.ContractDigest != r.ContractDigest {
		return false
	}
	r.Salt, r.Before, r.Start = s.draft.Salt, s.draft.Before, s.draft.Start
	return true
}

// readStart reads a draft's sources, and leaves what it read in the draft. A source
// that cannot be read is no error: the run opens, and its receipt will say so.
func (w *term) readStart(ctx context.Context, c *contract.Contract, draft *record.Record) (*startReading, error) {
	read := &startReading{draft: draft}
	if c.Unloadable != nil {
		return read, nil
	}
	release, err := w.schedule.admitOpening(draft)
	if err != nil {
		return nil, err
	}
	defer release()
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	if !c.ReadsAtOpening() {
		defer time.AfterFunc(startTimeout, cancel).Stop()
	}
	err = w.askForStart(limited, c, read)
	// The lack of a verifier is Readback's own fault. A run that may count must not pay for it, and a stopping server's successor has one.
	mustRead := c.ReadsAtOpening() || draft.Slot == nil && draft.Counting.Excluded == "" || w.ledger.waits.Err() != nil
	if ctx.Err() != nil || err != nil && limited.Err() == nil && mustRead {
		return nil, writer.Busy("the read at opening got no answer (" + cmp.Or(err, ctx.Err()).Error() + ")")
	}
	draft.Before = c.Before(draft.Start)
	return read, nil
}

// askForStart reads again while a source is away and nothing is shown without it.
func (w *term) askForStart(ctx context.Context, c *contract.Contract, read *startReading) error {
	away := func(e readback.Evidence) bool {
		return e.Reason == readback.ReasonUnreachable || e.Reason == readback.ReasonThrottled
	}
	task := newTask(c, read.draft)
	task.Opening = true
	end := w.Now().Add(min(c.Within, startPatience))
	for pause := firstRereadAfter; ; pause *= 2 {
		judgement, err := w.Verifier.Verify(ctx, task)
		if err != nil {
			return err
		}
		read.draft.Start, read.shows = judgement.Sources, c.Start(judgement)
		wait := max(pause, retryAt(judgement).Sub(w.Now()))
		if read.shows != contract.StartUnknown || !slices.ContainsFunc(judgement.Sources, away) || w.Now().Add(wait).After(end) {
			return nil
		}
		if !writer.Sleep(ctx, w.Clock, wait) {
			return ctx.Err()
		}
	}
}
