package contract

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/monitors"
)

// An Alteration is one made-up change to a watched source, of a kind that its watch must report.
type Alteration struct {
	Kind readback.NegativeKind
	// Change says what was done to which item, and to nothing else. It quotes evidence.
	Change string
	// Values gives the source before and after.
	Values func() (before, after json.RawMessage)
}

// Alterations gives those that can be made of a watched source's value, item by item. The comparison has no say in them.
func (c *Contract) Alterations(source string, value json.RawMessage) iter.Seq[Alteration] {
	return func(yield func(Alteration) bool) {
		w := c.watchOf(source)
		v, err := expr.DecodeJSON(value, expr.MaxEvidenceNesting)
		if w == nil || err != nil {
			return
		}
		rows, m := expr.RowsOf(v), expr.NewMachine()
		for i, row := range rows {
			m.Globals[expr.SlotItem] = row
			key := expr.Show(m.Run(w.source.key))
			replaced := func(with ...ref.Val) json.RawMessage {
				return expr.AppendJSON(nil, expr.NewList(slices.Concat(rows[:i], with, rows[i+1:])))
			}
			var made []Alteration
			if !w.IgnoreRemoved {
				made = append(made, Alteration{readback.NegativeDropped, fmt.Sprintf("%s: dropped the item %s", source, key),
					func() (_, _ json.RawMessage) { return value, replaced() }})
			}
			// Only the source knows what a new key looks like, so a real item is made new by taking it out of the baseline.
			if !w.IgnoreAdded {
				made = append(made, Alteration{readback.NegativeAdded, fmt.Sprintf("%s: added the item %s", source, key),
					func() (_, _ json.RawMessage) { return replaced(), value }})
			}
			for _, path := range w.Fields {
				old := monitors.FieldAt(row, path)
				if w.IgnoreChanged || old == nil || old == ref.Val(expr.Absent{}) {
					continue
				}
				for _, other := range expr.NearMisses(old) {
					made = append(made, Alteration{readback.NegativeAltered, fmt.Sprintf("%s: altered %s of the item %s from %s to %s", source, path, key, expr.Show(old), expr.Show(other)),
						func() (_, _ json.RawMessage) { return value, replaced(withField(row, path, other)) }})
				}
			}
			if slices.ContainsFunc(made, func(a Alteration) bool { return !yield(a) }) {
				return
			}
		}
	}
}

// withField replaces a field that fieldAt has found.
func withField(row ref.Val, path string, value ref.Val) ref.Val {
	o, _ := row.(*expr.Object)
	if _, direct := o.Lookup(path); direct {
		return o.With(path, value)
	}
	first, rest, _ := strings.Cut(path, ".")
	inner, _ := o.Lookup(first)
	return o.With(first, withField(inner, rest, value))
}
