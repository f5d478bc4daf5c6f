package contract

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/readback/readback"
)

// An unproven list decides only what further rows could not change. Each operation below is known
// to be such; any other that meets one, however deep in its operands, has no answer.

// doubtedList is a list that may have further rows. Most lists inside rows are never read, so its proof is worked out on demand.
type doubtedList struct {
	traits.Lister
	prove func(*machine) Proof
	proof Proof
	// shuffled is set if further rows could also come before these.
	shuffled bool
}

func doubted(list ref.Val, prove func(*machine) Proof) ref.Val {
	lister, _ := list.(traits.Lister)
	return &doubtedList{Lister: lister, prove: prove}
}

// withGap makes a list that may have further rows for the given reason, if there is one.
func withGap(items []ref.Val, gap *fault, shuffled bool) ref.Val {
	if gap == nil {
		return newList(items)
	}
	lister, _ := newList(items).(traits.Lister)
	return &doubtedList{Lister: lister, proof: unproven("%s", gap), shuffled: shuffled}
}

func isShuffled(v ref.Val) bool {
	list, ok := v.(*doubtedList)
	return ok && list.shuffled
}

// gap says why a list may have further rows, or gives nil.
func (m *machine) gap(v ref.Val) *fault {
	list, ok := v.(*doubtedList)
	if !ok {
		return nil
	}
	if list.proof.Basis == "" {
		list.proof = list.prove(m)
	}
	if list.proof.Basis.Proven() {
		return nil
	}
	return faultf(faultUnproven, "%s", list.proof.Advice)
}

// rowGap is gap for what is counted or looped over, where a map's keys stand for rows.
func (m *machine) rowGap(v ref.Val) *fault {
	o, ok := v.(*object)
	if !ok || o.prove == nil {
		return m.gap(v)
	}
	if proof := o.prove(m); !proof.Basis.Proven() {
		return faultf(faultUnproven, "%s", proof.Advice)
	}
	return nil
}

// gapIn is gap for values and for all that they hold.
func (m *machine) gapIn(values ...ref.Val) *fault {
	for _, v := range values {
		if gap := m.gap(v); gap != nil {
			return gap
		}
		if o, ok := v.(*object); ok {
			m.spend(1 + len(o.members)/16)
			for _, member := range o.members {
				if gap := m.gapIn(member.value); gap != nil {
					return gap
				}
			}
		} else if k := kindOf(v); k == kindList || k == kindOptional {
			parts := partsOf(v)
			m.spend(len(parts) / 16)
			if gap := m.gapIn(parts...); gap != nil {
				return gap
			}
		}
	}
	return nil
}

// admit marks the lists in a source's value that are not known to be whole. e is the value's evidence.
func (s *Source) admit(e readback.Evidence, v, params ref.Val, from *origin) ref.Val {
	rung := s.Ladder[min(len(e.Tried), len(s.Ladder)-1)]
	// The verifier saw the headers, and what items left out. It speaks for the outermost lists.
	read := Proof{Basis: e.Whole}
	if !e.Whole.Proven() {
		read = unproven("%s", cmp.Or(e.Unproven, "nothing shows that the lists in "+s.Name+" have all of their rows; if the source has no pages, add `unpaged: true` to it"))
	}
	var proveAt func(*machine, ref.Val, *way) Proof
	within := func(m *machine, list ref.Val, w *way) Proof {
		inner := survey{m: m, top: s.Name, unpaged: rung.Unpaged, params: params, asked: rung.asked, inner: true}
		proof, _ := inner.prove(measureOf(list, w), w, nil, func(outer *way) Proof { return proveAt(m, outer.within, outer.outer) })
		return proof
	}
	proveAt = func(m *machine, list ref.Val, w *way) Proof {
		if w == nil || e.Whole.Proven() && !w.inRow() && s.mayRead(w.name) {
			return read
		}
		proof := within(m, list, w)
		needsHeaders := proof.Basis == readback.BasisPlain || proof.Basis == readback.BasisDeclared
		if needsHeaders && !w.inRow() && !e.Whole.Proven() && (e.Whole != "" || !rung.Unpaged.is("true")) {
			return read
		}
		return proof
	}
	proveKeys := func(m *machine, o *object, w *way) Proof {
		switch {
		case w == nil:
			return read
		case w.inRow() || Value{w.within}.IsResource():
			return Proof{Basis: readback.BasisPlain} // a thing's own map, such as its metadata
		}
		return within(m, o, w)
	}
	return eachValue(v, nil, func(v ref.Val, w *way) ref.Val {
		if o, ok := v.(*object); ok {
			if o.origin = from; e.Whole != readback.BasisProtocol && e.Rung != readback.RungBrowser {
				o.prove = func(m *machine) Proof { return proveKeys(m, o, w) }
			}
			return o
		}
		if e.Whole == readback.BasisProtocol || w == nil && e.Whole.Proven() {
			return v
		}
		return doubted(v, func(m *machine) Proof { return proveAt(m, v, w) })
	})
}

