package readback

import (
	"errors"
	"net/http"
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

// Label says whether a choice was right.
type Label struct {
	Run RunID  `json:"run"`
	Key string `json:"key"`
	// Correct is true only if both the operation and the target were. It must be given.
	Correct *bool `json:"correct"`
	// Line is where the label stands in its file, if it came from one, for errors to name.
	Line int `json:"line,omitzero"`
}

// Blame refuses a list of labels for a fault in this one, which has index i.
func (l Label) Blame(i int, cause error) error {
	place, status := Phrasef("label %d", i+1), http.StatusUnprocessableEntity
	if l.Line > 0 {
		place = Phrasef("line %d", l.Line)
	}
	var problem *Problem
	if errors.As(cause, &problem) {
		status = problem.Status
	}
	return Problemf(status, "%s: %v; no label was kept", place, cause)
}

// LabelList is labels that are accepted or refused together.
type LabelList struct {
	Labels []Label `json:"labels"`
}

// LabelCounts says what a list of labels changed.
type LabelCounts struct {
	Added int `json:"added"`
	// Worsened choices were correct until now.
	Worsened  int `json:"worsened"`
	Unchanged int `json:"unchanged"`
	// KeptWrong counts labels that call a wrong choice correct, which no label can make it.
	KeptWrong int `json:"kept_wrong"`
}

// RunChoice is a choice with the run that it belongs to.
type RunChoice struct {
	Run    RunID  `json:"run"`
	Family string `json:"family"`
	Choice
}

// ChoiceList is choices from many runs.
type ChoiceList struct {
	Choices []RunChoice `json:"choices"`
	// Runs has the runs that the choices were made in, without their checks and evidence.
	Runs []Run `json:"runs"`
	// More is set if other runs have choices with no label too.
	More bool `json:"more,omitzero"`
}

// Workflow bounds the chance that any of several steps goes wrong.
type Workflow struct {
	Steps []WorkflowStep `json:"steps"`
	Upper float64        `json:"upper"`
}

// WorkflowStep is one family's part in a workflow, under its newest registration.
type WorkflowStep struct {
	Family   string   `json:"family"`
	Versions Versions `json:"versions,omitempty"`
	Upper    float64  `json:"upper"`
	// Why says why nothing is known of the step, if so.
	Why string `json:"why,omitempty"`
}
