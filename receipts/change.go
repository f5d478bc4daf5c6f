package receipts

import (
	"errors"
	"slices"

	"github.com/readback/readback"
)

// Change is what a monitor found, with no key and no value.
type Change struct {
	Result  readback.ChangeResult `json:"result"`
	Counts  readback.ChangeCounts `json:"counts"`
	Sources []readback.Comparison `json:"sources"`
}

// ChangeOf gives what a receipt states of a change, which may be nil.
func ChangeOf(c *readback.Change) *Change {
	if c == nil {
		return nil
	}
	return &Change{Result: c.Result, Counts: c.Counts, Sources: c.Sources}
}

// validateChange is the last guard against a wrong UNCHANGED.
func (p *Predicate) validateChange() error {
	if p.Change == nil || p.Change.Result != readback.Unchanged {
		return nil
	}
	if p.Change.Counts.Total() > 0 || len(p.Change.Sources) == 0 ||
		slices.ContainsFunc(p.Sources, func(s Source) bool { return !s.Resolved }) ||
		slices.ContainsFunc(p.Change.Sources, func(c readback.Comparison) bool { return c.Result != readback.Unchanged || c.Baseline == nil }) {
		return errors.New("it says UNCHANGED though a source was unresolved, had no baseline or differed from it")
	}
	return nil
}
