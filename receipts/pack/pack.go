// Package pack puts all that a run's verdict rests on into one zip, and checks such a zip offline.
//
// [Contents.Build] makes one. [Verify] needs nothing but the pack and a public key. Every byte
// is bound: the members fix the zip's headers, a signed manifest fixes the members, and the
// manifest's signature has one spelling.
package pack

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

const (
	manifestName    = "manifest.json"
	signatureName   = "manifest.sigstore.json"
	subjectName     = "subject.json"
	contractName    = "contract.json"
	checkpointName  = "log/checkpoint.txt"
	rotationsName   = "log/rotations.json"
	consistencyName = "log/consistency.json"
)

func rotationProofName(n int) string { return fmt.Sprintf("log/rotation-%d.proof.json", n) }

func receiptName(n int) string { return fmt.Sprintf("receipts/%d.json", n) }

// subjectNameOf names the subject of an attempt, in a pack whose newest receipt judges the attempt last.
func subjectNameOf(attempt, last int) string {
	if attempt == last {
		return subjectName
	}
	return fmt.Sprintf("attempts/%d.subject.json", attempt)
}

func proofName(n int) string { return fmt.Sprintf("log/inclusion-%d.json", n) }

func valueName(source, digest string) string { return attachmentName(source, "json", digest) }

var unsafeInName = regexp.MustCompile(`[^\w.-]|^[.-]`)

// attachmentName has part of the digest, so readings that found the same share a member.
func attachmentName(source, name, digest string) string {
	name = fmt.Sprintf("%.60s.%.16s.%.60s", source, strings.TrimPrefix(digest, "hmac-sha256:"), name)
	return "evidence/" + unsafeInName.ReplaceAllString(name, "_")
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// manifest is the server's word that, as of the pack's checkpoint, the run has these receipts and no other.
type manifest struct {
	Run      readback.RunID `json:"run"`
	Receipts int            `json:"receipts"`
	Erased   bool           `json:"erased"`
	PackedAt time.Time      `json:"packed_at"`
	// Members has the digest of every member but the manifest and its signature.
	Members map[string]string `json:"members"`
}

// Contents is what a pack is made from.
type Contents struct {
	Run *readback.Run
	// Start is what was read when the run opened.
	Start []readback.Evidence
	// Salt, Contract and Stored are not used for an erased run.
	Salt string
	// Contract is the canonical JSON of the version to which the run was bound.
	Contract []byte
	// Stored gives, by its digest, evidence that the run does not hold itself.
	Stored func(digest string) ([]byte, error)
	// Baselines has, by source, what a monitor's run was compared with, as far as that is still kept.
	Baselines map[string][]byte
	// Receipts has all of the run's, oldest first.
	Receipts   []Logged
	Checkpoint []byte
	// Rotations ends with the key that signed Checkpoint.
	Rotations receipts.Rotations
	// RotationProofs has the place of each rotation in the log.
	RotationProofs []receipts.Inclusion
	// Consistency, if set, leads from an earlier size of the log to Checkpoint.
	Consistency *receipts.Consistency
	PackedAt    time.Time
}

// Logged is a receipt with its place in the log.
type Logged struct {
	Bundle []byte
	Proof  receipts.Inclusion
}

// Build gives the pack. Sign is [receipts.Signer.SignManifest] of the key that signed the checkpoint.
func (c Contents) Build(sign func(manifest []byte) ([]byte, error)) ([]byte, error) {
	m, err := c.members()
	if err != nil {
		return nil, err
	}
	return m.seal(manifest{Run: c.Run.ID, Receipts: len(c.Receipts), Erased: c.Run.Erased, PackedAt: c.PackedAt.UTC()}, sign)
}

func (c Contents) members() (_ members, err error) {
	m := members{checkpointName: c.Checkpoint}
	proofs := map[string]any{}
	for i, r := range c.Receipts {
		m[receiptName(i+1)], proofs[proofName(i+1)] = r.Bundle, r.Proof
	}
	if len(c.Rotations.Bundles) > 0 {
		proofs[rotationsName] = c.Rotations
	}
	for i, proof := range c.RotationProofs {
		proofs[rotationProofName(i+1)] = proof
	}
	if c.Consistency != nil {
		proofs[consistencyName] = c.Consistency
	}
	for name, proof := range proofs {
		if m[name], err = wire.Marshal(proof); err != nil {
			return nil, err
		}
	}
	if c.Run.Erased {
		return m, nil
	}
	m[contractName] = c.Contract
	for attempt, last := 1, c.Run.AttemptOf(len(c.Receipts)); attempt <= last; attempt++ {
		m[subjectNameOf(attempt, last)] = receipts.SubjectOf(c.Run, attempt, c.Salt)
	}
	c.addBaselines(m)
	return m, c.addEvidence(m)
}

func (c Contents) addEvidence(m members) error {
	size := 0
	add := func(name, digest string, data []byte) (err error) {
		if _, has := m[name]; has || digest == "" {
			return nil
		}
		if data == nil {
			if data, err = c.Stored(digest); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		if m[name], size = data, size+len(data); size > MaxSize {
			return ErrTooLarge
		}
		return nil
	}
	var start []readback.Evidence
	if c.Run.New != "" { // or no receipt states it
		start = c.Start
	}
	for n := 1; n <= len(c.Receipts); n++ {
		for _, e := range slices.Concat(c.Run.Before, start, c.Run.SourcesOf(n)) {
			if err := add(valueName(e.Name, e.Digest), e.Digest, e.Value); err != nil {
				return err
			}
			for _, a := range e.Attachments {
				if err := add(attachmentName(e.Name, a.Name, a.Digest), a.Digest, a.Data); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// seal adds the manifest and its signature to the members, and gives their zip.
func (m members) seal(list manifest, sign func([]byte) ([]byte, error)) (_ []byte, err error) {
	list.Members = map[string]string{}
	for name, data := range m {
		list.Members[name] = digestOf(data)
	}
	if m[manifestName], err = json.Marshal(list, json.Deterministic(true), jsontext.WithIndent("  ")); err != nil {
		return nil, err
	}
	if m[signatureName], err = sign(m[manifestName]); err != nil {
		return nil, err
	}
	var file bytes.Buffer
	if err := m.write(&file); err != nil {
		return nil, err
	}
	return file.Bytes(), checkEnd(file.Bytes())
}
