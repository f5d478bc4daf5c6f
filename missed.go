package readback

import "time"

// MissedSlots is an unbroken stretch of a monitor's slots that went by without a run. It is a leaf of the log.
type MissedSlots struct {
	Family string `json:"family"`
	Tuple
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Counting has the registration in which each counts as UNKNOWN, if any, and the ordinal of the first.
	Counting   Counting  `json:"counting,omitzero"`
	RecordedAt time.Time `json:"recorded_at"`
	// Leaf is its number in the log.
	Leaf uint64 `json:"leaf"`
}
