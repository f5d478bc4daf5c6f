package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/worker/reading"
)

var errStopping = errors.New("the verifier is stopping")

// Drain leaves the queue, and lets the readings that came from it finish until ctx ends.
func (w *Worker) Drain(ctx context.Context) {
	w.stopping.Store(true)
	w.server.Drain(ctx)
}

// Verify makes one reading. One that fails while the process is stopping is left to another verifier:
// the signal that stops this process may have reached its browser too, which is no fault of the source's.
func (w *Worker) Verify(ctx context.Context, task reading.Task) (readback.Judgement, error) {
	ctx, span := telemetry.Start(task.Trace.Over(ctx), "reading")
	defer span.End()
	judgement, err := w.verify(ctx, task)
	if err == nil && w.stopping.Load() && slices.ContainsFunc(judgement.Sources, unresolved) {
		judgement, err = readback.Judgement{}, errStopping
	}
	if err != nil {
		span.Fail("abandoned")
	} else if !task.Opening {
		span.Set(telemetry.KeyVerdict, judgement.Verdict.String())
	}
	return judgement, err
}

func unresolved(e readback.Evidence) bool { return !e.Resolved }
