package ledger

import (
	"context"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

type none struct{}

// operations has every operation, filled as they are defined.
var operations = writer.Operations[*term]{}

// An operation runs on the writer, whichever server it is called on. Each must
// be safe to repeat, because a caller that gets no answer cannot know if it ran.
type operation[Q, R any] = writer.Operation[*term, Q, R]

// define defines an operation that works outside the loop, and may submit commands to it.
func define[Q, R any](name string, run func(context.Context, *term, Q) (R, error)) operation[Q, R] {
	return writer.Define(operations, name, run)
}

// defineCommand defines an operation that is one command and needs no runs.
func defineCommand[Q, R any](name string, apply func(*tx, Q) (R, error)) operation[Q, R] {
	return define(name, func(ctx context.Context, w *term, request Q) (R, error) {
		return submit(ctx, w, nil, func(t *tx) (R, error) { return apply(t, request) })
	})
}

// defineQuery defines an operation that reads the committed state.
func defineQuery[Q, R any](name string, read func(*term, Q) (R, error)) operation[Q, R] {
	return define(name, func(_ context.Context, w *term, request Q) (R, error) {
		w.RLock()
		defer w.RUnlock()
		return read(w, request)
	})
}

// submit runs apply in the loop, and returns its result once the journal has what it staged.
func submit[R any](ctx context.Context, w *term, handles []record.Handle, apply func(*tx) (R, error)) (R, error) {
	var result, none R
	err := w.Submit(ctx, handles, func(batch *writer.Tx) (err error) {
		w.tx.Tx = batch
		result, err = apply(&w.tx)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}
