package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/readback/readback"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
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
func (l *signedLog) unlock(key signingKey) (*receipts.Signer, error) {
	switch {
	case key.First != l.first.KeyID():
		return nil, fmt.Errorf("%w: this server's signing key is %q, and the log began with %q; copy keys/signing.pem from the server that began it, and start again",
			writer.ErrUnusable, l.first.KeyID(), key.First)
	case key.ID == key.First:
		return l.first, nil
	}
	return l.first.OpenSuccessor(key.Sealed)
}

// resume takes up the key in force and the tree where the last writer left them.
func (l *signedLog) resume() error {
	if tree, leaves := l.tree.Committed()[""].Size, l.counters.Committed()[""].Leaves; tree != leaves {
		return fmt.Errorf("%w: the log has %d leaves, and its tree covers %d", writer.ErrUnusable, leaves, tree)
	}
	key, begun := l.signing.Committed()[""]
	if !begun {
		l.inForceKey.Store(l.first)
		return nil
	}
	signer, err := l.unlock(key)
	l.inForceKey.Store(signer)
	return err
}

// signer is the key for the next leaf. Outside the loop it may be retired before that leaf is numbered.
func (l *signedLog) signer() *receipts.Signer { return l.inForceKey.Load() }

// A rotateRequest names the key to retire, so that sending it again retires no other.
type rotateRequest struct{ Old, By string }

var opRotateKey = defineCommand("rotate_key", func(t *tx, req rotateRequest) (receipts.Rotation, error) {
	if done, retired := t.log.rotations.Get(req.Old); retired {
		return done.Rotation, nil
	}
	r := receipts.Rotation{Leaf: t.log.count().Leaves, RotatedBy: req.By, RotatedAt: t.Now}
	next, sealed, err := t.log.first.NewSuccessor()
	if err != nil {
		return r, err
	}
	bundle, err := t.log.signer().SignRotation(next, &r)
	if err != nil {
		return r, err
	}
	t.log.append(t.Tx, record.Leaf{Kind: record.LeafRotation, Bundle: bundle})
	t.log.rotations.Put(r.Old, rotationEntry{r, bundle})
	t.log.keys.Put(next.KeyID(), r.New)
	t.log.signing.Put("", signingKey{ID: next.KeyID(), First: t.log.first.KeyID(), Sealed: sealed})
	t.log.inForceKey.Store(next) // if the append fails, this writer's term ends
	return r, nil
})

// RotateKey retires the key in force for a new one.
func (l *Ledger) RotateKey(ctx context.Context, by string) (receipts.Rotation, error) {
	old, err := l.PublicKey(ctx, "")
	if err != nil {
		return receipts.Rotation{}, err
	}
	return opRotateKey.Call(ctx, l.node, rotateRequest{old, by})
}

var opRotations = defineQuery("rotations", func(w *term, _ none) (all receipts.Rotations, _ error) {
	for _, e := range slices.SortedFunc(maps.Values(w.log.rotations.Committed()), func(a, b rotationEntry) int { return cmp.Compare(a.Leaf, b.Leaf) }) {
		all.Bundles = append(all.Bundles, e.Bundle)
	}
	return all, nil
})

// Rotations gives every change of key. Asked after a checkpoint, it has all that the checkpoint needs.
func (l *Ledger) Rotations(ctx context.Context) (receipts.Rotations, error) {
	return opRotations.Call(ctx, l.node, none{})
}

// recordFirstKey keeps the log's first public key before it signs anything, so that its
// receipts can still be checked when the private key is gone.
func (l *signedLog) recordFirstKey() {
	if _, begun := l.signing.Get(""); begun {
		return
	}
	l.signing.Put("", signingKey{ID: l.first.KeyID(), First: l.first.KeyID()})
	l.keys.Put(l.first.KeyID(), string(l.first.PublicKeyPEM()))
}

var opPublicKey = defineQuery("public_key", func(w *term, id string) (string, error) {
	key, known := w.log.keys.Committed()[cmp.Or(id, w.log.signing.Committed()[""].ID)]
	if !known {
		return "", readback.NotFoundf("this ledger has never signed with a key %q", id)
	}
	return key, nil
})

// PublicKey gives the key with that id as PEM, or the current one for an empty id.
func (l *Ledger) PublicKey(ctx context.Context, id string) (string, error) {
	return opPublicKey.Call(ctx, l.node, id)
}
