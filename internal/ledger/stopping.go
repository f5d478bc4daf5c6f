package ledger

import (
	"context"
	"time"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

const windDownPoll = 10 * time.Millisecond

// WindDown lets the readings that are under way get their receipts, until ctx ends. Then it ends
// this server's waits for verdicts, now and from now on. The ledger goes on writing.
func (l *Ledger) WindDown(ctx context.Context) {
	defer l.endWaits()
	began := time.Now()
	if w, writing := l.node.Writing(); writing {
		for w.readings.underWaySince(began) {
			if !writer.Pause(ctx, windDownPoll) {
				return
			}
		}
	}
}

// await waits for a run until WindDown, and then gives it as it stands.
func (l *Ledger) await(ctx context.Context, request runRequest) (*record.Record, error) {
	if request.WaitMillis > 0 {
		waiting, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.waits, cancel)()
		if r, err := opRecord.Call(waiting, l.node, request); l.waits.Err() == nil {
			return r, err
		}
		request.WaitMillis = 0
	}
	return opRecord.Call(ctx, l.node, request)
}
