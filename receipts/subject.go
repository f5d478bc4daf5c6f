package receipts

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
)

// NewSalt makes a run's salt. Without it, nobody can test a guess against a receipt's digests.
func NewSalt() string { return rand.Text() }

// Digest gives the salted digest of evidence: its HMAC-SHA-256, keyed by the salt's text.
func Digest(salt string, data []byte) string {
	mac := hmac.New(sha256.New, []byte(salt))
	mac.Write(data)
	return "hmac-sha256:" + hex.EncodeToString(mac.Sum(nil))
}

// record is frozen. Subjects are derived again on every read, so any change to
// its encoding would part old receipts from their subjects.
type record struct {
	Type           string            `json:"type"`
	Salt           string            `json:"salt"`
	Run            string            `json:"run"`
	Contract       string            `json:"contract"`
	ContractDigest string            `json:"contract_digest"`
	Key            string            `json:"key"`
	Params         jsontext.Value    `json:"params"`
	Versions       map[string]string `json:"versions"`
	OpenedBy       string            `json:"opened_by"`
	OpenedAt       time.Time         `json:"opened_at"`
	Claim          *claimRecord      `json:"claim,omitzero"`
}

type claimRecord struct {
	Status string         `json:"status"`
	Output jsontext.Value `json:"output"`
	By     string         `json:"by"`
	At     time.Time      `json:"at"`
}

// Subject gives the exact bytes that a run's receipts attest: the claim record,
// or the run record where no claim came. Nothing but a further attempt changes
// them after the claim; see [SubjectOf].
//
// It is nil for a run that cannot be written as JSON, which [Signer.Sign] refuses.
func Subject(run *readback.Run, salt string) []byte {
	subject, err := encodeSubject(run, salt)
	if err != nil {
		return nil
	}
	return subject
}

// SubjectOf is [Subject] for the attempt that the run's nth receipt judges, counting from 1.
func SubjectOf(run *readback.Run, n int, salt string) []byte {
	then := *run
	then.Claim = run.ClaimOf(n)
	return Subject(&then, salt)
}

func encodeSubject(run *readback.Run, salt string) ([]byte, error) {
	r := record{
		Type:           "urn:readback:" + subjectName(run) + ":v1",
		Salt:           salt,
		Run:            string(run.ID),
		Contract:       run.Contract,
		ContractDigest: run.ContractDigest,
		Key:            run.Key,
		Params:         orNull(run.Params),
		Versions:       run.Versions,
		OpenedBy:       run.OpenedBy,
		OpenedAt:       run.OpenedAt.UTC(),
	}
	if c := run.Claim; c != nil {
		r.Claim = &claimRecord{Status: string(c.Status), Output: orNull(c.Output), By: c.By, At: c.At.UTC()}
	}
	return wire.Marshal(&r)
}

func subjectName(run *readback.Run) string {
	if run.Claim == nil {
		return "run"
	}
	return "claim"
}

// orNull makes nil and empty alike, as a store may turn one into the other.
func orNull(raw []byte) jsontext.Value {
	if len(raw) == 0 {
		return jsontext.Value("null")
	}
	return raw
}
