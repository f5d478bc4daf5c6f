package receipts

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/dsse"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Signer signs with one ECDSA P-256 key. It is safe for concurrent use.
type Signer struct {
	private   *ecdsa.PrivateKey
	plain     signature.Signer
	envelopes signature.Signer
	publicPEM []byte
	keyID     string
}

// NewKey makes a private key, as unencrypted PEM.
func NewKey() (pem []byte, err error) {
	pem, _, err = cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), nil)
	return pem, err
}

// LoadSigner reads a private key such as [NewKey] makes.
func LoadSigner(pem []byte) (*Signer, error) {
	parsed, err := cryptoutils.UnmarshalPEMToPrivateKey(asText(pem), nil)
	if err != nil {
		return nil, fmt.Errorf("the signing key is not an unencrypted private key in PEM form: %w", err)
	}
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok || key.Curve != elliptic.P256() {
		return nil, errors.New("the signing key is not an ECDSA P-256 key")
	}
	signer, err := signature.LoadECDSASigner(key, crypto.SHA256)
	if err != nil {
		return nil, fmt.Errorf("load the signing key: %w", err)
	}
	der, err := cryptoutils.MarshalPublicKeyToDER(key.Public())
	if err != nil {
		return nil, fmt.Errorf("encode the public key: %w", err)
	}
	return &Signer{
		private:   key,
		plain:     signer,
		envelopes: dsse.WrapSigner(signer, payloadType),
		publicPEM: cryptoutils.PEMEncode(cryptoutils.PublicKeyPEMType, der),
		keyID:     keyID(der),
	}, nil
}

// PublicKeyPEM gives the key that checks this signer's receipts.
func (s *Signer) PublicKeyPEM() []byte { return bytes.Clone(s.publicPEM) }

// KeyID names the key as a bundle's hint does: the base64 of the SHA-256 of its DER form.
func (s *Signer) KeyID() string { return s.keyID }

func keyID(der []byte) string {
	sum := sha256.Sum256(der)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func loadVerifier(pem []byte) (verifier signature.Verifier, id string, err error) {
	parsed, err := cryptoutils.UnmarshalPEMToPublicKey(asText(pem))
	if err != nil {
		return nil, "", fmt.Errorf("the key is not a public key in PEM form: %w", err)
	}
	key, ok := parsed.(*ecdsa.PublicKey)
	if !ok || key.Curve != elliptic.P256() {
		return nil, "", errors.New("the key is not an ECDSA P-256 key, so it signed no receipt")
	}
	der, err := cryptoutils.MarshalPublicKeyToDER(key)
	if err != nil {
		return nil, "", fmt.Errorf("encode the public key: %w", err)
	}
	verifier, err = signature.LoadECDSAVerifier(key, crypto.SHA256)
	return verifier, keyID(der), err
}

// asText reads a saved file by its byte order mark, if an editor or a shell gave it one.
func asText(file []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // the decoders replace what they cannot read
	return text
}
