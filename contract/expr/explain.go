package expr

import (
	"slices"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
)

// Explanations come from the traces of the evaluation that gave the result. They follow
// only the branches that it took, as the others may hold values from an earlier item.

const maxValues = 12

// relation words a comparison: what it asks for, what holds when it is false, and its mirror image.
type relation struct{ asks, denies, mirror string }

var relations = map[string]relation{
	operators.Equals:        {"", "something other than ", operators.Equals},
	operators.NotEquals:     {"something other than ", "", operators.NotEquals},
	operators.Less:          {"less than ", "at least ", operators.Greater},
	operators.LessEquals:    {"at most ", "more than ", operators.GreaterEquals},
	operators.Greater:       {"more than ", "at most ", operators.Less},
	operators.GreaterEquals: {"at least ", "less than ", operators.LessEquals},
	operators.In:            {"one of ", "none of ", ""},
}

func (m *Machine) seen(n *node) ref.Val { return m.traces[n.id].value }

// taken gives the operands of a node that its last evaluation reached, leaving out a loop's body.
func (m *Machine) taken(n *node) []*node {
	switch n.op {
	case opAnd, opOr:
		if m.seen(n.args[0]) == types.Bool(n.op == opOr) {
			return n.args[:1]
		}
	case opChoose:
		switch m.seen(n.args[0]) {
		case types.True:
			return n.args[:2]
		case types.False:
			return []*node{n.args[0], n.args[2]}
		}
		return n.args[:1]
	case opOptional, opAll, opExists, opExistsOne, opFilter, opMap, opSortBy:
		return n.args[:1]
	default:
	}
	return n.args
}

// why says how a node came to be true or false. wanted tells whether that was the outcome hoped for.
func (m *Machine) why(n *node, wanted bool) string {
	holds := m.seen(n) == types.True
	switch n.op {
	case opNot:
		return m.why(n.args[0], wanted)
	case opAnd, opOr:
		if holds == (n.op == opOr) {
			taken := m.taken(n)
			return m.why(taken[len(taken)-1], wanted)
		}
		return Shorten(m.why(n.args[0], wanted)+"; "+m.why(n.args[1], wanted), maxDetail)
	case opChoose, opBind:
		return m.why(m.taken(n)[1], wanted)
	case opRelate:
		return m.whyRelated(n, holds, wanted)
	case opAll, opExists, opExistsOne:
		return m.whyLoop(n, holds, wanted)
	default:
	}
	text := n.text + " is " + strconv.FormatBool(holds)
	if n.op == opCall {
		for _, arg := range n.args {
			if arg.op != opLiteral {
				text += "; " + m.stated(arg)
			}
		}
	}
	return text
}

func (m *Machine) stated(n *node) string {
	if _, ok := m.seen(n).(Absent); ok {
		return n.text + " does not exist"
	}
	return n.text + " is " + Show(m.seen(n))
}

// quoted gives a value with, unless it was written out, where it came from.
func (m *Machine) quoted(n *node) string {
	if n.op == opLiteral {
		return Show(n.value)
	}
	return Show(m.seen(n)) + " (" + n.text + ")"
}

func (m *Machine) whyRelated(n *node, holds, wanted bool) string {
	subject, other, words := n.args[0], n.args[1], relations[n.name]
	if other.observed && !subject.observed || subject.op == opLiteral {
		subject, other, words = other, subject, relations[words.mirror]
		if n.name == operators.In {
			words = relation{asks: "it to hold ", denies: "it not to hold "}
		}
	}
	expected := words.denies
	if holds == wanted {
		expected = words.asks
	}
	switch {
	case m.neutral:
		return m.stated(subject)
	case !wanted:
		return m.stated(subject) + ", expected " + expected + m.quoted(other)
	case expected != "":
		return m.stated(subject) + ", as expected (" + expected + Show(m.seen(other)) + ")"
	case other.op == opLiteral:
		return m.stated(subject) + ", as expected"
	}
	return m.stated(subject) + ", as expected (" + other.text + ")"
}

func (t trace) position() string { return "item " + strconv.Itoa(t.at) + " of " + strconv.Itoa(t.of) }

func (m *Machine) whyLoop(n *node, holds, wanted bool) string {
	list, body, t := n.args[0], n.args[1], m.traces[n.id]
	switch {
	case t.of == 0:
		return list.text + " is empty"
	case n.op == opExistsOne:
		text := body.text + " holds for " + strconv.Itoa(t.matches) + " of " + ItemCount(t.of) + " in " + list.text
		if !holds && !wanted {
			text += ", expected exactly 1"
		}
		return text
	case t.of == 1 || holds == (n.op == opExists):
		return m.why(body, wanted) + ", in " + t.position()
	case holds:
		return body.text + " holds for all " + ItemCount(t.of) + " in " + list.text
	}
	return body.text + " holds for none of " + ItemCount(t.of) + " in " + list.text
}

// values adds the parts of a node that a reader would ask about. note says which item they belong to.
func (m *Machine) values(into []readback.Value, n *node, note string) []readback.Value {
	v := m.seen(n)
	if v == nil || n.op == opLiteral || len(into) >= maxValues {
		return into
	}
	_, isBool := v.(types.Bool)
	isPath := n.op == opGlobal || n.op == opLocal || n.op == opSelect
	if !IsFault(v) && (isPath || !isBool) {
		if n.observed {
			into = addValue(into, n.text+note, v)
		} else {
			into = addValue(into, n.text, v)
		}
		if isPath {
			return into
		}
	}
	for _, arg := range m.taken(n) {
		into = m.values(into, arg, note)
	}
	t := m.traces[n.id]
	if t.of == 0 {
		return into
	}
	if decided := n.op == opAll && v == types.False || n.op == opExists && v == types.True; !decided && !IsFault(v) {
		// No one item decided, so one stands as a sample: the first that a filter kept, or else the last.
		if t.of > 1 {
			note = " (" + t.position() + ")"
		}
		return m.values(into, n.args[1], note)
	}
	into = m.values(into, n.args[1], note)
	if items, ok := ItemsOf(m.seen(n.args[0])); ok {
		into = addValue(into, n.variable+" ("+t.position()+")", items[t.at-1])
	}
	return into
}

func addValue(into []readback.Value, expr string, v ref.Val) []readback.Value {
	if len(into) >= maxValues || slices.ContainsFunc(into, func(known readback.Value) bool { return known.Expr == expr }) {
		return into
	}
	return append(into, readback.Value{Expr: expr, Value: Show(v)})
}

// Explain says why the condition that was last decided holds, or does not.
func (m *Machine) Explain(e *Expression, holds bool) string { return m.why(e.root, holds) }

// Describe is [Machine.Explain] for a condition that holds and that nobody hoped for, so it leaves out "as expected".
func (m *Machine) Describe(e *Expression) string {
	m.neutral = true
	defer func() { m.neutral = false }()
	return m.why(e.root, true)
}

// ValuesMet appends the values that the condition that was last decided rests on.
func (m *Machine) ValuesMet(into []readback.Value, e *Expression) []readback.Value {
	return m.values(into, e.root, "")
}
