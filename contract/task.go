package contract

import "fmt"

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
