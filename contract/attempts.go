package contract

import (
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// maxAttempts bounds a run's record, which keeps the reading of each.
const maxAttempts = 10

func (c *Contract) checkAttempts(spec *contractSpec, root Place) error {
	switch p := root.At("attempts"); {
	case spec.Attempts == nil:
	case *spec.Attempts < 1 || *spec.Attempts > maxAttempts:
		return p.Errorf("attempts must be from 1 to %d, not %d", maxAttempts, *spec.Attempts)
	case *spec.Attempts == 1:
		spec.Attempts = nil // to state the default is no edit
	case len(spec.Watch) > 0 || spec.Schedule != nil:
		return p.Errorf("a contract with watch or schedule cannot have attempts; its next slot is its next attempt")
	}
	return nil
}

// compileReveal comes after the checks are compiled.
func (c *Contract) compileReveal(spec *contractSpec, root Place) error {
	if len(spec.Reveal) == 0 {
		return nil
	}
	for i, name := range spec.Reveal {
		if _, known := spec.Sources[name]; !known {
			return root.At("reveal").At(i+1).Errorf("reveal names %q, which is not one of the sources", expr.Shorten(name, expr.MaxShown))
		}
	}
	c.Reveal = &readback.Reveal{Sources: slices.Compact(slices.Sorted(slices.Values(spec.Reveal)))}
	hidden := func(u expr.Use) bool { return !slices.Contains(spec.Reveal, c.sources[u.Source].Name) }
	for _, check := range c.checks {
		// A change is made from every watched source, and from other runs' readings.
		readsChange := check.expect.ReadsChange || check.pending != nil && check.pending.ReadsChange
		if !readsChange && !slices.ContainsFunc(check.uses, hidden) {
			c.Reveal.Checks = append(c.Reveal.Checks, check.name)
		}
	}
	return nil
}
