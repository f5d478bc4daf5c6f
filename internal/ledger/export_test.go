package ledger

import (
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
