package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/receipts"
)

const (
	scrubEvery = time.Second
	expiryPage = 512
)

// erasures numbers the erased runs. Those after Scrubbed may still have content on disk,
// so a writer that takes over after a crash knows what is left to do.
type erasures struct {
	Ordered  uint64 `json:"ordered"`
	Scrubbed uint64 `json:"scrubbed"`
}

type eraseRequest struct {
	By  readback.Token
	Run readback.RunID
}

// Erase leaves only the outline of a finished run. Nothing serves its content
// from then on, and the writer goes on to take it off the disks.
func (l *Ledger) Erase(ctx context.Context, by readback.Token, id readback.RunID) (*record.Record, error) {
	return opErase.Call(ctx, l.node, eraseRequest{by, id})
}

var opErase = define("erase", func(ctx context.Context, w *term, req eraseRequest) (*record.Record, error) {
	r, err := w.Record(ctx, req.Run)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return nil, authority.NoSuchRun(req.By, req.Run)
	}
	if err := w.handOverEffects(ctx, r); err != nil {
		return nil, err
	}
	return submit(ctx, w, []record.Handle{record.HandleOf(r.ID)}, func(t *tx) (*record.Record, error) { return t.erase(t.Run(r.ID)) })
})

// handOverEffects lets the unfinished runs that share a trace take note of its
// stored effects. They would look only when they finish, and find the spans gone.
func (w *term) handOverEffects(ctx context.Context, r *record.Record) error {
	shared := slices.ContainsFunc(w.InMemoryBy(record.HandleOf(r.TraceID)), func(other *record.Record) bool {
		return other.ID != r.ID && !other.AtEnd()
	})
	if !shared {
		return nil
	}
	groups, err := w.account(ctx, "", r.TraceID)
	if err != nil {
		return err
	}
	sightings := make([]prov.Sighting, len(groups))
	for i, g := range groups {
		sightings[i] = g.Sighting
	}
	_, err = w.ledger.Observe(ctx, sightings)
	return err
}

func (t *tx) erase(r *record.Record) (*record.Record, error) {
	if r.MayRetry() {
		return nil, readback.Conflictf("run %s has attempts left, and its content is needed to judge them; erase it once its verdict is final", r.ID)
	}
	if r.Phase() != readback.StateFinished {
		return nil, readback.Conflictf("run %s is %s, and its content is needed to judge it; erase it once it has its receipt", r.ID, r.Phase())
	}
	count, _ := t.erasures.Get("")
	count.Ordered++
	next := r.Revise()
	// A run that is erased again takes a new number, and so is scrubbed again.
	next.Erased, next.Erasure = true, count.Ordered
	if !r.Erased {
		subject := sha256.Sum256(receipts.Subject(&r.Run, r.Salt))
		next.SubjectDigest = hex.EncodeToString(subject[:])
	}
	if err := t.putRun(next); err != nil {
		return nil, err
	}
	t.erasures.Put("", count)
	return next, nil
}

// errErased answers a request that could only be told from an earlier one by the run's content.
func errErased(r *record.Record) error {
	return readback.Gonef("the content of run %s was erased, so this request cannot be compared with it; its key stays used, and its verdict and receipts remain", r.ID)
}

// refuseErasedTrace keeps a new run out of a trace whose runs are all erased.
// The effects of that trace's spans are not stored, so the run would pass over a forbidden one.
func (w *term) refuseErasedTrace(ctx context.Context, o readback.Opening) error {
	if o.TraceID == "" {
		return nil
	}
	w.RLock()
	some := w.erasures.Committed()[""].Ordered > 0
	w.RUnlock()
	if !some {
		return nil
	}
	id := record.IDOf(o.Contract, o.Key)
	records, err := w.RecordsOf(ctx, []string{o.TraceID})
	if err != nil || len(records) == 0 {
		return err
	}
	for _, r := range records {
		if !r.Erased || r.HasName(id) {
			return nil
		}
	}
	return readback.Conflictf("the runs of trace %s were erased, so its spans are not kept and their effects cannot be judged; use a new trace", o.TraceID)
}

// keepErasing applies the retention period, and takes erased content off the disks.
func (w *term) keepErasing() error {
	tick := time.NewTicker(scrubEvery)
	defer tick.Stop()
	// Every scrub rewrites parts of the store, so a long retention gathers more runs for each.
	expireEvery := min(w.Retention/20, time.Hour)
	var expiredAt time.Time
	var failing error
	for {
		select {
		case <-tick.C:
		case <-w.Context().Done():
			return nil
		}
		var err error
		if now := w.Now(); w.Retention > 0 && now.Sub(expiredAt) >= expireEvery {
			if err = w.expire(now.Add(-w.Retention)); err == nil {
				err = w.expireSpans(now.Add(-w.Retention))
			}
			if err == nil {
				expiredAt = now
			}
		}
		if scrubErr := w.scrub(); scrubErr != nil {
			err = scrubErr
		}
		if err != nil && failing == nil && w.Context().Err() == nil {
			w.Log.Warn("erasure is held up; trying again", "cause", err)
		}
		failing = err
	}
}

// expire erases the finished runs whose newest receipt is older than the cutoff.
// A baseline waits until it is replaced: without it, the next change would go unseen.
func (w *term) expire(cutoff time.Time) error {
	expired := func(r *record.Record) bool {
		return r.AtEnd() && !r.AwaitsLasting() && r.Receipts[len(r.Receipts)-1].IssuedAt.Before(cutoff)
	}
	for after := uint64(0); ; {
		page, err := w.Store.Unerased(w.Context(), cutoff, after, expiryPage)
		if err != nil || len(page) == 0 {
			return err
		}
		var due []runLabels
		for _, r := range page {
			if after = max(after, r.Position); !expired(r) {
				continue
			}
			if err := w.handOverEffects(w.Context(), r); err != nil {
				return err
			}
			due = append(due, runLabels{run: r.ID})
		}
		err = w.eachGroup(w.Context(), due, func(t *tx, g runLabels) (err error) {
			if r := t.Run(g.run); !r.Erased && expired(r) && !t.monitors.isBaseline(r) {
				_, err = t.erase(r)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

// expireSpans drops the old spans that belong to no run with content.
func (w *term) expireSpans(cutoff time.Time) error {
	w.RLock()
	scrubbed := w.erasures.Committed()[""].Scrubbed
	w.RUnlock()
	if err := w.Sync(w.Context()); err != nil {
		return err
	}
	return w.Store.ExpireSpans(w.Context(), cutoff, scrubbed)
}

func (w *term) scrub() error {
	w.RLock()
	count := w.erasures.Committed()[""]
	w.RUnlock()
	if count.Scrubbed == count.Ordered {
		return nil
	}
	// After this no replay can bring an older revision back, nor a span.
	if err := w.Sync(w.Context()); err != nil {
		return err
	}
	if err := w.EmptySpanJournal(); err != nil {
		return fmt.Errorf("emptying the journal of spans: %w", err)
	}
	if err := w.Store.Scrub(w.Context(), count.Scrubbed, count.Ordered); err != nil {
		return err
	}
	if err := w.Sync(w.Context()); err != nil {
		return err
	}
	_, err := submit(w.Context(), w, nil, func(t *tx) (none, error) {
		if err := t.EmptyJournal(); err != nil {
			return none{}, fmt.Errorf("emptying the journal: %w", err)
		}
		now, _ := t.erasures.Get("")
		now.Scrubbed = count.Ordered
		t.erasures.Put("", now)
		return none{}, nil
	})
	return err
}
