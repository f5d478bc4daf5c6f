package promotion

import (
	"maps"

	"github.com/readback/readback"
)

// maxNamed bounds the tokens and the models that an account lists by name.
const maxNamed = 20

// Account is all that a registration has seen of its runs. As with a [Tally], a plain copy is a snapshot.
type Account struct {
	Tally    Tally    `json:"tally"`
	Outcomes Outcomes `json:"outcomes"`
	// Repeated are the counted runs that only a repeat has made failures.
	Repeated int    `json:"repeated,omitzero"`
	Others   stream `json:"others,omitzero"`
	// Retrying has the part of each refuted run that may yet be mended, if it has a say. Nothing else here knows of them.
	Retrying []readback.Counting `json:"retrying,omitempty"`
	// Spare has the ordinals that idle runs gave back, in order.
	Spare []int `json:"spare,omitempty"`
	// Agents are the registration's own or, if it names none, the first to run.
	Agents []string `json:"agents,omitempty"`

	Uncounted         map[readback.Exclusion]int `json:"uncounted,omitempty"`
	UncountedFailures map[readback.Exclusion]int `json:"uncounted_failures,omitempty"`
	OtherAgents       map[string]readback.Counts `json:"other_agents,omitempty"`
	UndeclaredModels  map[string]int             `json:"undeclared_models,omitempty"`
}

// NewAccount starts from no runs.
func NewAccount(r *readback.Registration) Account {
	return Account{Tally: TermsOf(r).NewTally(), Agents: r.Agents}
}

// Start is what the read at opening showed. Its zero value shows nothing.
type Start int

// The starts.
const (
	StartUnknown Start = iota
	StartToDo
	StartDone
)

// Begin gives a run that may count its ordinal, unless its work was done already.
//
// A run whose start is unknown can neither be left out, which would drop its failure,
// nor count only if it fails, which would demote a good family. So it counts, and cannot be clean.
func (a *Account) Begin(c readback.Counting, start Start) readback.Counting {
	if start == StartDone {
		return readback.Counting{Registration: c.Registration, Excluded: readback.ExcludedAlreadyTrue, Other: true}
	}
	c.Ordinal, c.StartUnknown = a.Tally.Opened+1, start != StartToDo
	if len(a.Spare) > 0 {
		c.Ordinal = a.Spare[0]
	}
	return c
}

// Open takes in a new run.
func (a *Account) Open(c readback.Counting, agent string) {
	if len(a.Agents) == 0 && agent != readback.Scheduler {
		a.Agents = []string{agent}
	}
	if len(a.Spare) > 0 && c.Ordinal == a.Spare[0] {
		a.Spare = a.Spare[1:]
		return
	}
	if c.Ordinal != 0 {
		a.Tally.Open()
		return
	}
	a.Uncounted = added(a.Uncounted, c.Excluded, 1)
	if c.Excluded == readback.ExcludedOtherAgent {
		a.countApart(agent, func(counts *readback.Counts) { counts.Unfinished++ })
	}
}

// LeaveOut takes in the runs that the tuple had before it was registered.
func (a *Account) LeaveOut(earlier readback.Counts) {
	a.Uncounted = added(a.Uncounted, readback.ExcludedUnregistered, earlier.Runs+earlier.Unfinished)
	if earlier.Failures > 0 {
		a.UncountedFailures = added(a.UncountedFailures, readback.ExcludedUnregistered, earlier.Failures)
	}
}

