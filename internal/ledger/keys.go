package ledger

import (
	"cmp"
	"context"

	"github.com/readback/readback"
)

// recordKey keeps the log's first public key before it signs anything, so that its
// receipts can still be checked when the private key is gone.
func (t *tx) recordKey() error {
	if _, begun := t.signing.get(""); begun {
		return nil
	}
	t.signing.put("", signingKey{ID: t.Signer.KeyID(), First: t.Signer.KeyID()})
	t.keys.put(t.Signer.KeyID(), string(t.Signer.PublicKeyPEM()))
	return nil
}

var opPublicKey = defineQuery("public_key", func(w *writer, id string) (string, error) {
	key, known := w.keys.committed[cmp.Or(id, w.signing.committed[""].ID)]
	if !known {
		return "", readback.NotFoundf("this ledger has never signed with a key %q", id)
	}
	return key, nil
})

// PublicKey gives the key with that id as PEM, or the current one for an empty id.
func (l *Ledger) PublicKey(ctx context.Context, id string) (string, error) {
	return opPublicKey.call(ctx, l, id)
}
