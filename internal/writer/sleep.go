package writer

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"
)

// Sleep reports whether the whole time passed before ctx ended.
func Sleep(ctx context.Context, clock clockwork.Clock, d time.Duration) bool {
	timer := clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return true
	case <-ctx.Done():
		return false
	}
}

// Pause is [Sleep] in real time, whichever clock times the runs.
func Pause(ctx context.Context, d time.Duration) bool { return Sleep(ctx, clockwork.NewRealClock(), d) }
