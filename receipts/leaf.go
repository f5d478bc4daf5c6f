package receipts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/readback/readback"
)

// Page is a stretch of the log. Each leaf is a bundle, in the exact bytes that were hashed.
type Page struct {
	Leaves []json.RawMessage `json:"leaves"`
	// Next is the index after the stretch.
	Next uint64 `json:"next"`
}

// Leaf is a record of the log whose signature holds. At most one pointer is set; none is for a kind that is not known here.
type Leaf struct {
	Receipt      *Statement
	Registration *readback.Registration
	Decision     *Decision
	Rotation     *Rotation
	Missed       *readback.MissedSlots
	// Digest is that of a registration's or a decision's statement.
	Digest string
}

// OpenLeaf checks a leaf of any kind with the key that was in force at its index.
func (k *Keyring) OpenLeaf(index uint64, bundle []byte) (leaf Leaf, _ error) {
	claimed, err := peek[struct{}](bundle)
	if err != nil {
		return leaf, err
	}
	key, stated := k.At(index), index
	switch claimed.PredicateType {
	case PredicateType:
		leaf.Receipt, err = Verify(bundle, key)
	case RegistrationType:
		if leaf.Registration, leaf.Digest, err = VerifyRegistration(bundle, key); err == nil {
			stated = leaf.Registration.Leaf
		}
	case DecisionType:
		if leaf.Decision, leaf.Digest, err = VerifyDecision(bundle, key); err == nil {
			stated = leaf.Decision.Leaf
		}
	case MissedType:
		if leaf.Missed, err = VerifyMissed(bundle, key); err == nil {
			stated = leaf.Missed.Leaf
		}
	case RotationType:
		if leaf.Rotation, err = openRotation(bundle); err == nil {
			stated = leaf.Rotation.Leaf
		}
	default:
		_, err = openBundle(bundle, key, claimed.PredicateType)
	}
	switch r, next := leaf.Rotation, k.At(index+1); {
	case err != nil:
		return Leaf{}, err
	case stated != index:
		return Leaf{}, fmt.Errorf("it was signed as leaf %d, so an earlier leaf was dropped or added", stated)
	case r == nil && !bytes.Equal(key, next), r != nil && (r.Old != string(key) || r.New != string(next)):
		return Leaf{}, errors.New("the log and its list of key rotations differ here")
	}
	return leaf, nil
}
