package receipts

import (
	"bytes"
	"crypto/elliptic"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"

	"github.com/go-json-experiment/json"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
)

// ManifestType marks a statement whose subject is the manifest of an evidence pack.
const ManifestType = "urn:readback:pack:v1"

// SignManifest attests a pack's manifest.
func (s *Signer) SignManifest(manifest []byte) ([]byte, error) {
	bundle, _, err := s.attest("manifest", manifest, ManifestType, struct{}{})
	if err != nil {
		return nil, err
	}
	return exactBundle(bundle, s.keyID)
}

// VerifyManifest checks that a bundle attests a pack's manifest. Nothing else in a pack
// binds that bundle, so it must also be spelt exactly as [Signer.SignManifest] spells it.
func VerifyManifest(bundle, manifest, publicKeyPEM []byte) error {
	signed, err := openBundle(bundle, publicKeyPEM, ManifestType)
	if err != nil {
		return err
	}
	if signed.subjectDigest != digestOf(manifest) {
		return errors.New("the manifest was changed after signing")
	}
	_, id, err := loadVerifier(publicKeyPEM)
	if err != nil {
		return err
	}
	if exact, err := exactBundle(bundle, id); err != nil || !bytes.Equal(exact, bundle) {
		return errors.New("the signature holds, but its bundle was rewritten after signing")
	}
	return nil
}

// exactBundle removes what anyone could vary without the key: the hint, the layout, spare
// bits in base64, and the choice between s and -s, which ECDSA accepts alike.
func exactBundle(bundle []byte, keyID string) ([]byte, error) {
	b, err := decodeBundle(bundle)
	if err != nil {
		return nil, err
	}
	envelope := b.Envelope
	payload, payloadErr := base64.StdEncoding.DecodeString(envelope.Payload)
	der, sigErr := base64.StdEncoding.DecodeString(envelope.Signatures[0].Sig)
	var sig struct{ R, S *big.Int }
	_, derErr := asn1.Unmarshal(der, &sig)
	if err := errors.Join(payloadErr, sigErr, derErr); err != nil {
		return nil, err
	}
	if negated := new(big.Int).Sub(elliptic.P256().Params().N, sig.S); negated.Cmp(sig.S) < 0 {
		sig.S = negated
	}
	if der, err = asn1.Marshal(sig); err != nil {
		return nil, err
	}
	b.Material.PublicKey.Hint = keyID
	envelope.Payload, envelope.Signatures[0].Sig = base64.StdEncoding.EncodeToString(payload), base64.StdEncoding.EncodeToString(der)
	return json.Marshal(b)
}

// TypeHint gives the predicate type that a bundle's statement claims, or "" if it cannot be
// read. No signature is checked, so it only helps to choose how to verify the bundle.
func TypeHint(bundle []byte) string {
	st, err := peek[struct{}](bundle)
	if err != nil {
		return ""
	}
	return st.PredicateType
}

// ReadSubject undoes [Subject]. The run has only the fields that a subject holds.
func ReadSubject(subject []byte) (_ *readback.Run, salt string, _ error) {
	var r record
	if err := wire.Unmarshal(subject, &r); err != nil {
		return nil, "", fmt.Errorf("the subject is not a run's record: %w", err)
	}
	run := &readback.Run{
		ID: readback.RunID(r.Run), ContractDigest: r.ContractDigest, OpenedBy: r.OpenedBy, OpenedAt: r.OpenedAt,
		Opening: readback.Opening{Contract: r.Contract, Key: r.Key, Params: []byte(r.Params), Versions: r.Versions},
	}
	if c := r.Claim; c != nil {
		run.Claim = &readback.Claim{Status: readback.Status(c.Status), Output: []byte(c.Output), By: c.By, At: c.At}
	}
	return run, r.Salt, nil
}
