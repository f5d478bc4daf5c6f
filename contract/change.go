package contract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/monitors"
)

// Baseline is the last complete read of a watched source.
type Baseline struct {
	readback.Baseline
	Source string
	// Value is nil if it was erased or is damaged.
	Value json.RawMessage `json:",omitzero"`
}

// baseline gives nil for a source that has none, and no value for one that is lost.
func (j *judging) baseline(source string) (*readback.Baseline, ref.Val) {
	i := slices.IndexFunc(j.facts.Baselines, func(b Baseline) bool { return b.Source == source })
	if i < 0 {
		return nil, nil
	}
	b := j.facts.Baselines[i]
	v, err := decodeJSON(b.Value, maxEvidenceNesting)
	if err != nil {
		return &b.Baseline, nil
	}
	return &b.Baseline, v
}

func (j *judging) evidenceOf(s *Source) *readback.Evidence {
	return &j.evidence[slices.Index(j.contract.ordered, s)]
}

// flaw says why a value that was read to its end is no picture of its source, or gives nil.
func (j *judging) flaw(s *Source, v ref.Val) *Unresolved {
	w := j.contract.watchOf(s.Name)
	empty := j.emptiness(s, v)
	if empty == "" && w != nil && !s.allowEmpty {
		empty = j.vanished(s, v)
	}
	if empty != "" {
		return &Unresolved{readback.ReasonEmpty, empty + "; set allow_empty on the source if that is a valid answer"}
	}
	if w == nil {
		return nil
	}
	if gap := w.gap(v); gap != nil {
		return &Unresolved{readback.ReasonUnproven, oneLine(gap.String())}
	}
	if _, f := w.reading(newIdentities(), v); f != nil {
		return &Unresolved{readback.ReasonWrongType, oneLine(f.String())}
	}
	if why := w.blockedField(rowsOf(v)); why != "" {
		return &Unresolved{readback.ReasonWrongType, why}
	}
	if field := w.missingField(rowsOf(v)); field != "" {
		return &Unresolved{readback.ReasonWrongType, fmt.Sprintf("no item has the watched field %q; it may be misspelt, or the source may have renamed it", field)}
	}
	if field, other := w.renamedField(rowsOf(v)); field != "" {
		return &Unresolved{readback.ReasonWrongType, fmt.Sprintf(
			"the items that lack the watched field %q all have %q, and no other item has; it may be the same field under another name, so watch both", field, other)}
	}
	return nil
}

// vanished finds the empty answers that emptiness cannot see: a bare null, and
// one list under for_each that has gone empty while the others have not.
func (j *judging) vanished(s *Source, v ref.Val) string {
	if kindOf(v) == kindNull && !slices.ContainsFunc(s.Ladder, func(rung *Source) bool { return rung.mayBeAbsent }) {
		return "the answer is null, which can also mean a lack of access"
	}
	if s.forEach == nil {
		return ""
	}
	_, old := j.baseline(s.Name)
	if old == nil || slices.ContainsFunc(s.needs, func(i int) bool { return j.globals[sourceSlot(i, viewNow)] == nil }) {
		return ""
	}
	items, err := s.itemsToRead(j.globals)
	if err != nil {
		return err.Error()
	}
	had, has := itemsWithRows(old), itemsWithRows(v)
	for _, item := range items {
		if id := string(appendJSON(nil, item)); had[id] && !has[id] {
			return "the list for the item " + show(item) + " has gone empty, which can also mean a lack of access"
		}
	}
	return ""
}

func itemsWithRows(v ref.Val) map[string]bool {
	found := map[string]bool{}
	for _, row := range rowsOf(v) {
		item, _ := Value{row}.Field(itemField)
		found[string(item.JSON())] = true
	}
	return found
}

// restoreFlawed undoes markFlaws, so that judging a monitor again gives the same.
func (j *judging) restoreFlawed(s *Source, e *readback.Evidence) {
	if e.Resolved || e.Value == nil {
		return
	}
	v, err := decodeJSON(e.Value, maxEvidenceNesting)
	if err != nil {
		return
	}
	if flaw := j.flaw(s, s.admit(*e, v, j.globals[slotParams], nil)); flaw != nil && flaw.Reason == e.Reason {
		e.Resolved, e.Reason, e.Detail = true, "", ""
		_, j.globals[s.slot(viewNow)] = s.find([]readback.Evidence{*e})
	}
}

// markFlaws comes after the checks, which may still refute on a flawed source.
func (j *judging) markFlaws() {
	for s, flaw := range j.flaws {
		e := j.evidenceOf(s)
		e.Resolved, e.Reason, e.Detail = false, flaw.Reason, flaw.Detail
	}
}

func (j *judging) isWhole(s *Source) bool {
	return j.globals[s.slot(viewNow)] != nil && j.flaws[s] == nil
}

