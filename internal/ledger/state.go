package ledger

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
)

// state is the writer's memory. Only the writer's loop changes it, under mu and
// after the journal has the change, so a reader never sees what may yet be lost.
type state struct {
	mu sync.RWMutex

	// runs holds the unfinished runs, and the finished ones that the store may not have yet.
	runs     map[readback.RunID]*record.Record
	byHandle map[record.Handle][]readback.RunID
	runBytes int
	// finishing has a channel for each unfinished run that somebody waits for.
	finishing map[readback.RunID]chan struct{}

	installation table[none]   // one row, keyed by its name
	restore      table[string] // one row, in a store that came from a backup
	counters     table[counters]
	keys         table[string]            // key id → public key
	signing      table[signingKey]        // one row
	rotations    table[rotationEntry]     // by the old public key
	tree         table[receipts.Frontier] // one row
	cases        caseTable
	replayed     table[[]promotion.Replayed] // by contract digest and semantics
	calibrated   table[Calibrated]           // by contract digest and semantics
	tokens       table[tokenEntry]
	contracts    table[contractEntry]  // by digest
	current      table[string]         // contract name → digest
	cursors      table[record.Cursor]  // by destination
	baselines    table[readback.RunID] // by baselineKey
	pairs        table[pairLabels]
	tallies      table[tally]
	contentKey   table[string]   // one row: the id of the key that sealed the sensitive runs
	erasures     table[erasures] // one row

	senders table[senderEntry] // by token name

	monitors table[monitorEntry] // by contract name

	trust table[trust] // by RegistrationKey, for those from before a restore

	registrations table[registrationEntry] // by RegistrationKey
	progress      table[progress]          // by RegistrationKey
	inForce       table[int]               // tuple → the number of its newest registration
}

type counters struct {
	Runs   uint64 `json:"runs"`
	Leaves uint64 `json:"leaves"`
}

const installationKind = "installation"

// tables names each table as the journal and the store know it.
func (s *state) tables() map[string]entryTable {
	return map[string]entryTable{
		installationKind:    &s.installation,
		restoreKind:         &s.restore,
		record.TreeKind:     &s.tree,
		"trust":             &s.trust,
		"signing":           &s.signing,
		"rotation":          &s.rotations,
		record.CaseKind:     &s.cases,
		"replayed":          &s.replayed,
		"calibrated":        &s.calibrated,
		"content_key":       &s.contentKey,
		record.ErasuresKind: &s.erasures,
		"baseline":          &s.baselines,
		"pair":              &s.pairs,
		"monitor":           &s.monitors,
		"sender":            &s.senders,
		"cursor":            &s.cursors,
		"counters":          &s.counters, "key": &s.keys, "token": &s.tokens,
		"contract": &s.contracts, "current_contract": &s.current, "tally": &s.tallies,
		"registration": &s.registrations, "progress": &s.progress, "in_force": &s.inForce,
	}
}

// stagedEntries gives what has been put in any table, and not yet committed.
func (s *state) stagedEntries() (all []record.Entry, _ error) {
	for kind, table := range s.tables() {
		entries, err := table.stagedEntries(kind)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

func (s *state) keepRun(r *record.Record) {
	var had []record.Handle
	if old := s.runs[r.ID]; old != nil {
		s.runBytes -= len(old.Bytes())
		had = old.Handles()
	}
	for _, h := range r.Handles() {
		if !slices.Contains(had, h) {
			s.byHandle[h] = append(s.byHandle[h], r.ID)
		}
	}
	s.runs[r.ID] = r
	s.runBytes += len(r.Bytes())
	if waiters := s.finishing[r.ID]; waiters != nil && r.Phase() == readback.StateFinished {
		close(waiters)
		delete(s.finishing, r.ID)
	}
}

// forgetRun drops a record that the store has, unless it has been revised since.
func (s *state) forgetRun(r *record.Record) {
	if s.runs[r.ID] != r {
		return
	}
	delete(s.runs, r.ID)
	s.runBytes -= len(r.Bytes())
	for _, h := range r.Handles() {
		s.byHandle[h] = slices.DeleteFunc(s.byHandle[h], func(id readback.RunID) bool { return id == r.ID })
		if len(s.byHandle[h]) == 0 {
			delete(s.byHandle, h)
		}
	}
}

// A table is one kind of small state, held whole in memory and kept as entries.
type table[V any] struct {
	committed map[string]V // for readers, under state.mu
	staged    map[string]V // what the batch in hand has put
}

type entryTable interface {
	load(key string, body []byte) error
	stagedEntries(kind string) ([]record.Entry, error)
	commit()
}

// get is for commands: it sees what earlier commands of the batch have put.
func (t *table[V]) get(key string) (V, bool) {
	if v, ok := t.staged[key]; ok {
		return v, true
	}
	v, ok := t.committed[key]
	return v, ok
}

func (t *table[V]) put(key string, v V) {
	if t.staged == nil {
		t.staged = map[string]V{}
	}
	t.staged[key] = v
}

func (t *table[V]) load(key string, body []byte) error {
	var v V
	if err := wire.Unmarshal(body, &v); err != nil {
		return err
	}
	t.put(key, v)
	return nil
}

func (t *table[V]) stagedEntries(kind string) ([]record.Entry, error) {
	var entries []record.Entry
	for key, v := range t.staged {
		body, err := wire.Marshal(v)
		if err != nil {
			return nil, fmt.Errorf("encoding %s %q: %w", kind, key, err)
		}
		entries = append(entries, record.Entry{Kind: kind, Key: key, Body: body})
	}
	return entries, nil
}

func (t *table[V]) commit() {
	if t.committed == nil {
		t.committed = map[string]V{}
	}
	maps.Copy(t.committed, t.staged)
	clear(t.staged)
}
