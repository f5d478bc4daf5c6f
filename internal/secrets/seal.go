package secrets

import (
	"crypto/cipher"
	"crypto/sha256"
	"fmt"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/wire"
)

// An entry is what is encrypted.
type entry struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
	// Revision is kept here only where the backend has none of its own.
	Revision uint64 `json:"revision,omitzero"`
}

// slotOf is where a secret is kept: a name that suits any file system and any subject.
func slotOf(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }

// A sealer binds each entry to its slot, so that one secret cannot be put in another's place.
type sealer struct{ aead cipher.AEAD }

func newSealer(dir datadir.Dir) (s sealer, err error) {
	key, err := dir.ReadOrCreate(datadir.VaultKey, NewKey)
	if err != nil {
		return s, err
	}
	if s.aead, err = NewCipher(key); err != nil {
		return s, fmt.Errorf("%s is damaged: %w", dir.Path(datadir.VaultKey), err)
	}
	return s, nil
}

func (s sealer) seal(e entry) ([]byte, error) {
	if len(e.Data) > MaxSize {
		return nil, fmt.Errorf("the secret is over the limit of %d MiB", MaxSize>>20)
	}
	plain, err := wire.Marshal(e)
	if err != nil {
		return nil, err
	}
	return s.aead.Seal(nil, nil, plain, []byte(slotOf(e.Name))), nil
}

func (s sealer) open(slot string, sealed []byte) (e entry, _ error) {
	plain, err := s.aead.Open(nil, nil, sealed, []byte(slot))
	if err != nil {
		return e, fmt.Errorf("the vault's entry %s is damaged, or was not saved with this %s", slot, datadir.VaultKey)
	}
	return e, wire.Unmarshal(plain, &e)
}
