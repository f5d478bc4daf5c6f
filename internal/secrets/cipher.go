package secrets

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
)

// KeySize is that of AES-256.
const KeySize = 32

// NewKey makes the bytes of a key.
func NewKey() ([]byte, error) {
	key := make([]byte, KeySize)
	_, err := rand.Read(key)
	return key, err
}

// NewCipher gives the one cipher for all that Readback stores encrypted: AES-GCM that draws its own nonces, and keeps each
// before its ciphertext. Stored data depends on it, so it cannot change.
func NewCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
