package receipts

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/promotion"
)

// The predicate types of the log's other leaves. The subject of both is the version tuple, as JSON.
const (
	RegistrationType = "urn:readback:registration:v1"
	DecisionType     = "urn:readback:decision:v1"
)

// Decision is what a signed decision states: the change, and everything that it was worked out from.
type Decision struct {
	readback.DecisionChange
	Terms    promotion.Terms    `json:"terms"`
	Evidence promotion.Evidence `json:"evidence"`
	// Follows is the digest of the registration's previous decision or, for the first, of the registration.
	Follows string `json:"follows"`
}

// SignRegistration attests a registration. The digest is that of the statement.
func (s *Signer) SignRegistration(r readback.Registration) (bundle []byte, digest string, err error) {
	return s.attestTuple(r.Tuple, RegistrationType, r)
}

// SignDecision attests a decision, unless its inputs give another.
func (s *Signer) SignDecision(d Decision) (bundle []byte, digest string, err error) {
	if err := d.validate(); err != nil {
		return nil, "", err
	}
	return s.attestTuple(d.Tuple, DecisionType, d)
}

func (s *Signer) attestTuple(tuple readback.Tuple, predicateType string, predicate any) (bundle []byte, digest string, err error) {
	subject, err := wire.Marshal(tuple)
	if err != nil {
		return nil, "", fmt.Errorf("encode the version tuple: %w", err)
	}
	return s.attest("tuple", subject, predicateType, predicate)
}

// VerifyRegistration checks a signed registration offline, and gives it with its statement's digest.
func VerifyRegistration(bundle, publicKeyPEM []byte) (_ *readback.Registration, digest string, _ error) {
	return openAs[readback.Registration](bundle, publicKeyPEM, RegistrationType)
}

// VerifyDecision checks a signed decision offline, and works it out again from the inputs that it states.
func VerifyDecision(bundle, publicKeyPEM []byte) (_ *Decision, digest string, _ error) {
	d, digest, err := openAs[Decision](bundle, publicKeyPEM, DecisionType)
	if err == nil {
		err = d.validate()
	}
	if err != nil {
		return nil, "", err
	}
	return d, digest, nil
}

func openAs[P any](bundle, publicKeyPEM []byte, predicateType string) (_ *P, digest string, _ error) {
	signed, err := openBundle(bundle, publicKeyPEM, predicateType)
	if err != nil {
		return nil, "", err
	}
	predicate := new(P)
	if err := json.Unmarshal(signed.predicate, predicate); err != nil {
		return nil, "", fmt.Errorf("the predicate is not valid: %w", err)
	}
	return predicate, signed.digest, nil
}

func (d *Decision) validate() error {
	want := d.Terms.Decide(d.Evidence)
	if want == readback.Promote && d.Retired != "" {
		want = readback.Hold
	}
	if want != d.Decision {
		return fmt.Errorf("the decision says %s, but its inputs give %s", d.Decision, want)
	}
	return nil
}
