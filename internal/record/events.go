package record

import (
	"encoding/json"
	"errors"

	"golang.org/x/mod/sumdb/tlog"
)

// LeafKind says what a leaf of the log is.
type LeafKind string

// The kinds of leaf.
const (
	LeafReceipt      LeafKind = "receipt"
	LeafRegistration LeafKind = "registration"
	LeafDecision     LeafKind = "decision"
	LeafRotation     LeafKind = "rotation"
	LeafMissed       LeafKind = "missed"
)

// Leaf is one signed record of the log.
type Leaf struct {
	Index       uint64          `json:"index"`
	Kind        LeafKind        `json:"kind"`
	RunPosition uint64          `json:"run_position,omitzero"`
	Bundle      json.RawMessage `json:"bundle"`
	// Registration is the [RegistrationKey] of a registration or a decision.
	Registration string `json:"registration,omitempty"`
	// Hashes are those of the subtrees that the leaf completes, end to end, from its own upwards.
	Hashes []byte `json:"hashes"`
}

// JoinHashes gives hashes as a [Leaf] holds them.
func JoinHashes(hashes []tlog.Hash) (joined []byte) {
	for _, hash := range hashes {
		joined = append(joined, hash[:]...)
	}
	return joined
}

// Entry is the new body of one row of the writer's small state.
type Entry struct {
	Kind string          `json:"kind"`
	Key  string          `json:"key"`
	Body json.RawMessage `json:"body"`
}

// The kinds of entry that a store treats apart from the others.
const (
	// CaseKind says, for each distinct negative, whether it was accepted.
	// Cases grow with history, so they are looked up by key and never loaded whole.
	CaseKind = "case"
	// ErasuresKind changes when an erasure is ordered, and when it is finished.
	ErasuresKind = "erasures"
	// TreeKind holds the frontier of the log's Merkle tree.
	TreeKind = "tree"
)

// ErrErasing means that content was being erased while a copy was taken. Take another.
var ErrErasing = errors.New("runs are being erased")

// Events is what a stretch of the journal changed, in order. Events state
// results, not intentions, so replaying them decides and signs nothing.
type Events struct {
	Runs    []*Record
	Leaves  []Leaf
	Entries []Entry
}

// Extend appends later events.
func (e *Events) Extend(more Events) {
	e.Runs = append(e.Runs, more.Runs...)
	e.Leaves = append(e.Leaves, more.Leaves...)
	e.Entries = append(e.Entries, more.Entries...)
}

// Empty reports whether nothing changed.
func (e *Events) Empty() bool { return len(e.Runs)+len(e.Leaves)+len(e.Entries) == 0 }

// Newest drops the revisions and bodies that later events replace.
func (e *Events) Newest() Events {
	return Events{
		Runs:    lastOfEach(e.Runs, func(r *Record) uint64 { return r.Position }),
		Leaves:  e.Leaves,
		Entries: lastOfEach(e.Entries, func(e Entry) [2]string { return [2]string{e.Kind, e.Key} }),
	}
}

func lastOfEach[T any, K comparable](all []T, key func(T) K) []T {
	var kept []T
	at := make(map[K]int, len(all))
	for _, v := range all {
		if i, seen := at[key(v)]; seen {
			kept[i] = v
		} else {
			at[key(v)] = len(kept)
			kept = append(kept, v)
		}
	}
	return kept
}
