package contract

import (
	"encoding/json"

	"github.com/readback/readback"
	"github.com/readback/readback/monitors/cron"
)

type scheduleSpec struct {
	Cron     string            `json:"cron" required:"true" about:"Minute, hour, day of the month, month and day of the week, as in 0 6 * * *."`
	Timezone string            `json:"timezone,omitempty" about:"The IANA zone in which cron is read, such as Europe/London. Default: UTC."`
	Params   json.RawMessage   `json:"params,omitzero" about:"The params of each slot's run."`
	Agent    string            `json:"agent,omitempty" about:"The token that works each slot. The read then waits for its claim."`
	Versions map[string]string `json:"versions,omitempty" about:"The versions of each slot's run."`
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

func (c *Contract) compileSchedule(spec *contractSpec, root Place) (err error) {
	written, p := spec.Schedule, root.At("schedule")
	if written == nil {
		return nil
	}
	if written.Cron == "" {
		return p.Errorf(`schedule has no cron; write one such as "0 6 * * *"`)
	}
	s := &Schedule{Cron: written.Cron, Timezone: written.Timezone, Agent: written.Agent, Versions: written.Versions}
	if s.Timetable, err = cron.Parse(s.Cron, s.Timezone); err != nil {
		return p.Errorf("schedule: %v", err)
	}
	if s.Params, err = c.Params(written.Params); err != nil {
		return p.At("params").Errorf("schedule.params: %v", err)
	}
	c.Schedule = s
	return nil
}
