package rpc

import (
	"errors"
	"net/http"

	"github.com/readback/readback"
)

// Label says whether a choice was right.
type Label struct {
	Run readback.RunID `json:"run"`
	Key string         `json:"key"`
	// Correct is true only if both the operation and the target were. It must be given.
	Correct *bool `json:"correct"`
	// Line is where the label stands in its file, if it came from one, for errors to name.
	Line int `json:"line,omitzero"`
}

// Blame refuses a list of labels for a fault in this one, which has index i.
func (l Label) Blame(i int, cause error) error {
	place, status := readback.Phrasef("label %d", i+1), http.StatusUnprocessableEntity
	if l.Line > 0 {
		place = readback.Phrasef("line %d", l.Line)
	}
	var problem *readback.Problem
	if errors.As(cause, &problem) {
		status = problem.Status
	}
	return readback.Problemf(status, "%s: %v; no label was kept", place, cause)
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
	Run    readback.RunID `json:"run"`
	Family string         `json:"family"`
	readback.Choice
}

// ChoiceList is choices from many runs.
type ChoiceList struct {
	Choices []RunChoice `json:"choices"`
	// Runs has the runs that the choices were made in, without their checks and evidence.
	Runs []readback.Run `json:"runs"`
	// More is set if other runs have choices with no label too.
	More bool `json:"more,omitzero"`
}
