package ledger

import (
	"context"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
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

var opRecord = define("record", func(ctx context.Context, w *term, req runRequest) (*record.Record, error) {
	r, err := w.Record(ctx, req.ID)
	if err == nil && (r == nil || !authority.CanRead(req.By, &r.Run)) {
		r, err = w.veiledRun(ctx, req.By, req.ID)
	}
	if err != nil {
		return nil, err
	}
	if r.Phase() == readback.StateFinished || req.WaitMillis <= 0 {
		return r, nil
	}
	if finished := w.WhenFinished(r.ID); finished != nil {
		timer := time.NewTimer(time.Duration(req.WaitMillis) * time.Millisecond)
		defer timer.Stop()
		select {
		case <-finished:
		case <-timer.C:
		case <-w.Context().Done():
			return r, nil
		case <-ctx.Done():
			return r, nil
		}
	}
	return w.Record(ctx, r.ID)
})
