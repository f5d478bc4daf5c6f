package writer

import (
	"context"
	"fmt"
	"maps"

	"github.com/readback/readback/internal/record"
)

const (
	installationKind = "installation"
	restoreKind      = "restore"
)

// State is a store's small state: the tables of some [Rules], and the writer's own.
type State struct {
	tables Tables
	// contentKey has one row: the id of the key that sealed the sensitive runs.
	contentKey Table[string]
}

// Load fills the tables from the store. They must have a place for every kind of entry that is not the writer's own.
func Load(ctx context.Context, store Store, tables Tables) (*State, error) {
	entries, err := store.Entries(ctx)
	if err != nil {
		return nil, fmt.Errorf("loading the ledger's state: %w", err)
	}
	s := &State{tables: maps.Clone(tables)}
	s.tables["content_key"] = &s.contentKey
	for _, e := range entries {
		if e.Kind == installationKind || e.Kind == restoreKind {
			continue // StoredOrigin reads these
		}
		table := s.tables[e.Kind]
		if table == nil {
			return nil, fmt.Errorf("the store has entries of kind %q, %w", e.Kind, record.ErrTooNew)
		}
		if err := table.Load(e.Key, e.Body); err != nil {
			return nil, fmt.Errorf("%w: %s %q: %w", ErrUnusable, e.Kind, e.Key, err)
		}
	}
	return s, nil
}

// Save stores what was put in the tables, past the journal. No writer may be using the store.
func (s *State) Save(ctx context.Context, store Store) error {
	entries, err := s.staged()
	if err != nil {
		return err
	}
	return amend(ctx, store, record.Events{Entries: entries})
}

// amend changes a store that no writer is using.
func amend(ctx context.Context, store Store, events record.Events) error {
	watermark, err := store.Watermark(ctx)
	if err != nil {
		return err
	}
	// Of two bodies at one position the later stands. A new position would be one that the journal never had.
	return store.Project(ctx, watermark, events)
}

func (s *State) staged() (all []record.Entry, _ error) {
	for kind, table := range s.tables {
		entries, err := table.Staged(kind)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

func (s *State) commit() {
	for _, table := range s.tables {
		table.Commit()
	}
}

// SealedWith is the id of the key that sealed the sensitive runs, or "" if there has been none.
func (s *State) SealedWith() string { return s.contentKey.committed[""] }

// SealedWith is [State.SealedWith]. Call it under [Term.RLock].
func (w *Term) SealedWith() string { return w.state.SealedWith() }

// CheckContentKey refuses any key but the one that has sealed runs already, if one has.
func CheckContentKey(key record.ContentKey, sealedWith string) error {
	if sealedWith == "" || sealedWith == key.ID() {
		return nil
	}
	return fmt.Errorf("%w: sensitive runs are encrypted with content key %s, and this server has %s. Nothing is lost: put the right key in keys/content.key and start again",
		ErrUnusable, sealedWith, key.ID())
}
