package blob

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"strings"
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
	key, err := hkdf.Key(sha256.New, []byte(salt), []byte("readback"), "evidence parts", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func seal(salt string, data []byte) ([]byte, error) {
	aead, err := cipherOf(salt)
	if aead == nil {
		return data, err
	}
	return aead.Seal(nil, nil, data, nil), nil
}

func unseal(salt string, data []byte) ([]byte, error) {
	aead, err := cipherOf(salt)
	if aead == nil || len(data) == 0 {
		return data, err
	}
	if data, err = aead.Open(nil, nil, data, nil); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return data, nil
}
