package expr

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// identities gives equal values equal names, so that sets and diffs take linear time.
// Like equal, it refuses values of different kinds in the same place.
type identities struct {
	m *Machine
	// sample is the first value other than null that was met in this place.
	sample ref.Val
	inner  map[string]*identities
}

func (ids *identities) of(v ref.Val) (string, *Fault) {
	if err := ids.admit(v); err != nil {
		return "", err
	}
	return string(AppendIdentity(nil, v, false)), nil
}

func (ids *identities) admit(v ref.Val) *Fault {
	ids.m.Spend(4 + Length(v)/bytesPerStep)
	switch {
	case KindOf(v) == KindNull:
		return nil
	case ids.sample == nil:
		ids.m.Spend(8)
		ids.sample, ids.inner = v, map[string]*identities{}
	case KindOf(ids.sample) != KindOf(v):
		return mismatch(ids.sample, v)
	}
	if o, ok := v.(*Object); ok {
		for _, m := range o.Members {
			if err := ids.at(m.Name).admit(m.Value); err != nil {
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
	ids.m.Spend(len(name) / bytesPerStep)
	if ids.inner[name] == nil {
		ids.inner[name] = &identities{m: ids.m}
	}
	return ids.inner[name]
}

// AppendIdentity names a value. A loose name is also shared by values that equal cannot tell apart.
func AppendIdentity(b []byte, v ref.Val, loose bool) []byte {
	switch v := v.(type) {
	case types.String:
		return appendQuoted(b, textIdentity(string(v), loose))
	case ratio:
		return append(b, v...)
	case *Object:
		members := make([]Member, len(v.Members))
		for i, m := range v.Members {
			members[i] = Member{composed(m.Name), m.Value}
		}
		b = append(b, '{')
		for _, m := range ObjectOf(members...).Members {
			b = append(AppendIdentity(append(appendQuoted(b, m.Name), ':'), m.Value, loose), ',')
		}
		return append(b, '}')
	}
	switch k := KindOf(v); {
	case k == KindList || k == KindOptional:
		b = append(b, '[')
		for _, part := range partsOf(v) {
			b = append(AppendIdentity(b, part, loose), ',')
		}
		return append(b, ']')
	case k == kindType:
		// The type of a whole number equals both int and double, so only equal can tell types apart.
		if loose {
			return b
		}
	}
	return AppendJSON(b, v)
}

// differs compares two readings of one thing, in which a value of another kind is a change like any other.
func (m *Machine) differs(a, b ref.Val) (differs bool, doubt *Fault) {
	switch {
	case Identical(a, b):
		return false, nil
	case !bytes.Equal(AppendIdentity(nil, a, true), AppendIdentity(nil, b, true)):
		return true, nil
	}
	same := m.equal(a, b)
	doubt, _ = same.(*Fault)
	return same == types.False, doubt
}

// set holds the distinct items of a list.
type set struct {
	ids   *identities
	items []setItem
	exact map[string]bool
	// alike has the items by their loose name.
	alike map[string][]ref.Val
}

type setItem struct {
	value        ref.Val
	exact, loose string
}

// has is true, false, or a fault if the set holds what may be the same in another spelling.
func (s *set) has(e setItem) ref.Val {
	if s.exact[e.exact] {
		return types.True
	}
	return s.ids.m.among(s.alike[e.loose], e.value)
}

func (s *set) add(e setItem) {
	s.items, s.exact[e.exact] = append(s.items, e), true
	s.alike[e.loose] = append(s.alike[e.loose], e.value)
}

// setOf keeps items that may be one as two. doubt is set if there are such.
func setOf(ids *identities, n *node, list ref.Val) (s *set, doubt, err *Fault) {
	items, ok := ItemsOf(list)
	if !ok {
		return nil, nil, misuse(n, []ref.Val{list})
	}
	s = &set{ids: ids, exact: make(map[string]bool, len(items)), alike: make(map[string][]ref.Val, len(items))}
	for _, item := range items {
		id, err := ids.of(item)
		if err != nil {
			return nil, nil, Errorf("%s: %s", n.text, err)
		}
		e := setItem{item, id, string(AppendIdentity(nil, item, true))}
		found := s.has(e)
		if f, ok := found.(*Fault); ok {
			doubt = Errorf("%s: %s", n.text, f)
		}
		if found != types.True {
			s.add(e)
		}
	}
	return s, doubt, nil
}

func distinct(m *Machine, n *node, args []ref.Val) ref.Val {
	s, doubt, err := setOf(&identities{m: m}, n, args[0])
	if err = cmp.Or(err, doubt); err != nil {
		return err
	}
	firsts := make([]ref.Val, len(s.items))
	for i, e := range s.items {
		firsts[i] = e.value
	}
	return NewList(firsts)
}

func compareSets(m *Machine, n *node, args []ref.Val) ref.Val {
	ids := &identities{m: m}
	var sets [2]*set
	for i := range sets {
		var err *Fault
		if sets[i], _, err = setOf(ids, n, args[i]); err != nil {
			return err
		}
	}
	// The items of each of parts are looked for in the other set, until one answer is decisive.
	parts, decisive := []int{1}, types.False
	switch n.name {
	case "sets.intersects", "hasAny":
		decisive = types.True
	case "sets.equivalent", "hasExactly":
		parts = []int{0, 1}
	case "hasOnly":
		parts = []int{0}
	}
	// "Holds all of nothing" is all() over nothing by another name.
	if len(parts) == 1 && decisive == types.False && len(sets[parts[0]].items) == 0 && m.DoubtsEmpty {
		return vacuous(n.args[parts[0]], n.name)
	}
	var result ref.Val = !decisive
	for _, part := range parts {
		for _, e := range sets[part].items {
			found := sets[1-part].has(e)
			if found == decisive {
				return found
			}
			if f, ok := found.(*Fault); ok {
				result = Errorf("%s: %s", n.text, f)
			}
		}
	}
	return result
}

// sortList sorts a list by its own items, or by what key makes of each.
func sortList(key function) function {
	return func(m *Machine, n *node, args []ref.Val) ref.Val {
		items, ok := ItemsOf(args[0])
		if !ok {
			return misuse(n, args)
		}
		keys := make([]ref.Val, len(items))
		for i := range items {
			keys[i] = key(m, n, items[i:i+1])
		}
		return m.sorted(items, keys)
	}
}

// anyOrder gives a key by which all texts sort, with those that are or may be equal side by side.
func anyOrder(m *Machine, _ *node, args []ref.Val) ref.Val {
	if KindOf(args[0]) != KindText {
		return args[0]
	}
	m.Spend(4 + Length(args[0])/bytesPerStep)
	return types.Bytes(textIdentity(TextOf(args[0]), true) + "\x00" + textIdentity(TextOf(args[0]), false))
}

// sorted orders items by their keys, and keeps the order of those whose keys are equal.
func (m *Machine) sorted(items, keys []ref.Val) ref.Val {
	places := make([]int, len(items))
	for i := range places {
		places[i] = i
	}
	var failed *Fault
	slices.SortFunc(places, func(i, j int) int {
		order, err := m.order(keys[i], keys[j])
		if err != nil && KindOf(keys[i]) == KindText && KindOf(keys[j]) == KindText {
			if byName, sure := orderNames(TextOf(keys[i]), TextOf(keys[j])); sure {
				order, err = byName, nil
			}
		}
		failed = cmp.Or(failed, err)
		return cmp.Or(order, i-j)
	})
	if failed != nil {
		return failed
	}
	sorted := make([]ref.Val, len(items))
	for i, place := range places {
		sorted[i] = items[place]
	}
	return NewList(sorted)
}
