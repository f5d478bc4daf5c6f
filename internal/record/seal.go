package record

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/internal/wire"
)

// ContentKey encrypts the records of sensitive runs. Its zero value can neither seal nor open one.
type ContentKey struct {
	id   string
	aead cipher.AEAD
	// veil is a secret that follows from the key.
	veil uuid.UUID
}

// LoadContentKey reads the bytes of an AES-256 key.
func LoadContentKey(key []byte) (ContentKey, error) {
	if len(key) != secrets.KeySize {
		return ContentKey{}, fmt.Errorf("a content key has %d bytes, and this has %d; restore it from a backup", secrets.KeySize, len(key))
	}
	gcm, err := secrets.NewCipher(key)
	return ContentKey{id: fmt.Sprintf("%.8x", sha256.Sum256(key)), aead: gcm, veil: uuid.NewHash(sha256.New(), runSpace, key, 8)}, err
}

// VeiledID gives the id of an opener's run under a key, such that nobody without the content key can work it out.
// Two openers can then use one key, and neither learns of the other.
func (k ContentKey) VeiledID(contract, key, opener string) readback.RunID {
	return readback.RunID(uuid.NewHash(hmac.New(sha256.New, k.veil[:]), runSpace, []byte(contract+"\x00"+opener+"\x00"+key), 5).String())
}

// ID is a fingerprint of the key.
func (k ContentKey) ID() string { return k.id }

// outline is all that is stored in the clear of a sensitive run, and all that is left of an erased one.
// It copies only what is known to be safe, so a field added later, here or by a newer server, is sealed and erased.
func (r *Record) outline() *Record {
	return &Record{
		Run: views.Outline(&r.Run), Revision: r.Revision, Semantics: r.Semantics, TraceGiven: r.TraceGiven, Lot: r.Lot, Task: r.Task, Named: r.Named,
		Erasure: r.Erasure, SubjectDigest: r.SubjectDigest, JudgedUnder: r.JudgedUnder, Start: views.OutlineSources(r.Start), Ancestors: r.Ancestors,
	}
}

// sealedAs binds the ciphertext to one revision of one run.
func (r *Record) sealedAs() []byte { return fmt.Appendf(nil, "%s/%d", r.ID, r.Revision) }

// Encode fixes the bytes that an unstaged revision is kept as.
func (r *Record) Encode(key ContentKey) (err error) {
	switch {
	case r.encoded != nil:
		return nil
	case r.Sealed != nil:
		return errors.New("a record that is still sealed cannot be revised")
	case r.Erased:
		*r = *r.outline()
	}
	plain, err := r.unknown.Marshal(r.stored())
	if err != nil || r.Erased || !r.Sensitive {
		r.encoded = plain
		return err
	}
	if key.aead == nil {
		return errors.New("there is no content key to encrypt a sensitive run with")
	}
	r.sealed = r.outline()
	r.sealed.Sealed = key.aead.Seal(nil, nil, plain, r.sealedAs())
	r.sealed.encoded, err = wire.Marshal(r.sealed.stored())
	r.encoded = r.sealed.encoded
	return err
}

// Unseal replaces each sealed record with the whole one. It passes on the error of the query that gave them.
func (k ContentKey) Unseal(records []*Record, err error) ([]*Record, error) {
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
		if records[i], err = Decode(plain); err != nil {
			return nil, err
		}
		records[i].encoded, records[i].sealed = r.encoded, r
	}
	return records, nil
}

// AtRest is the events as the journal has them, so that no column can be filled from a sensitive run's content.
func (e *Events) AtRest() Events {
	kept := *e
	kept.Runs = make([]*Record, len(e.Runs))
	for i, r := range e.Runs {
		if kept.Runs[i] = r; r.sealed != nil {
			kept.Runs[i] = r.sealed
		}
	}
	return kept
}
