package readback

import (
	"fmt"
	"time"
)

// RegistrationRequest fixes the terms on which one version tuple may be promoted.
// A request for the terms that are in force gets the registration that has them.
type RegistrationRequest struct {
	Contract string   `json:"contract"`
	Versions Versions `json:"versions"`
	// Budget is the highest acceptable error rate.
	Budget float64 `json:"budget"`
	// Gates, Alpha and Families take their defaults where they are nil.
	Gates    GateRequest `json:"gates,omitzero"`
	Alpha    *float64    `json:"alpha,omitzero"`
	Families *int        `json:"families,omitzero"`
	// Agents name the tokens whose runs count. By default they are those that have run the tuple, or else the first to do so.
	Agents []string `json:"agents,omitempty"`
	// Pairs are the typed choices that may be acted on, each within ActionBudget.
	Pairs        []Pair  `json:"pairs,omitempty"`
	ActionBudget float64 `json:"action_budget,omitzero"`
	// Replaces is the number of the tuple's current registration. It tells starting again on the same terms from a resend.
	Replaces int `json:"replaces,omitzero"`
}

// GateRequest sets some of the [Gates].
type GateRequest struct {
	ScheduledRuns *int `json:"scheduled_runs,omitzero"`
	Negatives     *int `json:"negatives,omitzero"`
	Labels        *int `json:"labels,omitzero"`
}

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
)

var exclusionMeanings = map[Exclusion]string{
	ExcludedUnregistered:  "its version tuple was not registered when it opened",
	ExcludedNegative:      "it is a negative, which tests the verifier",
	ExcludedOpenedByClaim: "its own claim opened it, after the work",
	ExcludedRepeat:        "an earlier run had the same task",
	ExcludedAlreadyTrue:   "every check passed before the work began",
	ExcludedUnscheduled:   "only the slots that its monitor's schedule names count",
	ExcludedOtherAgent:    "its agent is not one of the registration's",
	ExcludedUnsettled:     "its own agent opened it, and the contract's settle is too long to wait out",
}

// Meaning explains the exclusion.
func (e Exclusion) Meaning() string { return exclusionMeanings[e] }

// Counting is a run's part in promotion, settled when it opens.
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

// Meaning says what part the run has.
func (c Counting) Meaning() string {
	text := fmt.Sprintf("as run %d of registration %d", c.Ordinal, c.Registration)
	switch {
	case c.Ordinal == 0:
		text = fmt.Sprintf("no (%s): %s", c.Excluded, c.Excluded.Meaning())
	case c.UndeclaredModel != "":
		text += fmt.Sprintf(", at best as UNKNOWN: its spans name the model %q, and its versions do not", c.UndeclaredModel)
	case c.StartUnknown:
		text += ", at best as UNKNOWN: the read at opening could not show that the work was still to do"
	case c.NeedsDone:
		text += ", and as clean only if the agent says done"
	}
	if c.Repeats != 0 {
		text += fmt.Sprintf(". If it is REFUTED, run %d of registration %d counts as a failure", c.Repeats, c.Registration)
	}
	if c.Other {
		text += fmt.Sprintf(". Failures among such runs can withhold PROMOTE from registration %d", c.Registration)
	}
	return text
}
