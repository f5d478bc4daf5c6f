package ledger

import (
	"context"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
)

// Holds reports whether this server is the writer and has the run in memory.
func (l *Ledger) Holds(id readback.RunID) bool {
	w, writing := l.node.Writing()
	return writing && w.InMemory(id) != nil
}

// Indexed reports whether this server is the writer and knows which keys are new.
func (l *Ledger) Indexed() bool {
	w, writing := l.node.Writing()
	return writing && !w.MayHave(record.Handle{1})
}

// Sweep has the writer sweep the evidence that was stored before a time.
func (l *Ledger) Sweep(ctx context.Context, before time.Time) error {
	w, _ := l.node.Writing()
	return w.sweep(ctx, before)
}
