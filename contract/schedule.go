package contract

import (
	"encoding/json"

	"github.com/readback/readback"
	"github.com/readback/readback/monitors/cron"
)

type scheduleSpec struct {
	Cron     string            `json:"cron"`
	Timezone string            `json:"timezone,omitempty"`
	Params   json.RawMessage   `json:"params,omitzero"`
	Agent    string            `json:"agent,omitempty"`
	Versions map[string]string `json:"versions,omitempty"`
}

// Schedule says when a contract opens its own runs, and with what.
type Schedule struct {
	// Cron and Timezone are as written. An empty Timezone is UTC.
	Cron, Timezone string
	Timetable      *cron.Timetable
	// Params is valid and canonical.
	Params json.RawMessage
	// Agent, if set, works each slot, and the read waits for its claim.
	Agent    string
	Versions readback.Versions
}

func (c *Contract) compileSchedule(spec *contractSpec, root place) (err error) {
	written, p := spec.Schedule, root.at("schedule")
	if written == nil {
		return nil
	}
	if written.Cron == "" {
		return p.refuse(`schedule has no cron; write one such as "0 6 * * *"`)
	}
	s := &Schedule{Cron: written.Cron, Timezone: written.Timezone, Agent: written.Agent, Versions: written.Versions}
	if s.Timetable, err = cron.Parse(s.Cron, s.Timezone); err != nil {
		return p.refuse("schedule: %v", err)
	}
	if s.Params, err = c.Params(written.Params); err != nil {
		return p.at("params").refuse("schedule.params: %v", err)
	}
	c.Schedule = s
	return nil
}
