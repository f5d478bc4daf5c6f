package promotion

import (
	"slices"
	"time"

	"github.com/readback/readback"
)

// MaxAgents is how many agents a registration can have.
const MaxAgents = 1000

// MaxSettle is the longest that an opening is kept waiting for the world to settle.
const MaxSettle = 30 * time.Second

// Opening is what decides a run's part in promotion, before anything has been read.
type Opening struct {
	// Registration is the number of the one in force for the run's tuple, or 0. Agents are its agents so far.
	Registration int
	Agents       []string
	// Agent is to do the work. If it is also the Opener, it could have worked first.
	Agent, Opener     string
	Negative, ByClaim bool
	// Slot is set for a monitor's slot, and Scheduled if the contract has a schedule with the run's versions.
	Slot      *readback.Slot
	Scheduled bool
	// Settle is how long the contract lets the world lag.
	Settle time.Duration
	// First is the part of the registration's first run of the same task, or nil if this is that run.
	First *readback.Counting
}

// Place gives a run's part. If that is not Excluded, the run may count: read its start, and pass it to [Account.Begin].
// first says that later runs of the task will be repeats of this one.
func Place(o Opening) (c readback.Counting, first bool) {
	c.Registration = o.Registration
	switch {
	case o.Negative:
		return readback.Counting{Excluded: readback.ExcludedNegative}, false
	case o.Registration == 0:
		c.Excluded = readback.ExcludedUnregistered
		return c, false
	case o.Slot != nil && o.Slot.Kind() == readback.SlotScheduled:
		// Its task is the slot itself, and the contract names its agent.
		c.NeedsDone = o.Agent != readback.Scheduler
		return c, false
	case o.Slot == nil && len(o.Agents) > 0 && !slices.Contains(o.Agents, o.Agent):
		c.Excluded = readback.ExcludedOtherAgent
		return c, false
	case o.Slot != nil || o.Scheduled:
		c.Excluded, c.Other = readback.ExcludedUnscheduled, true
		return c, false
	}
	switch {
	case o.First != nil:
		c.Excluded, c.Repeats = readback.ExcludedRepeat, o.First.Ordinal
		c.Other = o.ByClaim || c.Repeats == 0
	case o.ByClaim:
		c.Excluded, c.Other = readback.ExcludedOpenedByClaim, true
	case Wait(o.Agent, o.Opener, o.Settle) > MaxSettle:
		c.Excluded, c.Other = readback.ExcludedUnsettled, true
	default:
		c.NeedsDone = true
	}
	return c, o.First == nil
}

// Wait is how long to put off the opening read of a run that may count. An agent that opens its own runs
// could work first and open only on success, while a lagging source still shows the work as to do.
func Wait(agent, opener string, settle time.Duration) time.Duration {
	if agent != opener {
		return 0
	}
	return settle
}

// Class is how a run ended. The zero value is not a success.
type Class int

// From best to worst, a run is Clean, Unknown or Failed. A missed slot is Unknown.
const (
	Unknown Class = iota
	Clean
	Failed
)

// The causes of counting as Unknown in spite of a VERIFIED, or with no run at all.
const (
	CauseNotDone = "not_done"
	CauseModel   = "undeclared_model"
	CauseStart   = "start_unknown"
	CauseMissed  = "missed"
)

// Outcome is how a run with a receipt counts.
type Outcome struct {
	Class Class
	// Done says that its agent claimed done, and Inferred that it was only taken to.
	Done, Inferred bool
	// Cause says why it is Unknown.
	Cause string
}

// OutcomeOf says how one receipt counts. The status is empty if no claim came.
func OutcomeOf(c readback.Counting, status readback.Status, verdict readback.Verdict) Outcome {
	o := Outcome{Done: status == readback.StatusDone}
	switch {
	case verdict == readback.Refuted:
		o.Class = Failed
	case verdict != readback.Verified:
	case c.NeedsDone && !o.Done:
		o.Cause = CauseNotDone
	case c.UndeclaredModel != "":
		o.Cause = CauseModel
	case c.StartUnknown:
		o.Cause = CauseStart
	default:
		o.Class = Clean
	}
	return o
}

// From sets a done that was inferred apart from one that was stated.
func (o Outcome) From(inference readback.Inference) Outcome {
	if o.Done && inference != "" {
		o.Done, o.Inferred = false, true
	}
	return o
}

// countFalse adds n to the count of false dones that the outcome belongs in, if any.
func (o Outcome) countFalse(n int, stated, inferred *int) {
	switch {
	case o.Class != Failed:
	case o.Done:
		*stated += n
	case o.Inferred:
		*inferred += n
	}
}

// Worse gives the worse of two classes. A run counts as the worst of its receipts.
func Worse(a, b Class) Class {
	if a == Failed || b == Clean {
		return a
	}
	return b
}

// CountsAt gives the ordinal at which a finished run counts, or 0. A REFUTED repeat counts at that of its task.
func CountsAt(c readback.Counting, class Class) int {
	if c.Ordinal == 0 && class == Failed {
		return c.Repeats
	}
	return c.Ordinal
}

// Verdict gives the verdict that the class stands for.
func (c Class) Verdict() readback.Verdict {
	switch c {
	case Clean:
		return readback.Verified
	case Failed:
		return readback.Refuted
	default:
		return readback.Unknown
	}
}

// Round numbers a family's attempts. A round ends whenever a registration reaches PROMOTE for the first time,
// so α covers every attempt that it takes to get there, and past successes cost nothing.
type Round []Attempt

// Attempt is a registration's place in the log, and that of its first PROMOTE, which is 0 if it has had none.
type Attempt struct{ Registered, Promoted uint64 }

// Next is the number of the next attempt.
func (r Round) Next() int {
	var began uint64
	for _, a := range r {
		began = max(began, a.Promoted)
	}
	next := 1
	for _, a := range r {
		if a.Registered >= began {
			next++
		}
	}
	return next
}
