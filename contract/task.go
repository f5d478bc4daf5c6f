package contract

import (
	"fmt"
	"slices"

	"github.com/readback/readback"
)

var taskScope = scope{slots: []int{slotParams, slotRun}}

func (c *Contract) compileTask(compiler *compiler, text celText, p place) (err error) {
	if text == "" {
		return nil
	}
	if c.task, err = compiler.compile(string(text), taskScope); err != nil {
		return p.refuse("task %v", err)
	}
	return nil
}

// Task names the piece of work that a run is an attempt at, as JSON. The params must be canonical.
func (c *Contract) Task(facts Facts) ([]byte, error) {
	if c.task == nil {
		return facts.Params, nil
	}
	m := machine{globals: c.globals(facts)}
	v := m.export(c.task)
	if f, ok := v.(*fault); ok {
		return nil, fmt.Errorf("cannot work out the contract's task: %s", f)
	}
	return CanonicalObject(append(appendJSON([]byte(`{"task":`), v), '}'))
}

// Start is what a reading from before the work shows. Its zero value shows nothing.
type Start uint8

// The starts.
const (
	StartUnknown Start = iota
	StartToDo          // a check was held against what was read, and did not pass
	StartDone          // every check passed
)

// Start reads a judgement that was made without a claim. A check that needs
// the claim would fail on finished work too, so it cannot show that work is left.
func (c *Contract) Start(j readback.Judgement) Start {
	if j.Verdict == readback.Verified {
		return StartDone
	}
	for i, judged := range j.Checks {
		read := judged.Doubt != readback.DoubtUnresolved && judged.Doubt != readback.DoubtPending
		if read && judged.Result != readback.Pass && !c.needsClaim(c.checks[i]) {
			return StartToDo
		}
	}
	return StartUnknown
}

// CanShowWorkLeft reports whether any reading could give [StartToDo].
func (c *Contract) CanShowWorkLeft() bool {
	return slices.ContainsFunc(c.checks, func(k check) bool { return k.readsOutcome() && !c.needsClaim(k) })
}

func (c *Contract) needsClaim(k check) bool {
	if k.expect.usesClaim || k.pending != nil && k.pending.usesClaim {
		return true
	}
	seen := make([]bool, len(c.sources))
	var needs func(source int) bool
	needs = func(source int) bool {
		if seen[source] {
			return false
		}
		seen[source] = true
		s := c.sources[source]
		return slices.ContainsFunc(s.Ladder, func(rung *Source) bool { return rung.claimUse != nil }) || slices.ContainsFunc(s.allNeeds(), needs)
	}
	return slices.ContainsFunc(k.uses, func(u use) bool { return needs(u.source) })
}