// compare holds each watched source against its baseline. Checks get to see the change only if all of it is known.
func (j *judging) compare() *readback.Change {
	j.flaws = map[*Source]*Unresolved{}
	whole := true
	for _, s := range j.contract.ordered {
		if v := j.globals[s.slot(viewNow)]; v != nil {
			if flaw := j.flaw(s, v); flaw != nil {
				j.flaws[s] = flaw
			}
		}
		whole = whole && j.isWhole(s)
	}
	change := &readback.Change{}
	for _, w := range j.contract.watches {
		c := j.compareSource(change, w)
		change.Sources = append(change.Sources, c)
		switch why := "needs change, but " + w.Source + " was not compared: "; {
		case c.Obstacle == readback.ObstacleUnresolved || c.Obstacle == readback.ObstacleLowerRung:
			j.uncompared = readback.Check{Doubt: readback.DoubtUnresolved, Detail: why + c.Obstacle.Meaning()}
		case j.uncompared.Doubt == "" && (c.Obstacle != "" || c.Result == readback.ChangeBaseline):
			j.uncompared = readback.Check{Doubt: readback.DoubtBaseline, Detail: why + cmp.Or(c.Obstacle.Meaning(), "it has no earlier read")}
		case j.uncompared.Doubt == "" && c.Baseline != nil && c.Baseline.OutOfStep:
			j.uncompared = readback.Check{Doubt: readback.DoubtBaseline, Detail: "needs change, but the agent's last report and the baseline of " +
				w.Source + " are from different slots, so a true report could differ from it"}
		}
	}
	change.Result = monitors.Result(change.Sources, whole)
	if j.uncompared.Doubt == "" && change.Result == readback.ChangeUnknown {
		j.uncompared = readback.Check{Doubt: readback.DoubtUnresolved, Detail: "needs change, but not every source was read whole"}
	}
	if j.uncompared.Doubt == "" && len(j.contract.checks) > 0 {
		j.globals[slotChange] = objectOf(member{"result", types.String(change.Result.String())},
			member{"added", entriesOf(change.Added)}, member{"removed", entriesOf(change.Removed)}, member{"changed", entriesOf(change.Changed)})
	}
	monitors.Abridge(change)
	return change
}

func (j *judging) compareSource(into *readback.Change, w *watch) readback.Comparison {
	baseline, old := j.baseline(w.Source)
	c := readback.Comparison{Name: w.Source, Baseline: baseline}
	switch fallback := len(j.evidenceOf(w.source).Tried); {
	// A list that is empty for lack of access empties all that is read for each of its items.
	case slices.ContainsFunc(w.source.withNeeds(), j.undermines(w.source)):
		c.Obstacle = readback.ObstacleUnresolved
	case baseline == nil:
		c.Result = readback.ChangeBaseline
	case baseline.Redefined:
		c.Obstacle = readback.ObstacleRedefined
	case old == nil:
		c.Obstacle = readback.ObstacleBaselineLost
	case fallback > baseline.Fallback:
		c.Obstacle = readback.ObstacleLowerRung
	case fallback < baseline.Fallback:
		c.Obstacle = readback.ObstacleHigherRung
	default:
		// Each reading has sound keys by itself, so a fault here is one between the two.
		ids := newIdentities()
		now, nowErr := w.reading(ids, j.globals[w.source.slot(viewNow)])
		before, beforeErr := w.reading(ids, old)
		if nowErr != nil || beforeErr != nil {
			c.Obstacle = readback.ObstacleKeysChanged
		} else if c.Counts = monitors.Compare(into, w.Watch, before, now); c.Counts.Total() > 0 {
			c.Result = readback.Changed
		} else {
			c.Result = readback.Unchanged
		}
	}
	return c
}

// undermines says which sources make a watched one's reading unsound. An unresolved need does not
// by itself: the source is then unresolved too, or was read on a rung that does without it.
func (j *judging) undermines(watched *Source) func(*Source) bool {
	return func(s *Source) bool {
		flaw := j.flaws[s]
		return s == watched && !j.isWhole(s) || flaw != nil && flaw.Reason == readback.ReasonEmpty
	}
}

// entriesOf gives checks a list of a change. A side on which a field is missing is null.
func entriesOf(items []readback.ItemChange) ref.Val {
	decoded := func(raw []byte) ref.Val {
		v, err := decodeJSON(raw, maxEvidenceNesting)
		if err != nil {
			return types.NullValue
		}
		return v
	}
	entries := make([]ref.Val, len(items))
	for i, item := range items {
		fields := make([]ref.Val, len(item.Fields))
		for k, f := range item.Fields {
			fields[k] = objectOf(member{"name", types.String(f.Name)}, member{"from", decoded(f.From)}, member{"to", decoded(f.To)})
		}
		entries[i] = objectOf(member{"source", types.String(item.Source)}, member{"key", decoded(item.Key)}, member{"fields", newList(fields)})
	}
	return newList(entries)
}
