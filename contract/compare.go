package contract

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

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
	order, err := m.order(a, b)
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
	case ka == kindNumber || ka == kindText || ka == kindBool:
		return types.Bool(a == b)
	case ka != kindList && ka != kindMap && ka != kindOptional:
		return a.Equal(b)
	}
	xs, ys := partsOf(a), partsOf(b)
	m.spend(len(xs) / 8)
	if len(xs) != len(ys) {
		return types.False
	}
	var result ref.Val = types.True
	for i := range xs {
		same := m.equal(xs[i], ys[i])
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
	if kindOf(a) == kindText && numerals(textOf(a), textOf(b)) {
		return 0, errorf("%s and %s are text, which is ordered letter by letter; wrap each in decimal() to order them as numbers", shown{a}, shown{b})
	}
	if comparer, ok := a.(traits.Comparer); ok {
		if order, ok := comparer.Compare(b).(types.Int); ok {
			return int(order), nil
		}
	}
	return 0, errorf("%s has no order", kindOf(a))
}

var numeral = regexp.MustCompile(`^\s*[-+]?(\d[\d,]*\.?\d*|\.\d+)\s*$`)

// numerals reports whether two texts look like numbers. Digits of one width, as in 20260301, have the same order either way.
func numerals(a, b string) bool {
	sameWidth := len(a) == len(b) && strings.Trim(a+b, "0123456789") == ""
	return !sameWidth && numeral.MatchString(a) && numeral.MatchString(b)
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

// identities gives equal values equal names, so that sets and diffs take linear time.
// Like equal, it refuses values of different kinds in the same place.
type identities struct {
	m *machine
	// sample is the first value other than null that was met in this place.
	sample ref.Val
	inner  map[string]*identities
}

func (ids *identities) of(v ref.Val) (string, *fault) {
	if err := ids.admit(v); err != nil {
		return "", err
	}
	return string(appendJSON(nil, v)), nil
}

func (ids *identities) admit(v ref.Val) *fault {
	ids.m.spend(4 + length(v)/bytesPerStep)
	switch {
	case kindOf(v) == kindNull:
		return nil
	case ids.sample == nil:
		ids.m.spend(8)
		ids.sample, ids.inner = v, map[string]*identities{}
	case kindOf(ids.sample) != kindOf(v):
		return mismatch(ids.sample, v)
	}
	if o, ok := v.(*object); ok {
		for _, m := range o.members {
			if err := ids.at(m.name).admit(m.value); err != nil {
				return err
			}
		}
		return nil
	}
	for i, part := range partsOf(v) {
		if err := ids.at(strconv.Itoa(i)).admit(part); err != nil {
			return err
		}
	}
	return nil
}

func (ids *identities) at(name string) *identities {
	ids.m.spend(len(name) / bytesPerStep)
	if ids.inner[name] == nil {
		ids.inner[name] = &identities{m: ids.m}
	}
	return ids.inner[name]
}
