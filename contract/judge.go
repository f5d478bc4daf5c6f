package contract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/present/say"
)

// Facts are what is known of a run besides its evidence.
type Facts struct {
	Key      string
	OpenedAt time.Time
	Params   json.RawMessage
	// Claim is nil if none came. Expressions then see the status "none" and an empty output.
	Claim *readback.Claim
	// Opening is set for the reading that is made as the run opens.
	Opening bool `json:"-"`
	// Before is what was read when the run opened.
	Before []readback.Evidence
	// Baselines has the earlier reading of each watched source that has one.
	Baselines []Baseline
}

type check struct {
	name, text      string
	expect, pending *expr.Expression
	allowEmpty      bool
	// uses covers expect and pending.
	uses []expr.Use
}

func (c check) readsOutcome() bool {
	return c.expect.ReadsChange || slices.ContainsFunc(c.expect.Uses, func(u expr.Use) bool { return u.View != expr.ViewBefore })
}

// globals gives the slots of a run, with those of the sources left empty.
func (c *Contract) globals(facts Facts) []ref.Val {
	decoded := func(what string, raw []byte) ref.Val {
		o, err := expr.DecodeObject(raw)
		if err != nil {
			return expr.Errorf("%s: %v", what, err)
		}
		return o
	}
	claim := cmp.Or(facts.Claim, &readback.Claim{Status: "none"})
	globals := make([]ref.Val, expr.SourceSlot(len(c.sources), expr.ViewNow))
	globals[expr.SlotParams] = decoded("params", facts.Params)
	globals[expr.SlotRun] = expr.ObjectOf(expr.Member{Name: "key", Value: types.String(facts.Key)}, expr.Member{Name: "opened_at", Value: types.Timestamp{Time: facts.OpenedAt.UTC()}})
	if globals[expr.SlotClaim] = decoded("the claim's output", claim.Output); !expr.IsFault(globals[expr.SlotClaim]) {
		globals[expr.SlotClaim] = expr.ObjectOf(expr.Member{Name: "output", Value: globals[expr.SlotClaim]}, expr.Member{Name: "status", Value: types.String(claim.Status)})
	}
	return globals
}

// find gives the source's evidence and, if that is resolved, its value.
func (s *Source) find(all []readback.Evidence) (readback.Evidence, ref.Val) {
	i := slices.IndexFunc(all, func(e readback.Evidence) bool { return e.Name == s.Name })
	if i < 0 {
		return readback.Evidence{Name: s.Name, Rung: s.Rung.Name, Reason: readback.ReasonIncomplete, Detail: "it was not read"}, nil
	}
	e := all[i]
	if !e.Resolved {
		return e, nil
	}
	v, err := expr.DecodeJSON(e.Value, expr.MaxEvidenceNesting)
	if err != nil {
		e.Resolved, e.Reason, e.Detail = false, readback.ReasonIncomplete, "its value is missing or damaged: "+err.Error()
		return e, nil
	}
	if expr.KindOf(v) == expr.KindNull {
		v = expr.Absent{}
	}
	return e, v
}

