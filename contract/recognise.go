package contract

import (
	"slices"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
)

// An error's body lacks every field, so a missing field proves something only in a reply that is recognised.

// origin is the reading of a source that an object is part of.
type origin struct {
	name  string
	value ref.Val
	// recognised is set once the contract has met one of its fields.
	recognised bool
	// met has the first few fields that were met in any reading of the source.
	met *[]string
}

const maxMet = 16

// newOrigin takes a source as recognised if the contract itself gives its shape, or a requirement has read it.
func (s *Source) newOrigin(e readback.Evidence, met *[]string) *origin {
	rung := s.Ladder[min(len(e.Tried), len(s.Ladder)-1)]
	required := slices.ContainsFunc(rung.require, func(e *expression) bool { return e.root.needsField() })
	return &origin{name: s.Name, recognised: required || e.Rung == readback.RungSQL || e.Rung == readback.RungBrowser, met: met}
}

// needsField reports whether a condition can hold only if the body has some field.
func (n *node) needsField() bool {
	switch n.op {
	case opSelect:
		return !n.optional && n.contains(func(n *node) bool { return n.op == opGlobal && n.slot == slotBody })
	case opOr:
		return n.args[0].needsField() && n.args[1].needsField()
	case opAnd:
		return n.args[0].needsField() || n.args[1].needsField()
	case opChoose:
		return n.args[1].needsField() && n.args[2].needsField()
	default:
		// has() needs its field only where it must itself hold.
		return slices.ContainsFunc(n.args, func(arg *node) bool {
			return !arg.contains(func(n *node) bool { return n.name == "has" }) && arg.needsField()
		})
	}
}

// meet notes that the contract found a field.
func (o *origin) meet(name string) {
	if o == nil || name == itemField {
		return
	}
	if o.recognised = true; len(*o.met) < maxMet && !slices.Contains(*o.met, name) {
		*o.met = append(*o.met, name)
	}
}

// lack is the fault of relying on a missing field, or nil if the reply is recognised.
func (o *origin) lack(name ref.Val) *fault {
	if o == nil || o.recognised {
		return nil
	}
	// A field that was met in the source now also vouches for the source at opening, if that has it.
	for _, row := range rowsOf(o.value) {
		if slices.ContainsFunc(Value{row}.Names(), func(name string) bool { return slices.Contains(*o.met, name) }) {
			o.recognised = true
			return nil
		}
		break
	}
	return faultf(faultUnproven, "%s has no field %s, but neither has an error's body, and the contract met no other field of it; "+
		"show that it is the right reply, as in `require: [body.id != null]`", o.name, shown{name})
}

// recognise notes what a look for a field found. It gives a fault where the field's absence proves nothing.
// A field that is only passed through, such as a wrapper, is not met.
func recognise(from, key, found ref.Val, passedThrough bool) *fault {
	o, ok := from.(*object)
	switch {
	case !ok || o.origin == nil:
	case found == nil:
		return o.origin.lack(key)
	case !passedThrough || kindOf(found) != kindMap:
		o.origin.meet(textOf(key))
	}
	return nil
}
