package readback

import (
	"slices"
	"time"
)

// Answer tells an agent what to do with a choice. Anything but AnswerAct means escalate.
type Answer string

// The answers to a choice.
const (
	AnswerAct      Answer = "act"
	AnswerEscalate Answer = "escalate"
)

// ChoiceRequest is the step that a model would take next. It has no room for anything from the page.
type ChoiceRequest struct {
	// Key names the step within its run.
	Key       string `json:"key"`
	Operation string `json:"operation"`
	// Target is the class of the target, and empty for an operation that has none.
	Target string `json:"target,omitempty"`
	// Confidence and TargetConfidence are the model's own, from 0 to 1. They play no part in the answer.
	Confidence       *float64 `json:"confidence,omitzero"`
	TargetConfidence *float64 `json:"target_confidence,omitzero"`
}

// Choice is a request with its answer.
type Choice struct {
	ChoiceRequest
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Answer Answer    `json:"answer"`
	// Bound is the upper bound on how often this pair is chosen wrongly, and Budget the most that is accepted.
	Bound  float64 `json:"bound"`
	Budget float64 `json:"budget"`
	// Why says why the answer is to escalate.
	Why string `json:"why,omitempty"`
	// Correct is absent until the choice has a label.
	Correct    *bool  `json:"correct,omitzero"`
	LabelledBy string `json:"labelled_by,omitempty"`
}

// HasUnlabelled reports whether any of the run's choices waits for a label. Those of a withheld run are offered to nobody.
func (r *Run) HasUnlabelled() bool {
	return !r.Withheld() && slices.ContainsFunc(r.Choices, func(c Choice) bool { return c.Correct == nil })
}
