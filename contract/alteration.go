package contract

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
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
		v, err := decodeJSON(value, maxEvidenceNesting)
		if w == nil || err != nil {
			return
		}
		rows, m := rowsOf(v), newIdentities().m
		for i, row := range rows {
			m.globals[slotItem] = row
			key := show(m.run(w.source.key))
			replaced := func(with ...ref.Val) json.RawMessage {
				return appendJSON(nil, newList(slices.Concat(rows[:i], with, rows[i+1:])))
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
				old := fieldAt(row, path)
				if w.IgnoreChanged || old == nil || old == ref.Val(absent{}) {
					continue
				}
				for _, other := range nearMisses(old) {
					made = append(made, Alteration{readback.NegativeAltered, fmt.Sprintf("%s: altered %s of the item %s from %s to %s", source, path, key, show(old), show(other)),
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
	o, _ := row.(*object)
	if _, direct := o.get(path); direct {
		return o.with(path, value)
	}
	first, rest, _ := strings.Cut(path, ".")
	inner, _ := o.get(first)
	return o.with(first, withField(inner, rest, value))
}

// nearMisses gives values that differ from one as little as a careless comparison would overlook.
func nearMisses(v ref.Val) []ref.Val {
	others := []ref.Val{types.NullValue, types.String(""), types.IntZero, types.False}
	switch kindOf(v) {
	case kindText:
		others = append(others, nearTexts(textOf(v))...)
	case kindNumber:
		for _, step := range []ref.Val{types.Int(1), types.Int(-1), decimal("0.01"), decimal("-0.01")} {
			var m machine
			others = append(others, m.guard(func() ref.Val { return m.calculate(operators.Add, v, step) }))
		}
	case kindBool:
		others = append(others, negate(v))
	case kindList:
		items := partsOf(v)
		others = append(others, newList(items[min(1, len(items)):]), newList(append(slices.Clip(items), types.NullValue)))
	case kindMap:
		o, _ := v.(*object)
		others = append(others, &object{members: o.members[min(1, len(o.members)):]})
	default:
	}
	return slices.DeleteFunc(others, func(other ref.Val) bool { return isFault(other) || identical(other, v) })
}

func nearTexts(text string) (others []ref.Val) {
	at, layout := instantOf(text)
	if layout == "" {
		runes := []rune(text)
		for _, other := range []string{text + ".", text + " ", strings.ToUpper(text), strings.ToLower(text), string(runes[:max(0, len(runes)-1)])} {
			others = append(others, types.String(other))
		}
		return others
	}
	for _, shift := range []time.Duration{time.Minute, time.Hour, 24 * time.Hour} {
		others = append(others, types.String(at.Add(shift).Format(layout)), types.String(at.Add(-shift).Format(layout)))
	}
	return others
}
