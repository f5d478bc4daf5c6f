package writer

import (
	"fmt"
	"maps"

	"github.com/readback/readback/internal/record"
)

// Tables names each table as the journal and the store know it.
type Tables map[string]Entries

// Entries is state that is kept as entries of one kind. A [Table] is the usual one.
type Entries interface {
	// Load takes a stored entry as committed.
	Load(key string, body []byte) error
	// Staged gives what has been put and not yet committed.
	Staged(kind string) ([]record.Entry, error)
	// Commit is called once the journal has what was staged.
	Commit()
}

// A Table is one kind of small state, held whole in memory. Its zero value is empty.
type Table[V any] struct {
	committed map[string]V
	staged    map[string]V // what the batch in hand has put
	unknown   map[string]*record.Unknown
}

// Get is for commands: it sees what earlier commands of the batch have put.
func (t *Table[V]) Get(key string) (V, bool) {
	if v, ok := t.staged[key]; ok {
		return v, true
	}
	v, ok := t.committed[key]
	return v, ok
}

// Put stages a row. Only a command may call it.
func (t *Table[V]) Put(key string, v V) {
	if t.staged == nil {
		t.staged = map[string]V{}
	}
	t.staged[key] = v
}

// Committed is the rows that the journal has. Read them from a command or under [Term.RLock], and never change them.
func (t *Table[V]) Committed() map[string]V { return t.committed }

// Load is part of [Entries].
func (t *Table[V]) Load(key string, body []byte) error {
	var v V
	unknown, err := record.Unmarshal(body, &v)
	if err != nil {
		return err
	}
	if t.committed == nil {
		t.committed, t.unknown = map[string]V{}, map[string]*record.Unknown{}
	}
	if t.committed[key] = v; unknown != nil {
		t.unknown[key] = unknown
	}
	return nil
}

// Staged is part of [Entries]. A row keeps the members that a newer server wrote in it.
func (t *Table[V]) Staged(kind string) ([]record.Entry, error) {
	var entries []record.Entry
	for key, v := range t.staged {
		body, err := t.unknown[key].Marshal(v)
		if err != nil {
			return nil, fmt.Errorf("encoding %s %q: %w", kind, key, err)
		}
		entries = append(entries, record.Entry{Kind: kind, Key: key, Body: body})
	}
	return entries, nil
}

// Commit is part of [Entries].
func (t *Table[V]) Commit() {
	if t.committed == nil {
		t.committed = map[string]V{}
	}
	maps.Copy(t.committed, t.staged)
	clear(t.staged)
}
