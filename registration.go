package readback

import (
	"time"
)

// Gates are amounts of the evidence that PROMOTE needs beside the bound.
type Gates struct {
	ScheduledRuns int `json:"scheduled_runs"`
	Negatives     int `json:"negatives"`
	Labels        int `json:"labels"`
}

// Pair is a typed choice: an operation on a class of target.
type Pair struct {
	Operation string `json:"operation"`
	Target    string `json:"target"`
}

// Registration never changes. Only runs of its tuple that are opened after it count towards it.
type Registration struct {
	Family string `json:"family"`
	// Number counts the family's registrations, from 1.
	Number int `json:"number"`
	Tuple
	Budget   float64 `json:"budget"`
	Alpha    float64 `json:"alpha"`
	Families int     `json:"families"`
	// Attempt counts the family's registrations since one of them last reached PROMOTE for the first time. If 0, it is Number.
	Attempt int `json:"attempt,omitzero"`
	// Weight is the bound's weight on an error rate of zero.
	Weight float64 `json:"weight,omitzero"`
	// Agents name the tokens whose runs count. With none, that is the first to run the tuple.
	Agents []string `json:"agents,omitempty"`
	// Spend is this registration's part of Alpha.
	Spend        float64 `json:"spend"`
	Gates        Gates   `json:"gates"`
	Pairs        []Pair  `json:"pairs,omitempty"`
	ActionBudget float64 `json:"action_budget,omitzero"`
	// Replaces is the number of the tuple's previous registration.
	Replaces int `json:"replaces,omitzero"`
	// After is the position of the last run that was opened before it.
	After        uint64    `json:"after"`
	RegisteredBy string    `json:"registered_by"`
	RegisteredAt time.Time `json:"registered_at"`
	// Leaf is its number in the log.
	Leaf uint64 `json:"leaf"`
}

// Exclusion says why a run does not count towards promotion.
type Exclusion string

// The exclusions.
const (
	ExcludedUnregistered  Exclusion = "unregistered"
	ExcludedNegative      Exclusion = "negative"
	ExcludedOpenedByClaim Exclusion = "opened_by_claim"
	ExcludedRepeat        Exclusion = "repeat"
	ExcludedAlreadyTrue   Exclusion = "already_true"
	ExcludedUnscheduled   Exclusion = "unscheduled"
	ExcludedOtherAgent    Exclusion = "other_agent"
	ExcludedUnsettled     Exclusion = "unsettled"
	ExcludedIdle          Exclusion = "idle"
)

// Counting is a run's part in promotion, settled when it opens, unless it turns out idle.
type Counting struct {
	// Registration is the number, within the family, of the one in force for the run's tuple.
	Registration int `json:"registration,omitzero"`
	// Ordinal numbers the registration's counted runs, from 1. A run has either that or Excluded.
	Ordinal  int       `json:"ordinal,omitzero"`
	Excluded Exclusion `json:"excluded,omitempty"`
	// StartUnknown is set when the read at opening could not show that the work was still to do.
	// The run counts, but at best as UNKNOWN.
	StartUnknown bool `json:"start_unknown,omitzero"`
	// NeedsDone is set on a counted run that an agent works. Its checks can pass by somebody else's work,
	// so without the claim "done" it counts at best as UNKNOWN.
	NeedsDone bool `json:"needs_done,omitzero"`
	// UndeclaredModel is a model that the run's spans name and its versions do not. The run then counts at best as UNKNOWN.
	// It alone can be set after the opening.
	UndeclaredModel string `json:"undeclared_model,omitempty"`
	// Repeats is the ordinal of the counted run of the same task. If this run is REFUTED, that one counts as a failure.
	Repeats int `json:"repeats,omitzero"`
	// Other is set on an excluded run that is among the registration's [OtherRuns].
	Other bool `json:"other,omitzero"`
}
