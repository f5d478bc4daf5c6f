package ledger

import "context"

var opSignManifest = defineQuery("sign_manifest", func(w *writer, manifest []byte) ([]byte, error) {
	signer, err := w.unlock(w.signing.committed[""])
	if err != nil {
		return nil, err
	}
	return signer.SignManifest(manifest)
})

// SignManifest attests an evidence pack's manifest, with the newest key whose rotation is committed.
func (l *Ledger) SignManifest(ctx context.Context, manifest []byte) ([]byte, error) {
	return opSignManifest.call(ctx, l, manifest)
}
