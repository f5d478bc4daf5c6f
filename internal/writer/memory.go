package writer

import (
	"iter"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
)

// memory holds the unfinished runs, and the finished ones that the store may not have yet.
type memory struct {
	runs     map[readback.RunID]*record.Record
	byHandle map[record.Handle][]readback.RunID
	bytes    int
	// byOpener parts the bytes among the tokens that opened the runs.
	byOpener map[string]int
	// finishing has a channel for each unfinished run that somebody waits for.
	finishing map[readback.RunID]chan struct{}
}

func newMemory() memory {
	return memory{byOpener: map[string]int{}, runs: map[readback.RunID]*record.Record{}, byHandle: map[record.Handle][]readback.RunID{}, finishing: map[readback.RunID]chan struct{}{}}
}

func (m *memory) keep(r *record.Record) {
	var had []record.Handle
	if old := m.runs[r.ID]; old != nil {
		m.count(old, -1)
		had = old.Handles()
	}
	for _, h := range r.Handles() {
		if !slices.Contains(had, h) {
			m.byHandle[h] = append(m.byHandle[h], r.ID)
		}
	}
	m.runs[r.ID] = r
	m.count(r, 1)
	if waiters := m.finishing[r.ID]; waiters != nil && r.Phase() == readback.StateFinished {
		close(waiters)
		delete(m.finishing, r.ID)
	}
}

func (m *memory) count(r *record.Record, sign int) {
	m.bytes += sign * len(r.Bytes())
	if m.byOpener[r.OpenedBy] += sign * len(r.Bytes()); m.byOpener[r.OpenedBy] == 0 {
		delete(m.byOpener, r.OpenedBy)
	}
}

// Held gives the bytes that count against the cap on memory, and those of one opener's runs. Call it from a command, or under [Term.RLock].
func (w *Term) Held(opener string) (total, held int) {
	_, unstored := w.projector.backlog()
	return max(w.memory.bytes, unstored), w.memory.byOpener[opener]
}

// forget drops a record that the store has, unless it has been revised since.
func (m *memory) forget(r *record.Record) {
	if m.runs[r.ID] != r {
		return
	}
	delete(m.runs, r.ID)
	m.count(r, -1)
	for _, h := range r.Handles() {
		m.byHandle[h] = slices.DeleteFunc(m.byHandle[h], func(id readback.RunID) bool { return id == r.ID })
		if len(m.byHandle[h]) == 0 {
			delete(m.byHandle, h)
		}
	}
}

// InMemory gives the newest committed record of a run, or nil if it is only in the store.
func (w *Term) InMemory(id readback.RunID) *record.Record {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.memory.runs[id]
}

// WhenFinished gives a channel that closes when the run finishes, or nil if it has.
func (w *Term) WhenFinished(id readback.RunID) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.memory.runs[id]; r == nil || r.Phase() == readback.StateFinished {
		return nil
	}
	if w.memory.finishing[id] == nil {
		w.memory.finishing[id] = make(chan struct{})
	}
	return w.memory.finishing[id]
}

// Runs gives the committed runs in memory. Call it from a command, or under [Term.RLock].
func (w *Term) Runs() iter.Seq[*record.Record] { return maps.Values(w.memory.runs) }

// InMemoryBy gives the committed runs in memory that are known by a handle.
func (w *Term) InMemoryBy(h record.Handle) (records []*record.Record) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, id := range w.memory.byHandle[h] {
		records = append(records, w.memory.runs[id])
	}
	return records
}
