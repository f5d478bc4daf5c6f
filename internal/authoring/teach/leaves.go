package teach

import (
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/contract/expr"
)

// A step leads into a map by a name, or into a list by a place that counts from 1.
type step struct {
	name  string
	place int
	// sole is set if the list has no other element.
	sole bool
}

type path []step

// names gives the steps before the first list, and the rest from there.
func (p path) names() (names []string, rest path) {
	for i, s := range p {
		if s.place > 0 {
			return names, p[i:]
		}
		names = append(names, s.name)
	}
	return names, nil
}

func (p path) inList() bool {
	_, rest := p.names()
	return len(rest) > 0
}

// String leaves out places, so it is the same for all elements of a list.
func (p path) String() string {
	var names []string
	for _, s := range p {
		if s.place == 0 {
			names = append(names, s.name)
		}
	}
	return strings.Join(names, ".")
}

func (p path) last() string {
	for _, s := range slices.Backward(p) {
		if s.place == 0 {
			return s.name
		}
	}
	return ""
}

// at gives the value at a path that enters no list.
func (p path) at(v expr.Value) (expr.Value, bool) {
	found := true
	for i := 0; found && i < len(p); i++ {
		v, found = v.Field(p[i].name)
	}
	return v, found
}

// A leaf is a value in a row that is neither a map nor a list.
type leaf struct {
	path  path
	value expr.Value
}

func (l leaf) kind() expr.Kind { return expr.KindOf(l.value.Val()) }

// identity is the same for a leaf wherever in its list it has moved.
func (l leaf) identity() string { return strconv.Quote(l.path.String()) + string(l.value.JSON()) }

func leavesOf(v expr.Value, at path) (found []leaf) {
	if expr.IsScalar(v.Val()) {
		return []leaf{{at, v}}
	}
	items, _ := v.Items()
	for i, item := range items {
		found = append(found, leavesOf(item, append(slices.Clip(at), step{place: i + 1, sole: len(items) == 1}))...)
	}
	for _, name := range v.Names() {
		inner, _ := v.Field(name)
		found = append(found, leavesOf(inner, append(slices.Clip(at), step{name: name}))...)
	}
	return found
}

// A fact is something that held of a row after the task, and should after every other.
type fact struct {
	path path
	// test writes the condition, given the expressions of the field and of its former self.
	test func(field, former string) string
	// wrong writes a value that fails the test. It is nil if none is known.
	wrong func(field string) string
	// params names those that the test reads.
	params []string
	// amongOthers is set if the lists on the path were there before the task, so that next time they may hold more.
	amongOthers bool
	// openEnded is set if the test holds whatever is added to the end of a text.
	openEnded bool
	// counts is set if the test is of how many entries the field has.
	counts bool
}

// conditions writes facts about a row. Those about one element of a list must hold of one element.
func conditions(facts []fact, row, former string, depth int) string {
	var parts []string
	for len(facts) > 0 {
		f := facts[0]
		names, rest := f.path.names()
		if len(rest) == 0 {
			parts, facts = append(parts, f.test(expr.Path(row, names...), expr.Path(former, names...))), facts[1:]
			continue
		}
		element := f.path[:len(names)+1]
		var inner, others []fact
		for _, g := range facts {
			if len(g.path) >= len(element) && slices.Equal(g.path[:len(element)], element) {
				g.path = g.path[len(element):]
				inner = append(inner, g)
			} else {
				others = append(others, g)
			}
		}
		// A list inside a row is seldom known to be whole, and exists() can then hold but never fail. Its first element can.
		if list, variable := expr.Path(row, names...), elementName(depth); rest[0].sole && !f.amongOthers {
			parts = append(parts, "size("+list+") > 0 && "+conditions(inner, list+"[0]", "", depth))
		} else {
			parts = append(parts, list+".exists("+variable+", "+conditions(inner, variable, "", depth+1)+")")
		}
		facts = others
	}
	return strings.Join(parts, " && ")
}

func elementName(depth int) string {
	if depth == 0 {
		return "e"
	}
	return "e" + strconv.Itoa(depth+1)
}

// spoiled writes a value for what stands at from, some steps along the path of the first fact, with that
// fact's leaf made wrong. The elements of a list keep only the fields that the facts speak of.
func spoiled(facts []fact, from string, steps int) string {
	target := facts[0].path
	switch {
	case steps == len(target):
		return facts[0].wrong(from)
	case target[steps].place > 0:
		variable := elementName(len(slices.DeleteFunc(slices.Clone(target[:steps]), func(s step) bool { return s.place == 0 })))
		return from + ".map(" + variable + ", " + spoiled(facts, variable, steps+1) + ")"
	}
	var names, members []string
	for _, f := range facts {
		if len(f.path) <= steps || f.path[:steps].String() != target[:steps].String() || slices.Contains(names, f.path[steps].name) {
			continue
		}
		name := f.path[steps].name
		value := expr.Path(from, name)
		if names = append(names, name); name == target[steps].name {
			value = spoiled(facts, value, steps+1)
		}
		members = append(members, expr.Quote(name)+": "+value)
	}
	return "{" + strings.Join(members, ", ") + "}"
}
