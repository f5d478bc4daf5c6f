package ledger

import (
	"cmp"
	"context"
	"net/http"

	"github.com/readback/readback"
)

// recordKey keeps the writer's public key before it signs anything, so that its
// receipts can still be checked when the private key is gone.
func (t *tx) recordKey() error {
	if _, known := t.keys.get(t.Signer.KeyID()); known {
		return nil
	}
	if len(t.keys.committed) > 0 {
		t.Log.Warn("signing with a key that this ledger has not seen; whoever pinned the earlier key needs this one too", "key", t.Signer.KeyID())
	}
	t.keys.put(t.Signer.KeyID(), string(t.Signer.PublicKeyPEM()))
	return nil
}

var opPublicKey = defineQuery("public_key", func(w *writer, id string) (string, error) {
	key, known := w.keys.committed[cmp.Or(id, w.Signer.KeyID())]
	if !known {
		return "", readback.Problemf(http.StatusNotFound, "this ledger has never signed with a key %q", id)
	}
	return key, nil
})

// PublicKey gives the key with that id as PEM, or the current one for an empty id.
func (l *Ledger) PublicKey(ctx context.Context, id string) (string, error) {
	return opPublicKey.call(ctx, l, id)
}