// Judge holds the contract's checks against one reading of its sources. It depends on
// its arguments alone, and judging a Judgement's Sources again gives that Judgement.
// A source that is missing from sources, or has no Value, is unresolved.
func (c *Contract) Judge(facts Facts, sources []readback.Evidence) readback.Judgement {
	j := judging{contract: c, facts: facts, Machine: expr.Machine{Globals: c.globals(facts)}, evidence: make([]readback.Evidence, len(c.sources)), met: make([][]string, len(c.sources))}
	for i, s := range c.ordered {
		j.evidence[i], j.Globals[s.slot(expr.ViewNow)] = s.find(sources)
		j.restore(s, &j.evidence[i])
		j.admit(s, expr.ViewNow, j.evidence[i])
	}
	judgement := readback.Judgement{Checks: make([]readback.Check, len(c.checks)), Sources: j.evidence}
	if c.IsMonitor() {
		judgement.Change = j.compare()
	}
	complete := !slices.ContainsFunc(j.evidence, func(e readback.Evidence) bool { return !e.Resolved })
	j.checkAll(judgement.Checks)
	for _, judged := range judgement.Checks {
		complete = complete && judged.Result == readback.Pass
		if judged.Result == readback.Fail {
			judgement.Verdict = readback.Refuted
		}
	}
	if c.IsMonitor() {
		if j.markFlaws(); complete && len(j.flaws) == 0 {
			judgement.Verdict = readback.Verified
		}
		return judgement
	}
	if !complete || len(c.checks) == 0 {
		return judgement
	}
	judgement.Verdict = readback.Verified
	for i, s := range c.ordered {
		if detail := j.emptiness(s, j.Globals[s.slot(expr.ViewNow)]); detail != "" {
			e := &j.evidence[i]
			e.Resolved, e.Reason, e.Detail = false, readback.ReasonEmpty, detail+"; set allow_empty on the source if that is a valid answer"
			judgement.Verdict = readback.Unknown
		}
	}
	return judgement
}

// judging is the state of one call of Judge.
type judging struct {
	expr.Machine
	contract *Contract
	facts    Facts
	// evidence is in the order of contract.ordered.
	evidence []readback.Evidence
	// flaws are the sources of a monitor that were read to their end, and still cannot be trusted.
	flaws map[*Source]*Unresolved
	// uncompared is how a check that reads change ends, if its slot is empty.
	uncompared readback.Check
	// met has, for each source, some of the fields that checks have found in it.
	met [][]string
}

// admit readies a source's value for the checks.
func (j *judging) admit(s *Source, in expr.View, e readback.Evidence) {
	if v := j.Globals[s.slot(in)]; v != nil {
		from := s.newOrigin(e, &j.met[s.index])
		from.Value = s.admit(e, v, j.Globals[expr.SlotParams], from)
		j.Globals[s.slot(in)] = from.Value
	}
}

// checkAll judges a check again if a later one has recognised the reply in which it missed a field.
func (j *judging) checkAll(into []readback.Check) {
	for first, met := true, -1; met != j.fieldsMet(); first = false {
		met = j.fieldsMet()
		for i := range into {
			if first || into[i].Doubt == readback.DoubtUnproven {
				into[i] = j.check(&j.contract.checks[i])
				into[i].Detail = expr.OneLine(into[i].Detail)
			}
		}
	}
}

func (j *judging) fieldsMet() (n int) {
	for _, names := range j.met {
		n += len(names)
	}
	return n
}

// restore undoes the mark of an earlier judgement on a source that was read whole but was empty.
func (j *judging) restore(s *Source, e *readback.Evidence) {
	if j.contract.IsMonitor() {
		j.restoreFlawed(s, e)
		return
	}
	if e.Resolved || e.Reason != readback.ReasonEmpty {
		return
	}
	if v, err := expr.DecodeJSON(e.Value, expr.MaxEvidenceNesting); err == nil && j.emptiness(s, v) != "" {
		e.Resolved, e.Reason, e.Detail = true, "", ""
		j.Globals[s.slot(expr.ViewNow)] = v
	}
}

// emptiness says why a source's value is too empty to verify anything, or nothing.
func (j *judging) emptiness(s *Source, v ref.Val) string {
	rows, isList := expr.ItemsOf(v)
	if !isList {
		rows, isList = expr.Wrapped(v)
	}
	switch {
	case s.allowEmpty || !isList:
		return ""
	case len(rows) == 0:
		return "the list is empty, which can also mean a lack of access"
	case s.forEach == nil || !slices.ContainsFunc(s.Ladder, func(rung *Source) bool { return rung.MayBeAbsent }):
		return ""
	}
	// An item that does not exist leaves no row, so all() over the rest would overlook it.
	found := itemsWithRows(v)
	items, err := s.itemsToRead(j.Globals)
	if err != nil {
		return err.Error()
	}
	for _, item := range items {
		if !found[string(expr.AppendJSON(nil, item))] {
			return "nothing was found for the item " + expr.Show(item)
		}
	}
	return ""
}

