package contract

import (
	"fmt"
	"slices"

	"github.com/readback/readback/contract/expr"
)

var taskScope = expr.Scope{Slots: []int{expr.SlotParams, expr.SlotRun}}

func (c *Contract) compileTask(compiler *expr.Compiler, text CEL, p Place) (err error) {
	if text == "" {
		return nil
	}
	if c.task, err = compiler.Compile(string(text), taskScope); err != nil {
		return p.Errorf("task %v", err)
	}
	return nil
}

// Task names the piece of work that a run is an attempt at, as JSON. The params must be canonical.
// By default it is the params that are read: runs that differ only in others would pass on the same outcome.
func (c *Contract) Task(facts Facts) ([]byte, error) {
	if c.task == nil {
		return c.paramsRead(facts.Params)
	}
	m := expr.Machine{Globals: c.globals(facts)}
	v := m.Export(c.task)
	if f, ok := v.(*expr.Fault); ok {
		return nil, fmt.Errorf("cannot work out the contract's task: %s", f)
	}
	return expr.CanonicalObject(append(expr.AppendJSON([]byte(`{"task":`), v), '}'))
}

func (c *Contract) paramsRead(params []byte) ([]byte, error) {
	unused := c.UnusedParams()
	if len(unused) == 0 {
		return params, nil
	}
	o, err := expr.DecodeObject(params)
	if err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	read := slices.DeleteFunc(slices.Clone(o.Members), func(m expr.Member) bool { return slices.Contains(unused, m.Name) })
	return expr.AppendJSON(nil, &expr.Object{Members: read}), nil
}

// HasOneTask reports whether every run is an attempt at the same task.
func (c *Contract) HasOneTask() bool {
	return c.task == nil && len(c.UnusedParams()) == len(c.params.names)
}
