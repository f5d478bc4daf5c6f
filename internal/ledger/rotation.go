package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/receipts"
)

// signingKey says which key is in force.
type signingKey struct {
	ID string `json:"id"`
	// First is the id of the log's first key, which every writer must hold.
	First string `json:"first"`
	// Sealed is a later private key, encrypted for the first. It is committed with
	// its rotation's leaf, so whichever server writes next has both or neither.
	Sealed []byte `json:"sealed,omitempty"`
}

type rotationEntry struct {
	receipts.Rotation
	Bundle json.RawMessage `json:"bundle"`
}

// unlock refuses a server whose key nothing in the log vouches for: nobody could check what it signed.
func (w *writer) unlock(key signingKey) (*receipts.Signer, error) {
	switch {
	case key.First != w.Signer.KeyID():
		return nil, fmt.Errorf("%w: this server's signing key is %q, and the log began with %q; copy keys/signing.pem from the server that began it, and start again",
			errUnusable, w.Signer.KeyID(), key.First)
	case key.ID == key.First:
		return w.Signer, nil
	}
	return w.Signer.OpenSuccessor(key.Sealed)
}

// resumeLog takes up the key in force and the tree where the last writer left them.
func (w *writer) resumeLog() error {
	if tree, leaves := w.tree.committed[""].Size, w.counters.committed[""].Leaves; tree != leaves {
		return fmt.Errorf("%w: the log has %d leaves, and its tree covers %d", errUnusable, leaves, tree)
	}
	key, begun := w.signing.committed[""]
	if !begun {
		w.inForceKey.Store(w.Signer)
		return nil
	}
	signer, err := w.unlock(key)
	w.inForceKey.Store(signer)
	return err
}

// signer is the key for the next leaf. Outside the loop it may be retired before that leaf is numbered.
func (w *writer) signer() *receipts.Signer { return w.inForceKey.Load() }

// signAgain replaces a receipt whose key was retired while it waited for the loop.
func (t *tx) signAgain(s signed) (signed, error) {
	r, last := s.record, len(s.record.Receipts)-1
	receipt := r.Receipts[last]
	if receipt.KeyID == t.signer().KeyID() {
		return s, nil
	}
	r.Receipts = r.Receipts[:last]
	return t.sign(r, receipt.Verdict, receipt.IssuedAt)
}

// A rotateRequest names the key to retire, so that sending it again retires no other.
type rotateRequest struct{ Old, By string }

var opRotateKey = defineCommand("rotate_key", func(t *tx, req rotateRequest) (receipts.Rotation, error) {
	if done, retired := t.rotations.get(req.Old); retired {
		return done.Rotation, nil
	}
	r := receipts.Rotation{Leaf: t.next().Leaves, RotatedBy: req.By, RotatedAt: t.now}
	next, sealed, err := t.Signer.NewSuccessor()
	if err != nil {
		return r, err
	}
	bundle, err := t.signer().SignRotation(next, &r)
	if err != nil {
		return r, err
	}
	t.appendLeaf(record.Leaf{Kind: record.LeafRotation, Bundle: bundle})
	t.rotations.put(r.Old, rotationEntry{r, bundle})
	t.keys.put(next.KeyID(), r.New)
	t.signing.put("", signingKey{ID: next.KeyID(), First: t.Signer.KeyID(), Sealed: sealed})
	t.inForceKey.Store(next) // if the append fails, this writer's term ends
	return r, nil
})

// RotateKey retires the key in force for a new one.
func (l *Ledger) RotateKey(ctx context.Context, by string) (receipts.Rotation, error) {
	old, err := l.PublicKey(ctx, "")
	if err != nil {
		return receipts.Rotation{}, err
	}
	return opRotateKey.call(ctx, l, rotateRequest{old, by})
}

var opRotations = defineQuery("rotations", func(w *writer, _ none) (all receipts.Rotations, _ error) {
	for _, e := range slices.SortedFunc(maps.Values(w.rotations.committed), func(a, b rotationEntry) int { return cmp.Compare(a.Leaf, b.Leaf) }) {
		all.Bundles = append(all.Bundles, e.Bundle)
	}
	return all, nil
})

// Rotations gives every change of key. Asked after a checkpoint, it has all that the checkpoint needs.
func (l *Ledger) Rotations(ctx context.Context) (receipts.Rotations, error) {
	return opRotations.call(ctx, l, none{})
}
