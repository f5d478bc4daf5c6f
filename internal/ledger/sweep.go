package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/writer"
)

// A verifier stores a reading's large evidence before anyone knows whether that reading will count. So a read that is
// made again, or an opening that is refused, leaves evidence that no record names. The writer sweeps that away.

const (
	firstSweepAfter = time.Minute
	sweepEvery      = time.Hour
	// sweepAge is how old evidence must be. It covers any difference between the servers' clocks.
	sweepAge  = time.Hour
	sweepPage = 128
	// sweepAtOnce is how many pieces are gathered for one deletion, as each rewrites parts of the store.
	sweepAtOnce = 1000
)

// sweeps says how far the sweeping has come.
type sweeps struct {
	// Before is the time before which all that was stored has been dealt with.
	Before time.Time `json:"before"`
}

// unsettled counts, for each run, the work that may yet commit a reading.
type unsettled struct {
	mu   sync.Mutex
	runs map[readback.RunID]int
}

// hold keeps the run's evidence from being swept. Call it before reading, and release after the commit.
func (u *unsettled) hold(id readback.RunID) (release func()) {
	u.count(id, 1)
	return func() { u.count(id, -1) }
}

func (u *unsettled) count(id readback.RunID, change int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.runs == nil {
		u.runs = map[readback.RunID]int{}
	}
	if u.runs[id] += change; u.runs[id] == 0 {
		delete(u.runs, id)
	}
}

func (u *unsettled) has(id readback.RunID) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.runs[id] > 0
}

func (w *term) keepSweeping() error {
	for wait := firstSweepAfter; writer.Pause(w.Context(), wait); wait = sweepEvery {
		// The store notes the real time, whatever the ledger's clock says.
		if err := w.sweep(w.Context(), time.Now().Add(-sweepAge)); err != nil && w.Context().Err() == nil {
			w.Log.Warn("deleting the evidence of readings that were not kept; trying again later", "cause", err)
		}
	}
	return nil
}

// sweep deletes the evidence that was stored before a time, and that no record names or can come to name.
// A later reading that finds the same bytes stores them again, under a later time, which the deletion spares.
func (w *term) sweep(ctx context.Context, before time.Time) error {
	before = before.UTC().Truncate(time.Second)
	w.RLock()
	since := w.sweeps.Committed()[""].Before
	w.RUnlock()
	var spare []blob.Stored
	dealtWith, after := before, readback.RunID("")
	for more := true; more; {
		page, err := w.Store.StoredEvidence(ctx, since, before, after, sweepPage)
		if err != nil || len(page) == 0 && after == "" {
			return err
		}
		var settled []blob.Stored
		for _, stored := range page {
			if after = stored.Run; !w.unsettled.has(stored.Run) {
				settled = append(settled, stored)
			} else if stored.Written.Before(dealtWith) {
				dealtWith = stored.Written
			}
		}
		// This follows any commit of those runs that was still queued. It also shows that no other writer has taken over and kept a reading.
		if err := w.noteSweep(ctx, since); err != nil {
			return err
		}
		unnamed, err := w.unnamed(ctx, settled)
		if err != nil {
			return err
		}
		if spare, more = append(spare, unnamed...), len(page) > 0; !more || len(spare) >= sweepAtOnce {
			if err := w.Store.DeleteEvidence(ctx, spare, before); err != nil {
				return err
			}
			spare = nil
		}
	}
	return w.noteSweep(ctx, dealtWith)
}

func (w *term) noteSweep(ctx context.Context, before time.Time) error {
	_, err := submit(ctx, w, nil, func(t *tx) (none, error) {
		t.sweeps.Put("", sweeps{before})
		return none{}, nil
	})
	return err
}

// unnamed gives those of the pieces that their runs' records do not name.
func (w *term) unnamed(ctx context.Context, pieces []blob.Stored) (unnamed []blob.Stored, _ error) {
	ids := make([]string, len(pieces))
	for i, stored := range pieces {
		ids[i] = string(stored.Run)
	}
	records, err := w.RecordsOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, stored := range pieces {
		named := false
		if r := records[stored.Run]; r != nil && !r.Erased {
			whole, err := w.ContentKey.Unseal([]*record.Record{r}, nil)
			if err == nil {
				records[stored.Run] = whole[0]
				named, err = whole[0].Mentions(stored.Digest)
			}
			if err != nil {
				return nil, err
			}
		}
		if !named {
			unnamed = append(unnamed, stored)
		}
	}
	return unnamed, nil
}
