package writer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
)

const (
	// LookupTimeout is how long a request waits for the store to find something.
	LookupTimeout = 5 * time.Second
	probeEvery    = 250 * time.Millisecond
)

// Record gives the newest committed record of a run, or nil. A run leaves memory
// only once the store has it, so asking in this order cannot miss it.
func (w *Term) Record(ctx context.Context, id readback.RunID) (*record.Record, error) {
	if r := w.InMemory(id); r != nil || !w.MayHave(record.HandleOf(id)) {
		return r, nil
	}
	records, err := w.find(ctx, []record.Handle{record.HandleOf(id)})
	if err != nil {
		return nil, err
	}
	var found *record.Record
	for _, r := range records {
		if r.ID == id {
			found = r
		}
	}
	return found, nil
}

// RecordsOf gives the runs that have any of the ids as their own or their trace's. Stored ones stay sealed.
func (w *Term) RecordsOf(ctx context.Context, ids []string) (map[readback.RunID]*record.Record, error) {
	records := map[readback.RunID]*record.Record{}
	var stored []record.Handle
	w.mu.RLock()
	for _, id := range ids {
		h := record.HandleOf(id)
		for _, run := range w.memory.byHandle[h] {
			records[run] = w.memory.runs[run]
		}
		// A trace that Readback made for a run in memory can have had no run before it.
		settled := slices.ContainsFunc(w.memory.byHandle[h], func(run readback.RunID) bool { return string(run) == id || !w.memory.runs[run].TraceGiven })
		if id != "" && !settled && w.MayHave(h) {
			stored = append(stored, h)
		}
	}
	w.mu.RUnlock()
	if len(stored) == 0 {
		return records, nil
	}
	found, err := w.config.Store.Find(ctx, stored)
	for _, r := range found {
		if records[r.ID] == nil {
			records[r.ID] = r
		}
	}
	return records, err
}

// lookUp fetches, in one query, the stored runs that the commands may need.
// If it fails, those commands are refused: not knowing a run is not its absence.
func (w *Term) lookUp(t *Tx, commands []*command) {
	var handles []record.Handle
	var needy []*command
	for _, c := range commands {
		before := len(handles)
		for _, h := range c.handles {
			if w.memory.runs[readback.RunID(h.String())] == nil && w.MayHave(h) {
				handles = append(handles, h)
			}
		}
		if len(handles) > before {
			needy = append(needy, c)
		}
	}
	if len(handles) == 0 {
		return
	}
	records, err := w.findForLoop(handles)
	if err != nil {
		for _, c := range needy {
			c.err = err
		}
	}
	for _, r := range records {
		t.found[r.ID] = r
		t.index(r)
	}
}

// findForLoop waits for a failing store only once. Until a probe outside the loop
// gets an answer it refuses at once, so commands that need no lookup keep their pace.
func (w *Term) findForLoop(handles []record.Handle) ([]*record.Record, error) {
	if w.storeAway.Load() {
		return nil, ErrStoreAway
	}
	records, err := w.find(w.ctx, handles)
	if errors.Is(err, ErrStoreAway) {
		w.storeAway.Store(true)
		w.Go(func() error {
			defer w.storeAway.Store(false)
			for {
				if _, err := w.stored(w.ctx, handles[:1]); err == nil || errors.Is(err, record.ErrTooNew) || !Pause(w.ctx, probeEvery) {
					return nil
				}
			}
		})
	}
	return records, err
}

// find fails only with a refusal that the sender may see.
func (w *Term) find(ctx context.Context, handles []record.Handle) ([]*record.Record, error) {
	records, err := w.stored(ctx, handles)
	if err == nil {
		return records, nil
	}
	w.config.Log.Warn("looking up runs", "cause", err)
	if errors.Is(err, record.ErrTooNew) {
		return nil, readback.Unavailablef("a stored run is %v", readback.Ours(record.ErrTooNew))
	}
	return nil, ErrStoreAway
}

func (w *Term) stored(ctx context.Context, handles []record.Handle) ([]*record.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, LookupTimeout)
	defer cancel()
	return w.config.ContentKey.Unseal(w.config.Store.Find(ctx, handles))
}
