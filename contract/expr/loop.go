package expr

import (
	"cmp"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// wholeMap refuses to count or loop over a source that is a map. That is nearly always
// an envelope or an error body, and its number of keys would pass for a number of rows.
func wholeMap(n *node, v ref.Val) *Fault {
	if _, ok := v.(*Object); ok && n.op == opGlobal && n.slot >= firstSourceSlot {
		return Errorf("%s is a map, not a list: %s; the source's `items` says where the list is", n.text, Shown{v})
	}
	if o, ok := v.(*Object); ok && n.observed && n.op == opSelect && standsForList(o) {
		return Errorf("%s is a map, not a list: %s", n.text, Shown{v})
	}
	return nil
}

// rangeOf gives what a loop runs over: a list's items or a map's keys.
func (m *Machine) rangeOf(loop *node) ([]ref.Val, *Fault) {
	n := loop.args[0]
	v := m.eval(n)
	m.traces[loop.id] = trace{}
	if err := cmp.Or(m.lone(n, v), wholeMap(n, v)); err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case *Fault:
		return nil, v
	case Absent:
		return nil, missing(n)
	case *Object:
		m.Spend(len(v.Members))
		keys := make([]ref.Val, len(v.Members))
		for i, member := range v.Members {
			keys[i] = types.String(member.Name)
		}
		return keys, nil
	}
	items, ok := ItemsOf(v)
	if !ok {
		return nil, Errorf("%s is %s, not a list", n.text, KindOf(v))
	}
	return items, nil
}

// visit evaluates a part of a loop on item i.
func (m *Machine) visit(loop, part *node, items []ref.Val, i int) ref.Val {
	m.traces[loop.id] = trace{at: i + 1, of: len(items)}
	return m.with(items[i], part)
}

func (f *Fault) inItem(i, of int) *Fault { return Faultf(f.Kind, "%s, in item %d of %d", f, i+1, of) }

// quantify evaluates all() and exists(). One decisive item outweighs faults in the others.
func (m *Machine) quantify(n *node) ref.Val {
	items, err := m.rangeOf(n)
	if err != nil {
		return err
	}
	gap := m.rowGap(m.seen(n.args[0]))
	if len(items) == 0 && n.op == opAll && m.DoubtsEmpty && gap == nil {
		return vacuous(n.args[0], "all")
	}
	decisive, body := types.Bool(n.op == opExists), n.args[1]
	var held *Fault
	culprit := 0
	for i := range items {
		v := asCondition(body, m.visit(n, body, items, i))
		if v == decisive {
			return v
		}
		if f, ok := v.(*Fault); ok && f.prevails(held, n.op == opAll) {
			held, culprit = f, i
		}
	}
	if gap != nil && gap.prevails(held, n.op == opAll) {
		return gap
	}
	if held == nil {
		return !decisive
	}
	// The traces must show the item at fault, not the last one.
	if culprit != len(items)-1 {
		m.visit(n, body, items, culprit)
	}
	return held.inItem(culprit, len(items))
}

func vacuous(list *node, function string) *Fault {
	return Faultf(faultVacuous, "%s is empty, so %s() had nothing to test; set allow_empty on the check if that should pass", list.text, function)
}

// collect evaluates the loops that need an answer for every item.
func (m *Machine) collect(n *node) ref.Val {
	items, err := m.rangeOf(n)
	if err != nil {
		return err
	}
	gap, shuffled := m.rowGap(m.seen(n.args[0])), isShuffled(m.seen(n.args[0]))
	var test, transform *node
	if n.op == opFilter || n.op == opExistsOne || len(n.args) == 3 {
		test = n.args[1]
	}
	if n.op == opMap || n.op == opSortBy {
		transform = n.args[len(n.args)-1]
	}
	var results []ref.Val
	kept := -1
	for i, v := range items {
		if test != nil {
			keep := asCondition(test, m.visit(n, test, items, i))
			if f, ok := keep.(*Fault); ok {
				return f.inItem(i, len(items))
			}
			if keep == types.False {
				continue
			}
		}
		if transform != nil {
			v = m.visit(n, transform, items, i)
			if f, ok := v.(*Fault); ok {
				return f.inItem(i, len(items))
			}
		}
		if results = append(results, v); kept < 0 {
			kept = i
		}
	}
	// The traces should show an item that the test kept, and not merely the last.
	if test != nil && transform == nil && kept >= 0 && kept != len(items)-1 {
		m.visit(n, test, items, kept)
	}
	switch {
	case gap != nil && (n.op == opSortBy || n.op == opExistsOne && len(results) < 2):
		return gap
	case n.op == opExistsOne:
		m.traces[n.id].matches = len(results)
		return types.Bool(len(results) == 1)
	case n.op == opSortBy:
		return m.sorted(items, results)
	}
	return WithGap(results, gap, shuffled)
}
