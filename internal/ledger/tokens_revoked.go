package ledger

import (
	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

// A revoked token's runs would hold their memory until their deadlines, so those are brought forward.
// Each run is then read and counted as any other that got no claim, and revoking spares a family nothing.

// endedAtOnce keeps one command short.
const endedAtOnce = 256

// revoke ends a token, and then the waits of its runs.
func (t *tx) revoke(name string) readback.Token {
	t.AfterCommit(t.term.noteOrphans)
	return t.tokens.revoke(name, t.Now)
}

// revokedParty names the revoked opener or agent of a run that waits for a claim. A slot is its monitor's, and keeps its time.
// Call it from the loop, or under RLock.
func (w *term) revokedParty(r *record.Record) string {
	if !r.AwaitsClaim() || r.Slot != nil || r.Revoked != "" {
		return ""
	}
	for _, name := range [...]string{r.Agent, r.OpenedBy} {
		if !w.tokens.Committed()[name].RevokedAt.IsZero() {
			return name
		}
	}
	return ""
}

func (w *term) noteOrphans() {
	select {
	case w.orphaned <- none{}:
	default:
	}
}

// keepEnding ends the waits of revoked tokens' runs, until the term ends.
func (w *term) keepEnding() error {
	for {
		select {
		case <-w.Context().Done():
			return nil
		case <-w.orphaned:
		}
		ids := w.orphans()
		for len(ids) > 0 {
			ended, err := submit(w.Context(), w, nil, func(t *tx) (int, error) { return t.endSome(ids) })
			if ids = ids[ended:]; err != nil && !writer.Pause(w.Context(), retryAfter) {
				return nil
			}
		}
	}
}

func (w *term) orphans() (ids []readback.RunID) {
	w.RLock()
	defer w.RUnlock()
	for r := range w.Runs() {
		if w.revokedParty(r) != "" {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// endSome ends the waits of the first runs, as far as the batch has room, and says how many it has dealt with.
func (t *tx) endSome(ids []readback.RunID) (n int, _ error) {
	for ; n < min(len(ids), endedAtOnce) && !t.Full(); n++ {
		r := t.Run(ids[n])
		if r == nil || t.term.revokedParty(r) == "" {
			continue
		}
		next := r.Revise()
		next.Revoked = t.term.revokedParty(r)
		if err := t.endWait(next); err != nil {
			return n, err
		}
	}
	return n, nil
}

// endWait stages a revision of a run that is to take no more claims.
func (t *tx) endWait(next *record.Record) error {
	if !next.MayRetry() {
		if t.Now.Before(next.Deadline) {
			next.Deadline = t.Now
		}
		return t.putRun(next)
	}
	// Its REFUTED is final. That takes a receipt, so that the log alone shows how the run counts.
	final, err := t.log.sign(next, t.contracts.of(next), readback.Refuted, t.Now)
	if err != nil {
		return err
	}
	return t.issue(final)
}
