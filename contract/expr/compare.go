package expr

import (
	"cmp"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

func mismatch(a, b ref.Val) *Fault {
	return Errorf("cannot compare %s (%s) with %s (%s)", KindOf(a), Shown{a}, KindOf(b), Shown{b})
}

// relate evaluates ==, !=, <, <=, >, >= and in.
func (m *Machine) relate(operator string, a, b ref.Val) ref.Val {
	switch operator {
	case operators.Equals:
		return m.equal(a, b)
	case operators.NotEquals:
		return negate(m.equal(a, b))
	case operators.In:
		return m.contains(b, a)
	}
	order, err := m.order(fromDay(operator, a, b))
	switch {
	case err != nil:
		return err
	case operator == operators.Less:
		return types.Bool(order < 0)
	case operator == operators.LessEquals:
		return types.Bool(order <= 0)
	case operator == operators.Greater:
		return types.Bool(order > 0)
	}
	return types.Bool(order >= 0)
}

func negate(v ref.Val) ref.Val {
	if b, ok := v.(types.Bool); ok {
		return !b
	}
	return v
}

// equal is a fault where the answer hangs on values of different kinds. Only null may meet another kind.
func (m *Machine) equal(a, b ref.Val) ref.Val {
	m.Spend(1 + min(Length(a), Length(b))/bytesPerStep)
	ka, kb := KindOf(a), KindOf(b)
	switch {
	case (ka == KindNull || kb == KindNull) && ka != KindOptional && kb != KindOptional:
		return types.Bool(ka == kb)
	case ka != kb:
		return mismatch(a, b)
	case ka == KindText:
		return m.equalTexts(TextOf(a), TextOf(b))
	case ka == KindNumber || ka == KindBool:
		return types.Bool(a == b)
	case ka == kindType:
		return types.Bool(a.Equal(b) == types.True || b.Equal(a) == types.True)
	case ka != KindList && ka != KindMap && ka != KindOptional:
		return a.Equal(b)
	}
	xs, ys := partsOf(a), partsOf(b)
	m.Spend(len(xs) / 8)
	if len(xs) != len(ys) {
		return types.False
	}
	var result ref.Val = types.True
	o, isMap := b.(*Object)
	for i := range xs {
		other := ys[i]
		if isMap {
			// A name is followed by its value, which is looked up, as names in another normal form sort otherwise.
			if i%2 == 0 {
				continue
			}
			m.Spend(1 + Length(xs[i-1])/bytesPerStep)
			if other, _ = o.Find(xs[i-1]); other == nil {
				return types.False
			}
		}
		same := m.equal(xs[i], other)
		if same == types.False {
			return same
		}
		if result == types.True {
			result = same
		}
	}
	return result
}

// partsOf gives what a container holds; for a map, each name and then its value.
func partsOf(v ref.Val) []ref.Val {
	switch v := v.(type) {
	case *Object:
		parts := make([]ref.Val, 0, 2*len(v.Members))
		for _, m := range v.Members {
			parts = append(parts, types.String(m.Name), m.Value)
		}
		return parts
	case *types.Optional:
		if v.HasValue() {
			return []ref.Val{v.GetValue()}
		}
	}
	items, _ := ItemsOf(v)
	return items
}

func (m *Machine) order(a, b ref.Val) (int, *Fault) {
	m.Spend(1 + min(Length(a), Length(b))/bytesPerStep)
	if x, ok := a.(types.Int); ok {
		if y, ok := b.(types.Int); ok {
			return cmp.Compare(x, y), nil
		}
	}
	if KindOf(a) != KindOf(b) {
		return 0, mismatch(a, b)
	}
	if KindOf(a) == KindNumber {
		return m.exactOf(a).Cmp(m.exactOf(b)), nil
	}
	if KindOf(a) == KindText {
		m.Spend(max(Length(a), Length(b)) / bytesPerStep)
		return orderTexts(TextOf(a), TextOf(b))
	}
	if comparer, ok := a.(traits.Comparer); ok {
		if order, ok := comparer.Compare(b).(types.Int); ok {
			return int(order), nil
		}
	}
	return 0, Errorf("%s has no order", KindOf(a))
}

func (m *Machine) contains(container, wanted ref.Val) ref.Val {
	if o, ok := container.(*Object); ok {
		if KindOf(wanted) != KindText {
			return Errorf("cannot look for %s (%s) among a map's keys, which are text", KindOf(wanted), Shown{wanted})
		}
		return o.Contains(wanted)
	}
	items, ok := ItemsOf(container)
	if !ok {
		return Errorf("`in` needs a list or a map, not %s", KindOf(container))
	}
	return m.among(items, wanted)
}

// among is a fault only if no item is surely the one wanted.
func (m *Machine) among(items []ref.Val, wanted ref.Val) ref.Val {
	var result ref.Val = types.False
	for _, item := range items {
		same := m.equal(wanted, item)
		if same == types.True {
			return same
		}
		if result == types.False {
			result = same
		}
	}
	return result
}
