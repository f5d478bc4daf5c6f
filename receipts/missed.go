package receipts

import "github.com/readback/readback"

// MissedType is the predicate type of a leaf that records missed slots. Its subject is the version tuple, as JSON.
const MissedType = "urn:readback:missed:v1"

// SignMissed attests that a monitor's slots went by without a run.
func (s *Signer) SignMissed(m readback.MissedSlots) ([]byte, error) {
	bundle, _, err := s.attestTuple(m.Tuple, MissedType, m)
	return bundle, err
}

// VerifyMissed checks a signed record of missed slots offline.
func VerifyMissed(bundle, publicKeyPEM []byte) (*readback.MissedSlots, error) {
	m, _, err := openAs[readback.MissedSlots](bundle, publicKeyPEM, MissedType)
	return m, err
}
