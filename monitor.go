package readback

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
