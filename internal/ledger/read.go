package ledger

import (
	"context"
	"time"

	"github.com/readback/readback/internal/record"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

type runRequest struct {
	By         readback.Token
	ID         readback.RunID
	WaitMillis int64
}

// Record gives a run that the token may read, waiting up to wait for its receipt.
func (l *Ledger) Record(ctx context.Context, by readback.Token, id readback.RunID, wait time.Duration) (*record.Record, error) {
	return l.await(ctx, runRequest{by, id, wait.Milliseconds()})
}

var opRecord = define("record", func(ctx context.Context, w *writer, req runRequest) (*record.Record, error) {
	r, err := w.record(ctx, req.ID)
	if err != nil {
		return nil, err
	}
	if r == nil || !authority.CanRead(req.By, &r.Run) {
		return nil, authority.NoSuchRun(req.By, req.ID)
	}
	if r.Phase() == readback.StateFinished || req.WaitMillis <= 0 {
		return r, nil
	}
	if finished := w.whenFinished(req.ID); finished != nil {
		timer := time.NewTimer(time.Duration(req.WaitMillis) * time.Millisecond)
		defer timer.Stop()
		select {
		case <-finished:
		case <-timer.C:
		case <-w.ctx.Done():
			return r, nil
		case <-ctx.Done():
			return r, nil
		}
	}
	return w.record(ctx, req.ID)
})

// record gives the newest committed record of a run, or nil. A run leaves memory
// only once the store has it, so asking in this order cannot miss it.
func (w *writer) record(ctx context.Context, id readback.RunID) (*record.Record, error) {
	if r := w.inMemory(id); r != nil || !w.known.mayHave(record.HandleOf(id)) {
		return r, nil
	}
	records, err := w.find(ctx, []record.Handle{record.HandleOf(id)})
	if err != nil {
		w.Log.Warn("looking up a run", "cause", err)
		return nil, errStoreAway
	}
	var found *record.Record
	for _, r := range records {
		if r.ID == id {
			found = r
		}
	}
	return found, nil
}

func (w *writer) inMemory(id readback.RunID) *record.Record {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.runs[id]
}

// whenFinished gives a channel that closes when the run finishes, or nil if it has.
func (w *writer) whenFinished(id readback.RunID) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.runs[id]; r == nil || r.Phase() == readback.StateFinished {
		return nil
	}
	if w.finishing[id] == nil {
		w.finishing[id] = make(chan struct{})
	}
	return w.finishing[id]
}
