package receipts

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback/internal/wire"
)

const (
	// RotationType marks the leaf in which a key hands over to the next.
	RotationType = "urn:readback:key-rotation:v1"
	// acceptanceType marks the next key's own statement, inside that leaf.
	acceptanceType = "urn:readback:key-acceptance:v1"
)

// Rotation is a change of the signing key. The old key signs its leaf, and the new key every later one.
type Rotation struct {
	// Old and New are public keys, as PEM.
	Old       string    `json:"old"`
	New       string    `json:"new"`
	Leaf      uint64    `json:"leaf"`
	RotatedBy string    `json:"rotated_by"`
	RotatedAt time.Time `json:"rotated_at"`
}

// handover is what the old key signs: a rotation, with the new key's bundle that states the same.
type handover struct {
	Rotation
	Acceptance json.RawMessage `json:"acceptance"`
}

// Rotations are the bundles of a log's key rotations, oldest first. They need not come from a trusted place.
type Rotations struct {
	Bundles []json.RawMessage `json:"rotations"`
}

// Leaves gives the place in the log that each rotation states. It checks no signature.
func (r Rotations) Leaves() (leaves []uint64, _ error) {
	for i, bundle := range r.Bundles {
		claimed, err := peek[Rotation](bundle)
		if err != nil {
			return nil, fmt.Errorf("key rotation %d: %w", i+1, err)
		}
		leaves = append(leaves, claimed.Predicate.Leaf)
	}
	return leaves, nil
}

// Within leaves out the rotations that came after the log had that size.
func (r Rotations) Within(size uint64) (Rotations, error) {
	leaves, err := r.Leaves()
	n, _ := slices.BinarySearch(leaves, size)
	return Rotations{r.Bundles[:n]}, err
}

// ErrNotVouched is wrapped when sound rotations do not have the trusted key among theirs.
var ErrNotVouched = errors.New("the log's keys are not vouched for")

// SignRotation has each key vouch for the other. It fills in r.Old and r.New.
func (s *Signer) SignRotation(next *Signer, r *Rotation) (bundle []byte, err error) {
	r.Old, r.New = string(s.publicPEM), string(next.publicPEM)
	acceptance, _, err := next.attest("key", s.publicPEM, acceptanceType, r)
	if err != nil {
		return nil, err
	}
	bundle, _, err = s.attest("key", next.publicPEM, RotationType, handover{*r, acceptance})
	return bundle, err
}

// peek reads a bundle's statement unchecked, to learn how to check it.
func peek[P any](bundle []byte) (st statement[P], _ error) {
	b, err := decodeBundle(bundle)
	if err != nil {
		return st, err
	}
	if b.Envelope == nil {
		return st, errors.New("the bundle has no dsseEnvelope")
	}
	payload, err := base64.StdEncoding.DecodeString(b.Envelope.Payload)
	if err == nil {
		err = wire.Unmarshal(payload, &st)
	}
	if err != nil {
		return st, fmt.Errorf("the bundle's payload is damaged: %w", err)
	}
	return st, nil
}

// openRotation checks that both of the keys that a rotation names have signed it.
func openRotation(bundle []byte) (*Rotation, error) {
	claimed, err := peek[Rotation](bundle)
	if err != nil {
		return nil, err
	}
	h, _, err := openAs[handover](bundle, []byte(claimed.Predicate.Old), RotationType)
	if err != nil {
		return nil, fmt.Errorf("the old key did not sign it: %w", err)
	}
	accepted, _, err := openAs[Rotation](h.Acceptance, []byte(h.New), acceptanceType)
	if err != nil {
		return nil, fmt.Errorf("the new key did not sign it: %w", err)
	}
	if h.Old != claimed.Predicate.Old || accepted.Old != h.Old || accepted.New != h.New || accepted.Leaf != h.Leaf {
		return nil, errors.New("the two keys signed different rotations")
	}
	return &h.Rotation, nil
}

// Keyring is a log's keys, each tied to one trusted key by rotations.
type Keyring struct {
	keys []term
}

// A term is a key, with the first leaf that it signs.
type term struct {
	pem  []byte
	id   string
	from uint64
}

// FollowKeys follows rotations forwards and backwards from a trusted public key, offline.
// Without rotations the keyring has that key alone.
func FollowKeys(trustedPEM []byte, rotations Rotations) (*Keyring, error) {
	_, trusted, err := loadVerifier(trustedPEM)
	if err != nil {
		return nil, err
	}
	k := &Keyring{keys: []term{{pem: trustedPEM, id: trusted}}}
	for i, bundle := range rotations.Bundles {
		if err := k.extend(bundle, i == 0); err != nil {
			return nil, fmt.Errorf("key rotation %d: %w", i+1, err)
		}
	}
	if k.byID(trusted) == nil {
		return nil, fmt.Errorf("no rotation leads to or from the trusted key %q, so %w", trusted, ErrNotVouched)
	}
	return k, nil
}

func (k *Keyring) extend(bundle []byte, first bool) error {
	r, err := openRotation(bundle)
	if err != nil {
		return err
	}
	_, oldID, oldErr := loadVerifier([]byte(r.Old))
	_, newID, newErr := loadVerifier([]byte(r.New))
	if err := errors.Join(oldErr, newErr); err != nil {
		return err
	}
	if first {
		k.keys[0] = term{pem: []byte(r.Old), id: oldID}
	}
	if last := k.keys[len(k.keys)-1]; last.id != oldID || r.Leaf < last.from || k.byID(newID) != nil {
		return errors.New("it does not follow the one before")
	}
	k.keys = append(k.keys, term{[]byte(r.New), newID, r.Leaf + 1})
	return nil
}

func (k *Keyring) byID(id string) []byte {
	if i := slices.IndexFunc(k.keys, func(t term) bool { return t.id == id }); i >= 0 {
		return k.keys[i].pem
	}
	return nil
}

// At gives, as PEM, the only key that may sign the leaf with that index or a checkpoint of that size.
func (k *Keyring) At(leaf uint64) []byte {
	i := len(k.keys) - 1
	for k.keys[i].from > leaf {
		i--
	}
	return k.keys[i].pem
}

// For gives the key that a bundle names or, if the keyring lacks it, the newest.
// Where the bundle's place in the log is proved, use [Keyring.At], which also refuses a retired key.
func (k *Keyring) For(bundle []byte) []byte {
	if hint, err := KeyHint(bundle); err == nil && k.byID(hint) != nil {
		return k.byID(hint)
	}
	return k.keys[len(k.keys)-1].pem
}

// OpenLatest is [Keyring.OpenCheckpoint] for a checkpoint that stands for the whole log. Only the newest key
// may sign that: a retired one could otherwise cut the log back to its own time for whoever trusts a later one.
func (k *Keyring) OpenLatest(signed []byte) (Checkpoint, error) {
	c, err := k.OpenCheckpoint(signed)
	if err != nil {
		return Checkpoint{}, err
	}
	if from := k.keys[len(k.keys)-1].from; c.Size < from {
		return Checkpoint{}, fmt.Errorf("the checkpoint is older than the last key rotation: that is leaf %d, and the log has %d leaves, so it was cut or emptied", from-1, c.Size)
	}
	return c, nil
}
