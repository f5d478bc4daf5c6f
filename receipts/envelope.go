package receipts

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/sigstore/sigstore/pkg/signature/dsse"

	"github.com/readback/readback/internal/wire"
)

const (
	bundleType    = "application/vnd.dev.sigstore.bundle.v0.3+json"
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
)

// statement is an in-toto Statement v1.
type statement[P any] struct {
	Type          string     `json:"_type"`
	Subject       []resource `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     P          `json:"predicate"`
}

type resource struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
}

// attest signs a predicate of any type about a subject, and gives the bundle and the statement's digest.
func (s *Signer) attest(name string, subject []byte, predicateType string, predicate any) (bundle []byte, digest string, err error) {
	return s.attestDigest(name, sha256Hex(subject), predicateType, predicate)
}

func (s *Signer) attestDigest(name, subjectDigest, predicateType string, predicate any) (bundle []byte, digest string, err error) {
	about := resource{Name: name}
	about.Digest.SHA256 = subjectDigest
	payload, err := wire.Marshal(&statement[any]{statementType, []resource{about}, predicateType, predicate})
	if err != nil {
		return nil, "", fmt.Errorf("encode the statement: %w", err)
	}
	envelope, err := s.envelopes.SignMessage(bytes.NewReader(payload))
	if err != nil {
		return nil, "", fmt.Errorf("sign the statement: %w", err)
	}
	// The key id is base64 and the envelope is JSON already, so neither needs another pass.
	head := `{"mediaType":"` + bundleType + `","verificationMaterial":{"publicKey":{"hint":"` + s.keyID + `"}},"dsseEnvelope":`
	return slices.Concat([]byte(head), envelope, []byte("}")), digestOf(payload), nil
}

// attestation is a statement whose signature holds.
type attestation struct {
	digest, subjectDigest string
	predicate             jsontext.Value
}

// openBundle checks a bundle's signature and form. Unlike wire, the decoder's
// defaults refuse duplicate names, which two readers could take differently.
func openBundle(bundle, publicKeyPEM []byte, predicateType string) (*attestation, error) {
	payload, err := signedPayload(bundle, publicKeyPEM)
	if err != nil {
		return nil, err
	}
	var st statement[jsontext.Value]
	if err := json.Unmarshal(payload, &st); err != nil {
		return nil, fmt.Errorf("the signed payload is not a valid statement: %w", err)
	}
	switch {
	case st.Type != statementType:
		return nil, fmt.Errorf("the statement type is %q, not %q", st.Type, statementType)
	case st.PredicateType != predicateType:
		return nil, fmt.Errorf("the predicate type is %q, not %q", st.PredicateType, predicateType)
	case len(st.Subject) != 1 || len(st.Subject[0].Digest.SHA256) != hex.EncodedLen(sha256.Size):
		return nil, errors.New("the statement does not have exactly one subject with a SHA-256 digest")
	case st.Predicate.Kind() != '{':
		return nil, errors.New("the statement has no predicate")
	}
	return &attestation{digestOf(payload), "sha256:" + st.Subject[0].Digest.SHA256, st.Predicate}, nil
}

type sigstoreBundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	// Only these exact names reach the verifier, whose own decoder ignores case.
	Envelope *struct {
		PayloadType string `json:"payloadType"`
		Payload     string `json:"payload"`
		Signatures  []struct {
			Sig string `json:"sig"`
		} `json:"signatures"`
	} `json:"dsseEnvelope"`
}

func decodeBundle(bundle []byte) (b sigstoreBundle, _ error) {
	if err := json.Unmarshal(asText(bundle), &b); err != nil {
		return b, fmt.Errorf("the receipt is not a Sigstore bundle in JSON: %w", err)
	}
	return b, nil
}

// KeyHint gives the id of the key that a bundle says it was signed with. It is
// not signed, so it only helps to choose among keys that are already trusted.
func KeyHint(bundle []byte) (string, error) {
	b, err := decodeBundle(bundle)
	return b.Material.PublicKey.Hint, err
}

func signedPayload(bundle, publicKeyPEM []byte) ([]byte, error) {
	verifier, id, err := loadVerifier(publicKeyPEM)
	if err != nil {
		return nil, err
	}
	b, err := decodeBundle(bundle)
	if err != nil {
		return nil, err
	}
	switch {
	case b.MediaType != bundleType:
		return nil, fmt.Errorf("this is not a receipt: its mediaType is %q, not %q", b.MediaType, bundleType)
	case b.Envelope == nil:
		return nil, errors.New("the bundle has no dsseEnvelope")
	case b.Envelope.PayloadType != payloadType:
		return nil, fmt.Errorf("the payload type is %q, not %q", b.Envelope.PayloadType, payloadType)
	case len(b.Envelope.Signatures) != 1:
		return nil, fmt.Errorf("the bundle has %d signatures, not one", len(b.Envelope.Signatures))
	}
	envelope, err := json.Marshal(b.Envelope)
	if err != nil {
		return nil, fmt.Errorf("encode the envelope: %w", err)
	}
	var payload []byte
	err = dsse.WrapVerifier(verifier, dsse.WithDecodedPayload(&payload)).VerifySignature(bytes.NewReader(envelope), nil)
	if err == nil {
		return payload, nil
	}
	// The hint is not signed, so it only words the error.
	if hint := b.Material.PublicKey.Hint; hint != id {
		return nil, fmt.Errorf("%w: the receipt names key %q, and the given key is %q", ErrOtherKey, hint, id)
	}
	return nil, fmt.Errorf("the signature does not match, so the receipt was changed after signing: %w", err)
}

func digestOf(data []byte) string { return "sha256:" + sha256Hex(data) }

func sha256Hex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// ErrOtherKey is wrapped when a bundle that fails names another key than the one given.
var ErrOtherKey = errors.New("the signature is not by this key")
