package ledger

import (
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

// ContentKey encrypts the records of sensitive runs. Its zero value can neither seal nor open one.
type ContentKey struct {
	id   string
	aead cipher.AEAD
}

// LoadContentKey reads the bytes of an AES-256 key.
func LoadContentKey(key []byte) (ContentKey, error) {
	if len(key) != secrets.KeySize {
		return ContentKey{}, fmt.Errorf("a content key has %d bytes, and this has %d; restore it from a backup", secrets.KeySize, len(key))
	}
	gcm, err := secrets.NewCipher(key)
	return ContentKey{id: fmt.Sprintf("%.8x", sha256.Sum256(key)), aead: gcm}, err
}

// matches refuses any key but the one that has sealed runs already, if one has.
func (k ContentKey) matches(used string) error {
	if used == "" || used == k.id {
		return nil
	}
	return fmt.Errorf("%w: sensitive runs are encrypted with content key %s, and this server has %s. Nothing is lost: put the right key in keys/content.key and start again",
		errUnusable, used, k.id)
}

var opContentKey = defineQuery("content_key", func(w *writer, _ none) (string, error) { return w.contentKey.committed[""], nil })

// CheckContentKey reports whether this server could take over the sensitive runs.
func (l *Ledger) CheckContentKey(ctx context.Context) error {
	used, err := opContentKey.call(ctx, l, none{})
	if err != nil {
		return err
	}
	return l.ContentKey.matches(used)
}

// newSalt gives a sensitive run a salt that also encrypts its stored evidence.
// The salt is kept only inside the sealed record, so no worker needs the content key.
func newSalt(sensitive bool) string {
	if sensitive {
		return blob.Sealing(receipts.NewSalt())
	}
	return receipts.NewSalt()
}

// outline is all that is stored in the clear of a sensitive run, and all that is left of an erased one.
// It copies only what is known to be safe, so a field added later is sealed and erased.
func (r *Record) outline() *Record {
	return &Record{
		Run: r.Outline(), Revision: r.Revision, Semantics: r.Semantics, TraceGiven: r.TraceGiven, Lot: r.Lot, Task: r.Task,
		Erasure: r.Erasure, SubjectDigest: r.SubjectDigest, JudgedUnder: r.JudgedUnder, Start: readback.OutlineSources(r.Start),
	}
}

// sealedAs binds the ciphertext to one revision of one run.
func (r *Record) sealedAs() []byte { return fmt.Appendf(nil, "%s/%d", r.ID, r.Revision) }

// encode fixes the bytes that an unstaged revision is kept as.
func (r *Record) encode(key ContentKey) (err error) {
	switch {
	case r.encoded != nil:
		return nil
	case r.Sealed != nil:
		return errors.New("a record that is still sealed cannot be revised")
	case r.Erased:
		*r = *r.outline()
	}
	plain, err := wire.Marshal(r)
	if err != nil || r.Erased || !r.Sensitive {
		r.encoded = plain
		return err
	}
	if key.aead == nil {
		return errors.New("there is no content key to encrypt a sensitive run with")
	}
	r.sealed = r.outline()
	r.sealed.Sealed = key.aead.Seal(nil, nil, plain, r.sealedAs())
	r.sealed.encoded, err = wire.Marshal(r.sealed)
	r.encoded = r.sealed.encoded
	return err
}

// unseal replaces each sealed record with the whole one. It passes on the error of the query that gave them.
func (k ContentKey) unseal(records []*Record, err error) ([]*Record, error) {
	if err != nil {
		return nil, err
	}
	for i, r := range records {
		if r.Sealed == nil {
			continue
		}
		if k.aead == nil {
			return nil, fmt.Errorf("there is no content key to decrypt run %s with", r.ID)
		}
		plain, err := k.aead.Open(nil, nil, r.Sealed, r.sealedAs())
		if err != nil {
			return nil, fmt.Errorf("run %s is damaged, or was not encrypted with content key %s", r.ID, k.id)
		}
		if records[i], err = DecodeRecord(plain); err != nil {
			return nil, err
		}
		records[i].encoded, records[i].sealed = r.encoded, r
	}
	return records, nil
}

// atRest is the events as the journal has them, so that no column can be filled from a sensitive run's content.
func (e *Events) atRest() Events {
	kept := *e
	kept.Runs = make([]*Record, len(e.Runs))
	for i, r := range e.Runs {
		if kept.Runs[i] = r; r.sealed != nil {
			kept.Runs[i] = r.sealed
		}
	}
	return kept
}
