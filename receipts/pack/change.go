package pack

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/receipts"
)

var errNoBaseline = errors.New("the pack lacks a baseline, which was erased or damaged after the comparison")

// addBaselines names each as this run's own evidence would be, so a source that did not change at all takes one member.
func (c Contents) addBaselines(m members) {
	if c.Run.Change == nil {
		return
	}
	for _, s := range c.Run.Change.Sources {
		if value := c.Baselines[s.Name]; value != nil {
			m[valueName(s.Name, s.Baseline.Compared)] = value
		}
	}
}

// baselines checks all that the pack has, even if it ends in errNoBaseline.
func (t *retrial) baselines(change *receipts.Change) (all []contract.Baseline, lacking error) {
	if change == nil {
		return nil, nil
	}
	for _, s := range change.Sources {
		if s.Baseline == nil {
			continue
		}
		b := contract.Baseline{Source: s.Name, Baseline: *s.Baseline}
		name := valueName(s.Name, b.Compared)
		if _, has := t.members[name]; has {
			var err error
			if b.Value, err = t.digested(name, b.Compared); err != nil {
				return nil, err
			}
		} else if b.Compared != "" {
			lacking = errNoBaseline
		}
		all = append(all, b)
	}
	return all, lacking
}

func sameChange(stated *receipts.Change, judged *readback.Change) error {
	switch {
	case reflect.DeepEqual(stated, receipts.ChangeOf(judged)):
		return nil
	case stated == nil || judged == nil:
		return errors.New("it and the contract disagree on whether anything is watched")
	}
	return fmt.Errorf("the change that it states, %s (%s), is not the one that the evidence gives, %s (%s)", stated.Result, stated.Counts, judged.Result, judged.Counts)
}