// Record takes in a receipt. was is how the run counted until now, or nil if this is its first.
// It gives how the run counts from now on, which the caller keeps for the next call.
func (a *Account) Record(c readback.Counting, agent string, was *Class, now Outcome) Class {
	if was != nil && Worse(*was, now.Class) == *was {
		return *was
	}
	if c.Ordinal != 0 {
		a.recordCounted(c, was, now)
		return now.Class
	}
	switch {
	case !c.Other:
	case c.Excluded != readback.ExcludedRepeat:
		a.Others.record(was, now, a.Tally.Budget)
	case now.Class == Failed: // one success could be repeated without end, to thin out the failures
		a.Others.record(nil, now, a.Tally.Budget)
	}
	if c.Excluded == readback.ExcludedOtherAgent {
		a.countApart(agent, func(counts *readback.Counts) { Move(counts, was, now) })
	}
	if now.Class != Failed {
		return now.Class
	}
	a.UncountedFailures = added(a.UncountedFailures, c.Excluded, 1)
	if a.Tally.Fail(CountsAt(c, Failed)) {
		a.Repeated++
		a.Outcomes.note(now)
	}
	return Failed
}

func (a *Account) recordCounted(c readback.Counting, was *Class, now Outcome) {
	switch byRepeat := a.Tally.Failures.has(c.Ordinal); {
	case !byRepeat:
		a.Outcomes.note(now)
	case now.Class == Failed:
		a.Repeated--
	}
	if m := c.UndeclaredModel; m != "" && (len(a.UndeclaredModels) < maxNamed || a.UndeclaredModels[m] > 0) && (was == nil || *was == Clean) {
		a.UndeclaredModels = added(a.UndeclaredModels, m, 1)
	}
	if was != nil {
		a.Tally.Worsen(c.Ordinal, *was, now.Class)
		return
	}
	a.Tally.Finish(c.Ordinal, now.Class)
	a.Outcomes.Finished++
}

// Miss takes in slots that were never run.
func (a *Account) Miss(slots int) {
	a.Tally.Miss(slots)
	a.Outcomes.Finished += slots
	a.Outcomes.UnknownBy = added(a.Outcomes.UnknownBy, CauseMissed, slots)
}

func (a *Account) countApart(agent string, count func(*readback.Counts)) {
	counts, named := a.OtherAgents[agent]
	if named || len(a.OtherAgents) < maxNamed {
		count(&counts)
		a.OtherAgents = with(a.OtherAgents, agent, counts)
	}
}

// Evidence gives the part of a decision's evidence that comes from the runs.
func (a *Account) Evidence() Evidence {
	a = a.Abandoned()
	return Evidence{Counts: a.Tally.Counts(), Others: Others{Runs: a.Others.Runs, Failures: a.Others.Failures.Count, Alarm: a.Others.Failures.Fired}}
}

// Standing shows the account, with the evidence that was made from it. The caller adds the assessment.
func (a *Account) Standing(r *readback.Registration, e Evidence) readback.Standing {
	retrying := len(a.Retrying)
	a = a.Abandoned()
	terms, aheadFailures := TermsOf(r), a.Tally.finishedAhead(&a.Tally.Failures)
	return readback.Standing{
		Tuple: r.Tuple, Since: r.RegisteredAt, Registration: r, Rates: a.Outcomes.Rates(),
		Counts: readback.Counts{
			Runs: e.Runs, Verified: e.Runs - e.bad(), Failures: e.Failures, Unknown: e.Unknown, Unfinished: e.Open - len(a.Spare),
			FalseDone: a.Outcomes.FalseDone, FalseInferred: a.Outcomes.FalseInferred,
		},
		Ahead: e.Ahead.Runs, AheadFailures: aheadFailures, AheadUnknown: e.Ahead.Bad - e.Ahead.Convicted - aheadFailures, Convicted: e.Ahead.Convicted,
		Progress:     readback.Gates{ScheduledRuns: e.Scheduled, Negatives: e.GateNegatives(), Labels: e.Labels},
		FalseAccepts: e.FalseAccepts, Missed: a.Outcomes.UnknownBy[CauseMissed], Repeated: a.Repeated, Retrying: retrying,
		Alarms:    readback.Alarms{Failure: e.FailureAlarm, Blind: e.BlindAlarm || e.Ahead.Alarm},
		Uncounted: a.Uncounted, UncountedFailures: a.UncountedFailures,
		Agents: a.Agents, OtherAgents: a.OtherAgents, UndeclaredModels: a.UndeclaredModels,
		Others: readback.OtherRuns{
			Runs: e.Others.Runs, Failures: e.Others.Failures, Unknown: a.Others.Unknown, FalseDone: a.Others.FalseDone,
			Lower: Lower(e.Others.Runs, e.Others.Failures, terms.Spend()), Alarm: e.Others.Alarm, Withholds: terms.Withholds(e.Others),
		},
	}
}

