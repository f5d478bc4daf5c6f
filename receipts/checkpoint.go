package receipts

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sigstore/sigstore/pkg/signature"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Checkpoint is the log at one size. Signed, it is a C2SP tlog-checkpoint.
type Checkpoint struct {
	// Origin names the log, and stays the same when its key changes.
	Origin string    `json:"origin"`
	Size   uint64    `json:"size"`
	Root   tlog.Hash `json:"root"`
}

func (c Checkpoint) text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// CanFollow reports an error if no proof could show that c extends the earlier checkpoint.
func (c Checkpoint) CanFollow(earlier Checkpoint) error {
	switch {
	case c.Origin != earlier.Origin:
		return fmt.Errorf("the log was replaced, or is another one: it is %q, and the earlier checkpoint is of %q", c.Origin, earlier.Origin)
	case c.Size == 0 && earlier.Size > 0:
		return fmt.Errorf("the log was emptied: the earlier checkpoint has %d leaves", earlier.Size)
	case c.Size < earlier.Size:
		return fmt.Errorf("the log was cut, or this copy is older: it has %d leaves, and the earlier checkpoint has %d", c.Size, earlier.Size)
	}
	return nil
}

// noteKey is a key as signed notes have ECDSA: named by the start of its digest, and signing in ASN.1.
type noteKey struct {
	origin, id string
	signer     signature.Signer
	verifier   signature.Verifier
}

func (k noteKey) Name() string { return k.origin }

func (k noteKey) KeyHash() uint32 {
	digest, _ := base64.StdEncoding.DecodeString(k.id) // keyID made it
	return binary.BigEndian.Uint32(digest)
}

func (k noteKey) Sign(text []byte) ([]byte, error) {
	return k.signer.SignMessage(bytes.NewReader(text))
}

func (k noteKey) Verify(text, sig []byte) bool {
	return k.verifier.VerifySignature(bytes.NewReader(sig), bytes.NewReader(text)) == nil
}

// SignCheckpoint gives a checkpoint as a signed note.
func (s *Signer) SignCheckpoint(c Checkpoint) ([]byte, error) {
	return note.Sign(&note.Note{Text: c.text()}, noteKey{origin: c.Origin, id: s.keyID, signer: s.plain})
}

// ParseCheckpointUnsafe reads a signed checkpoint without checking its signature.
func ParseCheckpointUnsafe(signed []byte) (Checkpoint, error) {
	lines := strings.SplitN(string(asNote(signed)), "\n", 4)
	if len(lines) == 4 {
		size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
		root, rootErr := tlog.ParseHash(lines[2])
		if sizeErr == nil && rootErr == nil {
			return Checkpoint{lines[0], size, root}, nil
		}
	}
	return Checkpoint{}, errors.New("this is not a checkpoint, which begins with three lines: the log's name, size and root")
}

// OpenCheckpoint checks that a checkpoint is signed by the key that was in force at its size.
func (k *Keyring) OpenCheckpoint(signed []byte) (Checkpoint, error) {
	c, err := ParseCheckpointUnsafe(signed)
	if err != nil {
		return c, err
	}
	verifier, id, err := loadVerifier(k.At(c.Size))
	if err != nil {
		return Checkpoint{}, err
	}
	_, err = note.Open(asNote(signed), note.VerifierList(noteKey{origin: c.Origin, id: id, verifier: verifier}))
	if _, other := errors.AsType[*note.UnverifiedNoteError](err); other {
		return Checkpoint{}, fmt.Errorf("the checkpoint is not signed by key %q, the one that the trusted key leads to for %d leaves", id, c.Size)
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("the checkpoint was changed after signing: %w", err)
	}
	return c, nil
}

// asNote undoes what editors and shells do to a saved note's line endings.
func asNote(file []byte) []byte {
	return append(bytes.TrimSpace(bytes.ReplaceAll(asText(file), []byte("\r\n"), []byte("\n"))), '\n')
}
