package promotion

import "github.com/readback/readback"

// PairUpper bounds how often a typed choice is wrong, for one of a registration's pairs.
// The pairs share the registration's α equally. With no labels it is 1.
func (t Terms) PairUpper(pairs, labels, wrong int) float64 {
	return Upper(labels, wrong, t.Spend()/float64(pairs))
}

// MayAct reports whether a choice may be acted on, and need not be escalated.
func MayAct(family readback.Decision, pairUpper, actionBudget float64) bool {
	return family == readback.Promote && pairUpper < 1 && pairUpper <= actionBudget
}

// Step is the record of one step of a workflow.
type Step struct {
	Trials int `json:"trials"`
	Wrong  int `json:"wrong"`
}

// WorkflowUpper bounds the chance that any step goes wrong, whether or not they fail together.
// The steps share a equally. With no steps nothing is known, and it is 1.
func WorkflowUpper(steps []Step, a float64) float64 {
	if len(steps) == 0 {
		return 1
	}
	var sum float64
	for _, step := range steps {
		sum += Upper(step.Trials, step.Wrong, a/float64(len(steps)))
	}
	return min(1, sum)
}
