package contract

import (
	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// compileIdle makes the condition a check of its own, so that it holds only where a check would pass.
func (c *Contract) compileIdle(compiler *expr.Compiler, spec *contractSpec, p Place) error {
	if spec.Idle == "" {
		return nil
	}
	if len(spec.Watch) > 0 || spec.Schedule != nil {
		return p.Errorf("a contract with watch or schedule cannot have idle; every slot counts")
	}
	apart := *c
	apart.checks = nil
	if err := apart.addCheck(compiler, checkSpec{Name: "idle", Expect: spec.Idle}, p); err != nil {
		return err
	}
	c.idle = apart.checks
	return nil
}

// isIdle reports whether a reading shows that the agent did nothing.
func (c *Contract) isIdle(facts Facts, sources []readback.Evidence) bool {
	if c.idle == nil {
		return false
	}
	apart := *c
	apart.checks = c.idle
	return apart.Judge(facts, sources).Checks[0].Result == readback.Pass
}
