package ledger

import (
	"context"
	"sync/atomic"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/receipts"
)

// signedLog owns the log's size, its Merkle tree, and the keys that sign its leaves.
type signedLog struct {
	counters  writer.Table[counters]          // one row
	tree      writer.Table[receipts.Frontier] // one row
	signing   writer.Table[signingKey]        // one row
	keys      writer.Table[string]            // key id → public key
	rotations writer.Table[rotationEntry]     // by the old public key

	first      *receipts.Signer
	inForceKey atomic.Pointer[receipts.Signer]
}

// counters number the runs and the leaves.
type counters struct {
	Runs   uint64 `json:"runs"`
	Leaves uint64 `json:"leaves"`
}

func (l *signedLog) count() counters {
	c, _ := l.counters.Get("")
	return c
}

func (l *signedLog) countRun(position uint64) {
	c := l.count()
	c.Runs = position
	l.counters.Put("", c)
}

// append numbers a leaf and hashes it into the tree. The leaf and the new frontier go in one journal message, so they cannot differ.
func (l *signedLog) append(t *writer.Tx, leaf record.Leaf) {
	c := l.count()
	tree, _ := l.tree.Get("")
	leaf.Index, leaf.Hashes = c.Leaves, record.JoinHashes(tree.Append(leaf.Bundle))
	c.Leaves++
	l.counters.Put("", c)
	l.tree.Put("", tree)
	t.StageLeaf(leaf)
}

// Only what the journal has is signed. A writer that was replaced unawares signs an older size of the same log.
var opCheckpoint = define("checkpoint", func(_ context.Context, w *term, _ none) ([]byte, error) {
	w.RLock()
	tree, key := w.log.tree.Committed()[""], w.log.signing.Committed()[""]
	w.RUnlock()
	signer, err := w.log.unlock(key)
	if err != nil {
		return nil, err
	}
	return signer.SignCheckpoint(receipts.Checkpoint{Origin: "readback/" + w.Origin().Installation, Size: tree.Size, Root: tree.Root()})
})

// Checkpoint signs the log's size and root as they are now.
func (l *Ledger) Checkpoint(ctx context.Context) ([]byte, error) {
	return opCheckpoint.Call(ctx, l.node, none{})
}

var opLogSize = defineQuery("log_size", func(w *term, _ none) (uint64, error) { return w.log.tree.Committed()[""].Size, nil })

// LogSize is how many leaves the log has.
func (l *Ledger) LogSize(ctx context.Context) (uint64, error) {
	return opLogSize.Call(ctx, l.node, none{})
}

var opSignManifest = defineQuery("sign_manifest", func(w *term, manifest []byte) ([]byte, error) {
	signer, err := w.log.unlock(w.log.signing.Committed()[""])
	if err != nil {
		return nil, err
	}
	return signer.SignManifest(manifest)
})

// SignManifest attests an evidence pack's manifest, with the newest key whose rotation is committed.
func (l *Ledger) SignManifest(ctx context.Context, manifest []byte) ([]byte, error) {
	return opSignManifest.Call(ctx, l.node, manifest)
}

func defineUnstored(name string, part func(*record.Leaf) []byte) operation[[]uint64, map[uint64][]byte] {
	return define(name, func(_ context.Context, w *term, indexes []uint64) (map[uint64][]byte, error) {
		return w.Unstored(indexes, part), nil
	})
}

var (
	opUnstoredHashes  = defineUnstored("unstored_hashes", func(l *record.Leaf) []byte { return l.Hashes })
	opUnstoredBundles = defineUnstored("unstored_bundles", func(l *record.Leaf) []byte { return l.Bundle })
)

// UnstoredHashes gives the [Leaf.Hashes] of those of some leaves that the store may not have yet. It has the log's others.
func (l *Ledger) UnstoredHashes(ctx context.Context, indexes []uint64) (map[uint64][]byte, error) {
	return opUnstoredHashes.Call(ctx, l.node, indexes)
}

// UnstoredBundle gives a leaf's signed bytes, or nil if the store has them.
func (l *Ledger) UnstoredBundle(ctx context.Context, index uint64) ([]byte, error) {
	found, err := opUnstoredBundles.Call(ctx, l.node, []uint64{index})
	return found[index], err
}
