package receipts

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/readback/readback"
)

// Statement is a receipt whose signature holds.
type Statement struct {
	// Digest names the receipt: it is the SHA-256 of the signed statement.
	Digest string `json:"digest"`
	// SubjectDigest is the SHA-256 of the [Subject] that it attests.
	SubjectDigest string    `json:"subject_digest"`
	Predicate     Predicate `json:"predicate"`
}

// Verify checks a receipt offline. It trusts the given key and nothing that the
// bundle says about keys. It cannot tell whether a later receipt supersedes this one.
func Verify(bundle, publicKeyPEM []byte) (*Statement, error) {
	signed, err := openBundle(bundle, publicKeyPEM, PredicateType)
	if err != nil {
		return nil, err
	}
	var p struct {
		Predicate
		// A pointer tells an absent verdict from UNKNOWN.
		Verdict *readback.Verdict `json:"verdict"`
	}
	if err := json.Unmarshal(signed.predicate, &p); err != nil {
		return nil, fmt.Errorf("the receipt's predicate is not valid: %w", err)
	}
	if p.Verdict == nil {
		return nil, errors.New("the receipt has no verdict")
	}
	p.Predicate.Verdict = *p.Verdict
	if err := p.validate(); err != nil {
		return nil, fmt.Errorf("the receipt is not valid: %w", err)
	}
	return &Statement{Digest: signed.digest, SubjectDigest: signed.subjectDigest, Predicate: p.Predicate}, nil
}

// CheckSubject reports an error unless subject is, byte for byte, what the receipt attests.
func (st *Statement) CheckSubject(subject []byte) error {
	got := digestOf(subject)
	if got == st.SubjectDigest {
		return nil
	}
	if digestOf(bytes.TrimSpace(asText(subject))) == st.SubjectDigest {
		return errors.New("the subject gained a line ending, space or byte order mark when it was saved; save its exact bytes, as `curl -o` does")
	}
	return fmt.Errorf("the receipt is not about this subject: it attests %s, and the subject is %s", st.SubjectDigest, got)
}
