package expr

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// An unproven list decides only what further rows could not change. Each operation below is known
// to be such; any other that meets one, however deep in its operands, has no answer.

// doubtedList is a list that may have further rows. Most lists inside rows are never read, so its proof is worked out on demand.
type doubtedList struct {
	traits.Lister
	prove func(*Machine) Proof
	proof Proof
	// shuffled is set if further rows could also come before these.
	shuffled bool
}

// Doubted marks a list as whole only if prove, which is asked when it matters, shows so.
func Doubted(list ref.Val, prove func(*Machine) Proof) ref.Val {
	lister, _ := list.(traits.Lister)
	return &doubtedList{Lister: lister, prove: prove}
}

// WithGap makes a list that may have further rows for the given reason, if there is one.
func WithGap(items []ref.Val, gap *Fault, shuffled bool) ref.Val {
	if gap == nil {
		return NewList(items)
	}
	lister, _ := NewList(items).(traits.Lister)
	return &doubtedList{Lister: lister, proof: Unproven("%s", gap), shuffled: shuffled}
}

func isShuffled(v ref.Val) bool {
	list, ok := v.(*doubtedList)
	return ok && list.shuffled
}

// Gap says why a list may have further rows, or gives nil.
func (m *Machine) Gap(v ref.Val) *Fault {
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
	return Faultf(FaultUnproven, "%s", list.proof.Advice)
}

// rowGap is gap for what is counted or looped over, where a map's keys stand for rows.
func (m *Machine) rowGap(v ref.Val) *Fault {
	o, ok := v.(*Object)
	if !ok || o.ProveKeys == nil {
		return m.Gap(v)
	}
	if proof := o.ProveKeys(m); !proof.Basis.Proven() {
		return Faultf(FaultUnproven, "%s", proof.Advice)
	}
	return nil
}

// GapIn is gap for values and for all that they hold.
func (m *Machine) GapIn(values ...ref.Val) *Fault {
	for _, v := range values {
		if gap := m.Gap(v); gap != nil {
			return gap
		}
		if o, ok := v.(*Object); ok {
			m.Spend(1 + len(o.Members)/16)
			for _, member := range o.Members {
				if gap := m.GapIn(member.Value); gap != nil {
					return gap
				}
			}
		} else if k := KindOf(v); k == KindList || k == KindOptional {
			parts := partsOf(v)
			m.Spend(len(parts) / 16)
			if gap := m.GapIn(parts...); gap != nil {
				return gap
			}
		}
	}
	return nil
}

// relateKnown is relate, unless further rows could change its answer.
func (m *Machine) relateKnown(operator string, a, b ref.Val) ref.Val {
	v := m.relate(operator, a, b)
	if IsScalar(a) && IsScalar(b) && KindOf(a) != KindOptional || IsFault(v) {
		return v
	}
	var gap *Fault
	switch {
	case operator != operators.In && (KindOf(a) == KindNull || KindOf(b) == KindNull), m.outgrows(a, b), m.outgrows(b, a):
	case operator != operators.In || !IsScalar(a):
		gap = m.GapIn(a, b)
	case v == types.False:
		gap = m.Gap(b)
	}
	if gap != nil {
		return gap
	}
	return v
}

// outgrows reports whether a list is already longer than another that is whole.
func (m *Machine) outgrows(a, b ref.Val) bool {
	return KindOf(a) == KindList && KindOf(b) == KindList && len(RowsOf(a)) > len(RowsOf(b)) && m.Gap(a) != nil && m.Gap(b) == nil
}

// settleSize puts the size of an unproven list into a comparison, if any greater size would give the same answer.
func (m *Machine) settleSize(n *node, args []ref.Val) bool {
	for i, operator := range []string{n.name, relations[n.name].mirror} {
		f, ok := args[i].(*Fault)
		if !ok || f.sizeOf != n.args[i] || KindOf(args[1-i]) != KindNumber {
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
func (m *Machine) callKnown(n *node, args []ref.Val) ref.Val {
	var own, deep *Fault
	if !slices.Contains(carriers, n.name) {
		for _, arg := range args {
			own = cmp.Or(own, m.Gap(arg))
		}
		if n.name == "size" {
			own = m.rowGap(args[0])
		}
		if deep = own; deep == nil && n.name != "size" && n.name != operators.Add && n.name != "first" {
			deep = m.GapIn(args...)
		}
	}
	if deep == nil {
		return n.call(m, n, args)
	}
	first, last := args[0], args[len(args)-1]
	inItems := m.GapIn(partsOf(first)...) != nil || m.GapIn(partsOf(last)...) != nil
	v := n.call(m, n, args)
	if f, ok := v.(*Fault); ok && f.Kind == faultError {
		return f
	}
	switch n.name {
	case "size":
		deep.sizeOf, deep.atLeast = n, v
	case operators.Add, "flatten":
		return WithGap(RowsOf(v), deep, true)
	case "distinct":
		if !inItems {
			return WithGap(RowsOf(v), deep, isShuffled(first))
		}
	case "first":
		if len(RowsOf(first)) > 0 && !isShuffled(first) {
			return v
		}
	case "sets.intersects", "hasAny":
		if v == types.True && !inItems {
			return v
		}
	case "sets.contains", "hasAll":
		if !inItems && (v == types.True && m.Gap(last) == nil || v == types.False && m.Gap(first) == nil) {
			return v
		}
	}
	return deep
}
