package blob

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/readback/readback/internal/secrets"
)

const sealingMark = "sealing-"

// Sealing marks a salt, so that all parts stored under it are encrypted with a key made from it.
// The mark travels with the salt, so no reader or writer of parts can overlook it.
func Sealing(salt string) string { return sealingMark + salt }

// cipherOf is nil for a salt without the mark.
func cipherOf(salt string) (cipher.AEAD, error) {
	if !strings.HasPrefix(salt, sealingMark) {
		return nil, nil //nolint:nilnil // no cipher is an answer
	}
	key, err := hkdf.Key(sha256.New, []byte(salt), []byte("readback"), "evidence parts", secrets.KeySize)
	if err != nil {
		return nil, err
	}
	return secrets.NewCipher(key)
}

func seal(salt string, data []byte) ([]byte, error) {
	gcm, err := cipherOf(salt)
	if gcm == nil {
		return data, err
	}
	return gcm.Seal(nil, nil, data, nil), nil
}

func unseal(salt string, data []byte) ([]byte, error) {
	gcm, err := cipherOf(salt)
	if gcm == nil || len(data) == 0 {
		return data, err
	}
	if data, err = gcm.Open(nil, nil, data, nil); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return data, nil
}