// Others is the second stream, as a decision states it.
type Others struct {
	Runs     int  `json:"runs"`
	Failures int  `json:"failures"`
	Alarm    bool `json:"alarm"`
}

// A stream takes runs in the order of their receipts. That order could be gamed to look good, which is of no use here: it earns nothing.
type stream struct {
	Runs      int   `json:"runs"`
	Unknown   int   `json:"unknown,omitzero"`
	FalseDone int   `json:"false_done,omitzero"`
	Failures  cusum `json:"failures,omitzero"`
}

func (s *stream) record(was *Class, now Outcome, budget float64) {
	if was == nil {
		s.Runs++
	} else if *was == Unknown {
		s.Unknown--
	}
	switch now.Class {
	case Unknown:
		s.Unknown++
	case Failed:
		s.Failures = s.Failures.after([]int{s.Runs}, budget)
		if now.Done {
			s.FalseDone++
		}
	case Clean:
	}
}

// Move takes a run from the counts of its old class, or from the unfinished if that is nil, to those of its new one.
func Move(c *readback.Counts, was *Class, now Outcome) {
	if was == nil {
		c.Unfinished--
	} else {
		tot(c, Outcome{Class: *was, Done: now.Done, Inferred: now.Inferred}, -1)
	}
	tot(c, now, 1)
}

func tot(c *readback.Counts, o Outcome, n int) {
	c.Runs += n
	*[...]*int{Unknown: &c.Unknown, Clean: &c.Verified, Failed: &c.Failures}[o.Class] += n
	o.countFalse(n, &c.FalseDone, &c.FalseInferred)
}

// Outcomes are what the rates beside the bound are made of.
type Outcomes struct {
	Finished      int                    `json:"finished"`
	FalseDone     int                    `json:"false_done"`
	FalseInferred int                    `json:"false_inferred,omitzero"`
	FirstAttempts readback.FirstAttempts `json:"first_attempts,omitzero"`
	// UnknownBy only grows: a run that was UNKNOWN once stays under that cause.
	UnknownBy map[string]int `json:"unknown_by,omitempty"`
}

func (o *Outcomes) note(now Outcome) {
	now.countFalse(1, &o.FalseDone, &o.FalseInferred)
	if now.Class == Unknown {
		o.UnknownBy = added(o.UnknownBy, now.Cause, 1)
	}
}

// Follow keeps up with plain counts, into which a run has just been moved.
func (o *Outcomes) Follow(c readback.Counts, now Outcome) {
	o.note(now)
	o.copyCounts(c)
}

func (o *Outcomes) copyCounts(c readback.Counts) {
	o.Finished, o.FalseDone, o.FalseInferred = c.Runs, c.FalseDone, c.FalseInferred
}

// Rates gives the outcomes as shares of the finished runs.
func (o Outcomes) Rates() readback.Rates {
	// A repeat can fail a run that has not finished.
	finished := float64(max(1, o.Finished, o.FalseDone+o.FalseInferred))
	rates := readback.Rates{
		FalseDoneRate: float64(o.FalseDone) / finished, FalseInferredRate: float64(o.FalseInferred) / finished,
		FirstAttempts: o.FirstAttempts, UnknownRates: map[string]float64{},
	}
	for cause, n := range o.UnknownBy {
		rates.UnknownRates[cause] = float64(n) / finished
	}
	return rates
}

func added[K comparable](counts map[K]int, key K, n int) map[K]int {
	return with(counts, key, counts[key]+n)
}

// with gives a changed copy, as snapshots share the original.
func with[K comparable, V any](m map[K]V, key K, v V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = v
	return next
}
