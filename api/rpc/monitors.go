package rpc

import (
	"time"

	"github.com/readback/readback"
)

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
	Kind    readback.SlotKind      `json:"kind"`
	At      time.Time              `json:"at"`
	Run     readback.RunID         `json:"run,omitempty"`
	State   readback.State         `json:"state,omitempty"`
	Verdict *readback.Verdict      `json:"verdict,omitzero"`
	Change  *readback.ChangeResult `json:"change,omitzero"`
	// Missed counts the slots of a stretch, from At to Last.
	Missed int       `json:"missed,omitzero"`
	Last   time.Time `json:"last,omitzero"`
}

// MonitorList is every monitor, by name.
type MonitorList struct {
	Monitors []Monitor `json:"monitors"`
}
