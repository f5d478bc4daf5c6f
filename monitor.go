package readback

import "time"

// Scheduler opens a schedule's runs, and stands as the agent of a slot that has none. No token can have this name.
const Scheduler = "@schedule"

// SlotKind says how a slot came about.
type SlotKind string

// The kinds of slot.
const (
	SlotScheduled SlotKind = "scheduled"
	SlotCatchUp   SlotKind = "catch_up"
	SlotExtra     SlotKind = "extra"
	SlotMissed    SlotKind = "missed" // it has no run
)

// Kind says how the slot came about.
func (s *Slot) Kind() SlotKind {
	switch {
	case s.Extra:
		return SlotExtra
	case s.CatchUp:
		return SlotCatchUp
	}
	return SlotScheduled
}

// Slot marks a run that a monitor's schedule opened. Only such runs move a baseline.
type Slot struct {
	// At is when the slot was due.
	At time.Time `json:"at"`
	// Extra is set on a slot that was asked for, outside the schedule.
	Extra bool `json:"extra,omitzero"`
	// CatchUp is set on the slot that follows missed ones. At is then the last of those.
	CatchUp bool `json:"catch_up,omitzero"`
}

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
