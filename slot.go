package readback

import "time"

// Slot marks a run that a monitor's schedule opened. Only such runs move a baseline.
type Slot struct {
	// At is when the slot was due.
	At time.Time `json:"at"`
	// Extra is set on a slot that was asked for, outside the schedule.
	Extra bool `json:"extra,omitzero"`
	// CatchUp is set on the slot that follows missed ones. At is then the last of those.
	CatchUp bool `json:"catch_up,omitzero"`
}
