package readback

import "time"

// Lasting is the second reading that a contract's `lasts` asks for after a VERIFIED.
type Lasting struct {
	DueAt time.Time `json:"due_at"`
	// BeganAt and EndedAt are when the reading did.
	BeganAt time.Time `json:"began_at,omitzero"`
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Issued numbers, from 1, the receipt that the reading led to. It stays 0 if the outcome lasted.
	Issued int `json:"issued,omitzero"`
	// EarlierSources is the evidence of the VERIFIED that this receipt superseded.
	EarlierSources []Evidence `json:"earlier_sources,omitempty"`
}

// AwaitsLasting reports whether the run is VERIFIED, and is still to be read once more.
func (r *Run) AwaitsLasting() bool {
	return r.Lasts != nil && r.Lasts.EndedAt.IsZero() && !r.Erased && r.Verdict != nil && *r.Verdict == Verified
}
