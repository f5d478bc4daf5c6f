package expr

import (
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
)

// SlotLocal stands for any loop variable.
const SlotLocal = -1

// FieldUse is the reading of a field of a slot. With no name, it is a reading of the whole.
type FieldUse struct {
	Slot int
	Name string
}

func (n *node) uses() []FieldUse {
	if n.op == opGlobal {
		return []FieldUse{{Slot: n.slot}}
	}
	if n.op == opSelect {
		name, named := n.args[1].value.(types.String)
		switch from := n.args[0]; {
		case named && from.op == opGlobal:
			return []FieldUse{{from.slot, string(name)}}
		case named && from.op == opLocal:
			return []FieldUse{{SlotLocal, string(name)}}
		}
	}
	var uses []FieldUse
	for _, arg := range n.args {
		uses = append(uses, arg.uses()...)
	}
	return uses
}

func (n *node) contains(holds func(*node) bool) bool {
	return holds(n) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.contains(holds) })
}

// AnyField stands, among the names that an expression reads, for one that it works out.
const AnyField = "*"

// FieldNames lists every field that an expression selects, from whatever value.
func (e *Expression) FieldNames() (names []string) {
	if e == nil {
		return nil
	}
	e.root.contains(func(n *node) bool {
		if n.op != opSelect {
			return false
		}
		if name, ok := n.args[1].value.(types.String); ok {
			names = append(names, string(name))
		} else if n.args[1].op != opLiteral {
			names = append(names, AnyField)
		}
		return false
	})
	return names
}

// IsStated reports whether a total is the source's own word, and not worked out from the rows or from nothing.
func (e *Expression) IsStated() bool {
	return e.root.contains(func(n *node) bool { return n.op == opGlobal && (n.slot == SlotBody || n.slot == SlotHeaders) }) &&
		!e.root.contains(func(n *node) bool { return n.name == "size" || n.variable != "" })
}

// eachList visits the nodes whose value is used whole, and not only to pick a field or a row from.
func (n *node) eachList(visit func(*node)) {
	if n.op == opGlobal || n.op == opSelect || n.op == opLocal || n.op == opOptional {
		visit(n)
	}
	n.eachListBelow(visit)
}

func (n *node) eachListBelow(visit func(*node)) {
	for i, arg := range n.args {
		if n.op == opSelect && i == 0 {
			arg.eachListBelow(visit)
		} else {
			arg.eachList(visit)
		}
	}
}

func (n *node) reachesRows() bool {
	return n.op != opGlobal && (n.op != opSelect || n.args[1].op != opLiteral || KindOf(n.args[1].value) != KindText || n.args[0].reachesRows())
}

func (n *node) isPath() bool { return n.op == opGlobal || n.op == opSelect && n.args[0].isPath() }

func (n *node) needsBodyField() bool {
	switch n.op {
	case opSelect:
		return !n.optional && n.contains(func(n *node) bool { return n.op == opGlobal && n.slot == SlotBody })
	case opOr:
		return n.args[0].needsBodyField() && n.args[1].needsBodyField()
	case opAnd:
		return n.args[0].needsBodyField() || n.args[1].needsBodyField()
	case opChoose:
		return n.args[1].needsBodyField() && n.args[2].needsBodyField()
	default:
		// has() needs its field only where it must itself hold.
		return slices.ContainsFunc(n.args, func(arg *node) bool {
			return !arg.contains(func(n *node) bool { return n.name == "has" }) && arg.needsBodyField()
		})
	}
}

// lostInText matches a carriage return or a byte order mark, as such or as a pattern's escape.
// tolerated matches where a pattern only allows for one.
var (
	lostInText = regexp.MustCompile(`(?i)[\r\x{feff}]|(^|[^\\])(\\\\)*\\(r|x0d|015|x\{0*(d|feff)\})`)
	tolerated  = regexp.MustCompile(`(\r|\\r)[?*]|\[\^[^\]]*\]`)
)

func (n *node) seeksLost(isPattern bool) bool {
	if text, ok := n.value.(types.String); ok && isPattern {
		return lostInText.MatchString(tolerated.ReplaceAllString(string(text), ""))
	} else if ok {
		return strings.ContainsAny(string(text), "\r\uFEFF")
	}
	return slices.ContainsFunc(n.args, func(arg *node) bool { return arg.seeksLost(n.name == "matches") })
}

// String gives the expression as explanations quote it.
func (e *Expression) String() string { return e.root.text }

// FieldUses lists the fields that the expression reads straight from a variable.
func (e *Expression) FieldUses() []FieldUse { return e.root.uses() }

// NeedsField reports whether a condition can hold only if the body has some field.
func (e *Expression) NeedsField() bool { return e.root.needsBodyField() }

// SeeksLostText reports whether the expression looks for a carriage return or a byte order mark.
func (e *Expression) SeeksLostText() bool { return e.root.seeksLost(false) }

// EntersRows reports whether the expression could reach a list inside a row.
func (e *Expression) EntersRows() bool { return e.root.reachesRows() }

// TakesKeysAsRows reports whether the expression could count or loop over the keys of a source, which it can only do through dyn().
func (e *Expression) TakesKeysAsRows(source int) bool {
	return e.root.contains(func(n *node) bool {
		return n.name == "dyn" && len(n.args) == 1 && n.args[0].op == opGlobal && n.args[0].slot == SourceSlot(source, ViewNow)
	})
}
