package ledger

import (
	"context"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/receipts"
)

// grow hashes a leaf into the tree. The leaf and the new frontier go in one journal message, so they cannot differ.
func (t *tx) grow(leaf *record.Leaf) {
	tree, _ := t.tree.get("")
	leaf.Hashes = record.JoinHashes(tree.Append(leaf.Bundle))
	t.tree.put("", tree)
}

// Only what the journal has is signed. A writer that was replaced unawares signs an older size of the same log.
var opCheckpoint = define("checkpoint", func(_ context.Context, w *writer, _ none) ([]byte, error) {
	w.mu.RLock()
	tree, key := w.tree.committed[""], w.signing.committed[""]
	w.mu.RUnlock()
	signer, err := w.unlock(key)
	if err != nil {
		return nil, err
	}
	return signer.SignCheckpoint(receipts.Checkpoint{Origin: "readback/" + w.journal.origin.Installation, Size: tree.Size, Root: tree.Root()})
})

// Checkpoint signs the log's size and root as they are now.
func (l *Ledger) Checkpoint(ctx context.Context) ([]byte, error) {
	return opCheckpoint.call(ctx, l, none{})
}

var opLogSize = defineQuery("log_size", func(w *writer, _ none) (uint64, error) { return w.tree.committed[""].Size, nil })

// LogSize is how many leaves the log has.
func (l *Ledger) LogSize(ctx context.Context) (uint64, error) { return opLogSize.call(ctx, l, none{}) }