// load fills the slot of a use. It says what is unresolved, or nothing.
func (j *judging) load(u expr.Use) string {
	s := j.contract.sources[u.Source]
	if j.Globals[s.slot(u.View)] != nil {
		return ""
	}
	switch u.View {
	case expr.ViewNow:
		return unread(j.evidence[slices.Index(j.contract.ordered, s)], s.Name)
	case expr.ViewBefore:
		e, v := s.find(j.facts.Before)
		if j.Globals[s.slot(expr.ViewBefore)] = v; v == nil {
			return unread(e, "before."+s.Name)
		}
		j.admit(s, expr.ViewBefore, e)
		// Two rungs may show different rows or spell them differently, which would pass for a change.
		if now := j.evidence[slices.Index(j.contract.ordered, s)]; now.Resolved && len(now.Tried) != len(e.Tried) {
			j.Globals[s.slot(expr.ViewBefore)] = nil
			return fmt.Sprintf("needs before.%s, which was read on another rung (%s, then %s), so the two cannot be compared", s.Name, e.Rung, now.Rung)
		}
	default:
		if why := cmp.Or(j.load(expr.Use{Source: u.Source, View: expr.ViewNow}), j.load(expr.Use{Source: u.Source, View: expr.ViewBefore})); why != "" {
			return why
		}
		j.Globals[s.slot(expr.ViewDiff)] = s.rowKey().Diff(j.Globals[s.slot(expr.ViewBefore)], j.Globals[s.slot(expr.ViewNow)])
	}
	return ""
}

func unread(e readback.Evidence, name string) string {
	if e.Reason == "" {
		return "needs " + name + ", which was not read"
	}
	return fmt.Sprintf("needs %s, which is unresolved (%s): %s", name, e.Reason, cmp.Or(e.Detail, say.Meaning(e.Reason)))
}

func (j *judging) check(c *check) readback.Check {
	judged := readback.Check{Name: c.name, Expect: c.text}
	// A check that names an unresolved source is not evaluated at all, so no order of operands can decide it.
	for _, u := range c.uses {
		if why := j.load(u); why != "" {
			judged.Doubt, judged.Detail = readback.DoubtUnresolved, why
			return judged
		}
	}
	if j.Globals[expr.SlotChange] == nil && (c.expect.ReadsChange || c.pending != nil && c.pending.ReadsChange) {
		judged.Doubt, judged.Detail = j.uncompared.Doubt, j.uncompared.Detail
		return judged
	}
	j.DoubtsEmpty = !c.allowEmpty
	outcome := j.Decide(c.expect)
	judged.Values = j.ValuesMet(make([]readback.Value, 0, 4), c.expect)
	switch f, _ := outcome.(*expr.Fault); {
	case outcome == types.True:
		judged.Result, judged.Detail = readback.Pass, j.Explain(c.expect, true)
	case f == nil:
		judged.Result, judged.Detail = readback.Fail, j.Explain(c.expect, false)
	case f.Kind == expr.FaultMiss:
		judged.Result, judged.Detail = readback.Fail, f.String()
	default:
		judged.Doubt, judged.Detail = f.Doubt(), f.String()
	}
	if c.pending != nil {
		j.holdIfPending(c.pending, &judged)
	}
	return judged
}

func (j *judging) holdIfPending(pending *expr.Expression, judged *readback.Check) {
	j.DoubtsEmpty = true
	outcome := j.Decide(pending)
	switch f, _ := outcome.(*expr.Fault); {
	case outcome == types.False:
		return
	case f == nil:
		judged.Doubt, judged.Detail = readback.DoubtPending, "still pending: "+j.Describe(pending)
	case judged.Result == readback.Undecided, judged.Result == readback.Fail && f.Doubt() == readback.DoubtEmpty:
		// What does not exist is not on its way, so a failure stands.
		return
	default:
		judged.Doubt, judged.Detail = f.Doubt(), "cannot tell whether it is pending: "+f.String()
	}
	judged.Result, judged.Values = readback.Undecided, j.ValuesMet(judged.Values, pending)
}
