package receipts

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"

	"github.com/readback/readback/internal/secrets"
)

// NewSuccessor makes a key, and gives it also in an encrypted form that only s can open.
func (s *Signer) NewSuccessor() (next *Signer, sealed []byte, err error) {
	pem, err := NewKey()
	if err != nil {
		return nil, nil, err
	}
	gcm, err := s.sealer()
	if err != nil {
		return nil, nil, err
	}
	next, err = LoadSigner(pem)
	return next, gcm.Seal(nil, nil, pem, nil), err
}

// OpenSuccessor reads a key that [Signer.NewSuccessor] encrypted.
func (s *Signer) OpenSuccessor(sealed []byte) (*Signer, error) {
	gcm, err := s.sealer()
	if err != nil {
		return nil, err
	}
	pem, err := gcm.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, fmt.Errorf("decrypt the rotated signing key: %w", err)
	}
	return LoadSigner(pem)
}

func (s *Signer) sealer() (cipher.AEAD, error) {
	secret, err := s.private.Bytes()
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "readback signing key succession", secrets.KeySize)
	if err != nil {
		return nil, err
	}
	return secrets.NewCipher(key)
}
