package contract

import (
	"cmp"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

func mismatch(a, b ref.Val) *fault {
	return errorf("cannot compare %s (%s) with %s (%s)", kindOf(a), shown{a}, kindOf(b), shown{b})
}

// relate evaluates ==, !=, <, <=, >, >= and in.
func (m *machine) relate(operator string, a, b ref.Val) ref.Val {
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
func (m *machine) equal(a, b ref.Val) ref.Val {
	m.spend(1 + min(length(a), length(b))/bytesPerStep)
	ka, kb := kindOf(a), kindOf(b)
	switch {
	case (ka == kindNull || kb == kindNull) && ka != kindOptional && kb != kindOptional:
		return types.Bool(ka == kb)
	case ka != kb:
		return mismatch(a, b)
	case ka == kindText:
		return m.equalTexts(textOf(a), textOf(b))
	case ka == kindNumber || ka == kindBool:
		return types.Bool(a == b)
	case ka == kindType:
		return types.Bool(a.Equal(b) == types.True || b.Equal(a) == types.True)
	case ka != kindList && ka != kindMap && ka != kindOptional:
		return a.Equal(b)
	}
	xs, ys := partsOf(a), partsOf(b)
	m.spend(len(xs) / 8)
	if len(xs) != len(ys) {
		return types.False
	}
	var result ref.Val = types.True
	o, isMap := b.(*object)
	for i := range xs {
		other := ys[i]
		if isMap {
			// A name is followed by its value, which is looked up, as names in another normal form sort otherwise.
			if i%2 == 0 {
				continue
			}
			m.spend(1 + length(xs[i-1])/bytesPerStep)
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
	case *object:
		parts := make([]ref.Val, 0, 2*len(v.members))
		for _, m := range v.members {
			parts = append(parts, types.String(m.name), m.value)
		}
		return parts
	case *types.Optional:
		if v.HasValue() {
			return []ref.Val{v.GetValue()}
		}
	}
	items, _ := itemsOf(v)
	return items
}

func (m *machine) order(a, b ref.Val) (int, *fault) {
	m.spend(1 + min(length(a), length(b))/bytesPerStep)
	if x, ok := a.(types.Int); ok {
		if y, ok := b.(types.Int); ok {
			return cmp.Compare(x, y), nil
		}
	}
	if kindOf(a) != kindOf(b) {
		return 0, mismatch(a, b)
	}
	if kindOf(a) == kindNumber {
		return m.exactOf(a).Cmp(m.exactOf(b)), nil
	}
	if kindOf(a) == kindText {
		m.spend(max(length(a), length(b)) / bytesPerStep)
		return orderTexts(textOf(a), textOf(b))
	}
	if comparer, ok := a.(traits.Comparer); ok {
		if order, ok := comparer.Compare(b).(types.Int); ok {
			return int(order), nil
		}
	}
	return 0, errorf("%s has no order", kindOf(a))
}

func (m *machine) contains(container, wanted ref.Val) ref.Val {
	if o, ok := container.(*object); ok {
		if kindOf(wanted) != kindText {
			return errorf("cannot look for %s (%s) among a map's keys, which are text", kindOf(wanted), shown{wanted})
		}
		return o.Contains(wanted)
	}
	items, ok := itemsOf(container)
	if !ok {
		return errorf("`in` needs a list or a map, not %s", kindOf(container))
	}
	return m.among(items, wanted)
}

// among is a fault only if no item is surely the one wanted.
func (m *machine) among(items []ref.Val, wanted ref.Val) ref.Val {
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
