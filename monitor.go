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

// Monitor is a contract that has slots.
type Monitor struct {
	Contract       string `json:"contract"`
	ContractDigest string `json:"contract_digest"`
	Family         string `json:"family"`
	// Cron, Timezone, Agent and Next are absent without a schedule.
	Cron     string    `json:"cron,omitempty"`
	Timezone string    `json:"timezone,omitempty"`
	Agent    string    `json:"agent,omitempty"`
	Next     time.Time `json:"next,omitzero"`
	// Problem says what keeps the slots from being worked.
	Problem string `json:"problem,omitempty"`
	// Slots are the recent ones, newest first.
	Slots []RecentSlot `json:"slots"`
}

// RecentSlot is how one slot went, or a stretch of missed ones. It holds nothing that was read.
type RecentSlot struct {
	Kind    SlotKind      `json:"kind"`
	At      time.Time     `json:"at"`
	Run     RunID         `json:"run,omitempty"`
	State   State         `json:"state,omitempty"`
	Verdict *Verdict      `json:"verdict,omitzero"`
	Change  *ChangeResult `json:"change,omitzero"`
	// Missed counts the slots of a stretch, from At to Last.
	Missed int       `json:"missed,omitzero"`
	Last   time.Time `json:"last,omitzero"`
}

// MonitorList is every monitor, by name.
type MonitorList struct {
	Monitors []Monitor `json:"monitors"`
}
