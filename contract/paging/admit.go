package paging

import (
	"cmp"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// Terms are what a contract says of one source's lists.
type Terms struct {
	Source  string
	Unpaged Unpaged
	// Asked has the page sizes that the source's request names outright.
	Asked []int
	// MayRead reports whether the contract could read a field of that name in the source's value.
	MayRead func(field string) bool
	// KeysAreRows is set if a check could take the keys of the source's value for rows.
	KeysAreRows bool
	// FixedKeys is set if the contract names every key of the value, so that none can have been left out.
	FixedKeys bool
}

// Admit marks the lists in a source's value that are not known to be whole, and its objects as coming from one reading.
// e is the value's evidence.
func (t Terms) Admit(e readback.Evidence, v, params ref.Val, from *expr.Origin) ref.Val {
	// The verifier saw the headers, and what items left out. It speaks for the outermost lists.
	read := expr.Proof{Basis: e.Whole}
	if !e.Whole.Proven() {
		read = expr.Unproven("%s", cmp.Or(e.Unproven, "nothing shows that the lists in "+t.Source+" have all of their rows; if the source has no pages, add `unpaged: true` to it"))
	}
	var proveAt func(*expr.Machine, ref.Val, *way) expr.Proof
	within := func(m *expr.Machine, list ref.Val, w *way) expr.Proof {
		inner := survey{m: m, top: t.Source, unpaged: t.Unpaged, params: params, asked: t.Asked, inner: true}
		proof, _ := inner.prove(measureOf(list, w), w, nil, func(outer *way) expr.Proof { return proveAt(m, outer.within, outer.outer) })
		return proof
	}
	proveAt = func(m *expr.Machine, list ref.Val, w *way) expr.Proof {
		if w == nil || e.Whole.Proven() && !w.inRow() && t.MayRead(w.name) {
			return read
		}
		proof := within(m, list, w)
		needsHeaders := proof.Basis == readback.BasisPlain || proof.Basis == readback.BasisDeclared
		if needsHeaders && !w.inRow() && !e.Whole.Proven() && (e.Whole != "" || !t.Unpaged.is("true")) {
			return read
		}
		return proof
	}
	proveKeys := func(m *expr.Machine, o *expr.Object, w *way) expr.Proof {
		switch {
		case w == nil:
			return read
		case w.inRow() || expr.Value{Raw: w.within}.IsResource():
			return expr.Proof{Basis: readback.BasisPlain} // a thing's own map, such as its metadata
		}
		return within(m, o, w)
	}
	return eachValue(v, nil, func(v ref.Val, w *way) ref.Val {
		if o, ok := v.(*expr.Object); ok {
			if o.Origin = from; e.Whole != readback.BasisProtocol && !t.FixedKeys {
				o.ProveKeys = func(m *expr.Machine) expr.Proof { return proveKeys(m, o, w) }
			}
			return o
		}
		if e.Whole == readback.BasisProtocol || w == nil && e.Whole.Proven() {
			return v
		}
		return expr.Doubted(v, func(m *expr.Machine) expr.Proof { return proveAt(m, v, w) })
	})
}
