package expr

import (
	"slices"

	"cel.dev/cel-go/common/types/ref"
)

// An error's body lacks every field, so a missing field proves something only in a reply that is recognised.

// Origin is the reading of a source that an object is part of.
type Origin struct {
	Name  string
	Value ref.Val
	// Recognised is set once the contract has met one of its fields.
	Recognised bool
	// Met has the first few fields that were met in any reading of the source.
	Met *[]string
}

const maxMet = 16

// meet notes that the contract found a field.
func (o *Origin) meet(name string) {
	if o == nil || name == ItemField {
		return
	}
	if o.Recognised = true; len(*o.Met) < maxMet && !slices.Contains(*o.Met, name) {
		*o.Met = append(*o.Met, name)
	}
}

// lack is the fault of relying on a missing field, or nil if the reply is recognised.
func (o *Origin) lack(name ref.Val) *Fault {
	if o == nil || o.Recognised {
		return nil
	}
	// A field that was met in the source now also vouches for the source at opening, if that has it.
	met := func(name string) bool { return slices.Contains(*o.Met, name) }
	if rows := RowsOf(o.Value); len(rows) > 0 && slices.ContainsFunc(Value{rows[0]}.Names(), met) {
		o.Recognised = true
		return nil
	}
	return Faultf(FaultUnproven, "%s has no field %s, but neither has an error's body, and the contract met no other field of it; "+
		"show that it is the right reply, as in `require: [body.id != null]`", o.Name, Shown{name})
}

// recognise notes what a look for a field found. It gives a fault where the field's absence proves nothing.
// A field that is only passed through, such as a wrapper, is not met.
func recognise(from, key, found ref.Val, passedThrough bool) *Fault {
	o, ok := from.(*Object)
	switch {
	case !ok || o.Origin == nil:
	case found == nil:
		return o.Origin.lack(key)
	case !passedThrough || KindOf(found) != KindMap:
		o.Origin.meet(TextOf(key))
	}
	return nil
}
