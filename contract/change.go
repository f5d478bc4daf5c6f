package contract

import (
	"encoding/json"
	"slices"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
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
	v, err := expr.DecodeJSON(b.Value, expr.MaxEvidenceNesting)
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
	if reason, detail := w.Flaw(v); reason != "" {
		return &Unresolved{reason, detail}
	}
	return nil
}

// vanished finds the empty answers that emptiness cannot see: a bare null, and
// one list under for_each that has gone empty while the others have not.
func (j *judging) vanished(s *Source, v ref.Val) string {
	if expr.KindOf(v) == expr.KindNull && !slices.ContainsFunc(s.Ladder, func(rung *Source) bool { return rung.MayBeAbsent }) {
		return "the answer is null, which can also mean a lack of access"
	}
	if s.forEach == nil {
		return ""
	}
	_, old := j.baseline(s.Name)
	if old == nil || slices.ContainsFunc(s.needs, func(i int) bool { return j.Globals[expr.SourceSlot(i, expr.ViewNow)] == nil }) {
		return ""
	}
	items, err := s.itemsToRead(j.Globals)
	if err != nil {
		return err.Error()
	}
	had, has := itemsWithRows(old), itemsWithRows(v)
	for _, item := range items {
		if id := string(expr.AppendJSON(nil, item)); had[id] && !has[id] {
			return "the list for the item " + expr.Show(item) + " has gone empty, which can also mean a lack of access"
		}
	}
	return ""
}

func itemsWithRows(v ref.Val) map[string]bool {
	found := map[string]bool{}
	for _, row := range expr.RowsOf(v) {
		item, _ := expr.Value{Raw: row}.Field(expr.ItemField)
		found[string(item.JSON())] = true
	}
	return found
}

// restoreFlawed undoes markFlaws, so that judging a monitor again gives the same.
func (j *judging) restoreFlawed(s *Source, e *readback.Evidence) {
	if e.Resolved || e.Value == nil {
		return
	}
	v, err := expr.DecodeJSON(e.Value, expr.MaxEvidenceNesting)
	if err != nil {
		return
	}
	if flaw := j.flaw(s, s.admit(*e, v, j.Globals[expr.SlotParams], nil)); flaw != nil && flaw.Reason == e.Reason {
		e.Resolved, e.Reason, e.Detail = true, "", ""
		_, j.Globals[s.slot(expr.ViewNow)] = s.find([]readback.Evidence{*e})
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
	return j.Globals[s.slot(expr.ViewNow)] != nil && j.flaws[s] == nil
}

// compare holds each watched source against its baseline. Checks get to see the change only if all of it is known.
func (j *judging) compare() *readback.Change {
	j.flaws = map[*Source]*Unresolved{}
	whole := true
	for _, s := range j.contract.ordered {
		if v := j.Globals[s.slot(expr.ViewNow)]; v != nil {
			if flaw := j.flaw(s, v); flaw != nil {
				j.flaws[s] = flaw
			}
		}
		whole = whole && j.isWhole(s)
	}
	watched := make([]monitors.Watched, len(j.contract.watches))
	for i, w := range j.contract.watches {
		watched[i] = monitors.Watched{Watch: w.Watch, Fallback: len(j.evidenceOf(w.source).Tried)}
		watched[i].Baseline, watched[i].Before = j.baseline(w.Source)
		// A list that is empty for lack of access empties all that is read for each of its items.
		if !slices.ContainsFunc(w.source.withNeeds(), j.undermines(w.source)) {
			watched[i].Now = j.Globals[w.source.slot(expr.ViewNow)]
		}
	}
	change := monitors.CompareAll(watched, whole)
	if j.uncompared = monitors.Uncompared(change); j.uncompared.Doubt == "" && len(j.contract.checks) > 0 {
		j.Globals[expr.SlotChange] = monitors.ForChecks(change)
	}
	monitors.Abridge(change)
	return change
}

// undermines says which sources make a watched one's reading unsound. An unresolved need does not
// by itself: the source is then unresolved too, or was read on a rung that does without it.
func (j *judging) undermines(watched *Source) func(*Source) bool {
	return func(s *Source) bool {
		flaw := j.flaws[s]
		return s == watched && !j.isWhole(s) || flaw != nil && flaw.Reason == readback.ReasonEmpty
	}
}