// relateKnown is relate, unless further rows could change its answer.
func (m *machine) relateKnown(operator string, a, b ref.Val) ref.Val {
	v := m.relate(operator, a, b)
	if isScalar(a) && isScalar(b) && kindOf(a) != kindOptional || isFault(v) {
		return v
	}
	var gap *fault
	switch {
	case operator != operators.In && (kindOf(a) == kindNull || kindOf(b) == kindNull), m.outgrows(a, b), m.outgrows(b, a):
	case operator != operators.In || !isScalar(a):
		gap = m.gapIn(a, b)
	case v == types.False:
		gap = m.gap(b)
	}
	if gap != nil {
		return gap
	}
	return v
}

// outgrows reports whether a list is already longer than another that is whole.
func (m *machine) outgrows(a, b ref.Val) bool {
	return kindOf(a) == kindList && kindOf(b) == kindList && len(rowsOf(a)) > len(rowsOf(b)) && m.gap(a) != nil && m.gap(b) == nil
}

// settleSize puts the size of an unproven list into a comparison, if any greater size would give the same answer.
func (m *machine) settleSize(n *node, args []ref.Val) bool {
	for i, operator := range []string{n.name, relations[n.name].mirror} {
		f, ok := args[i].(*fault)
		if !ok || f.sizeOf != n.args[i] || kindOf(args[1-i]) != kindNumber {
			continue
		}
		order, _ := m.order(f.atLeast, args[1-i])
		if order > 0 || order == 0 && (operator == operators.GreaterEquals || operator == operators.Less) {
			args[i], m.traces[n.args[i].id].value = f.atLeast, f.atLeast
			return true
		}
	}
	return false
}

// carriers only pass their operands on, or look at their kind.
var carriers = []string{"", "dyn", "type", "optional.of", "value", "hasValue"}

// callKnown is a call, unless further rows could change its answer.
func (m *machine) callKnown(n *node, args []ref.Val) ref.Val {
	var own, deep *fault
	if !slices.Contains(carriers, n.name) {
		for _, arg := range args {
			own = cmp.Or(own, m.gap(arg))
		}
		if n.name == "size" {
			own = m.rowGap(args[0])
		}
		if deep = own; deep == nil && n.name != "size" && n.name != operators.Add && n.name != "first" {
			deep = m.gapIn(args...)
		}
	}
	if deep == nil {
		return n.call(m, n, args)
	}
	first, last := args[0], args[len(args)-1]
	inItems := m.gapIn(partsOf(first)...) != nil || m.gapIn(partsOf(last)...) != nil
	v := n.call(m, n, args)
	if f, ok := v.(*fault); ok && f.kind == faultError {
		return f
	}
	switch n.name {
	case "size":
		deep.sizeOf, deep.atLeast = n, v
	case operators.Add, "flatten":
		return withGap(rowsOf(v), deep, true)
	case "distinct":
		if !inItems {
			return withGap(rowsOf(v), deep, isShuffled(first))
		}
	case "first":
		if len(rowsOf(first)) > 0 && !isShuffled(first) {
			return v
		}
	case "sets.intersects", "hasAny":
		if v == types.True && !inItems {
			return v
		}
	case "sets.contains", "hasAll":
		if !inItems && (v == types.True && m.gap(last) == nil || v == types.False && m.gap(first) == nil) {
			return v
		}
	}
	return deep
}
