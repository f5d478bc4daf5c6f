package ledger

import (
	"github.com/readback/readback"

	"github.com/readback/readback/internal/record"
)

const (
	JournalStream  = journalStream
	JournalSubject = journalSubject
	FormatKey      = formatKey
)

// Holds reports whether this server is the writer and has the run in memory.
func (l *Ledger) Holds(id readback.RunID) bool {
	w := l.writer.Load()
	return w != nil && w.inMemory(id) != nil
}

// Indexed reports whether this server is the writer and knows which keys are new.
func (l *Ledger) Indexed() bool {
	w := l.writer.Load()
	return w != nil && !w.known.mayHave(record.Handle{1})
}
