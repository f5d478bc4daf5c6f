package contract

import (
	"fmt"
	"slices"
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
// By default it is the params that are read: runs that differ only in others would pass on the same outcome.
func (c *Contract) Task(facts Facts) ([]byte, error) {
	if c.task == nil {
		return c.paramsRead(facts.Params)
	}
	m := machine{globals: c.globals(facts)}
	v := m.export(c.task)
	if f, ok := v.(*fault); ok {
		return nil, fmt.Errorf("cannot work out the contract's task: %s", f)
	}
	return CanonicalObject(append(appendJSON([]byte(`{"task":`), v), '}'))
}

func (c *Contract) paramsRead(params []byte) ([]byte, error) {
	unused := c.UnusedParams()
	if len(unused) == 0 {
		return params, nil
	}
	o, err := decodeObject(params)
	if err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	read := slices.DeleteFunc(slices.Clone(o.members), func(m member) bool { return slices.Contains(unused, m.name) })
	return appendJSON(nil, &object{members: read}), nil
}

// HasOneTask reports whether every run is an attempt at the same task.
func (c *Contract) HasOneTask() bool {
	return c.task == nil && len(c.UnusedParams()) == len(c.params.names)
}
