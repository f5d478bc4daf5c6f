package expr

import (
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// NearMisses gives values that differ from one as little as a careless comparison would overlook.
func NearMisses(v ref.Val) []ref.Val {
	others := []ref.Val{types.NullValue, types.String(""), types.IntZero, types.False}
	switch KindOf(v) {
	case KindText:
		others = append(others, nearTexts(TextOf(v))...)
	case KindNumber:
		for _, step := range []ref.Val{types.Int(1), types.Int(-1), decimal("0.01"), decimal("-0.01")} {
			var m Machine
			others = append(others, m.Guard(func() ref.Val { return m.calculate(operators.Add, v, step) }))
		}
	case KindBool:
		others = append(others, negate(v))
	case KindList:
		items := partsOf(v)
		others = append(others, NewList(items[min(1, len(items)):]), NewList(append(slices.Clip(items), types.NullValue)))
	case KindMap:
		o, _ := v.(*Object)
		others = append(others, &Object{Members: o.Members[min(1, len(o.Members)):]})
	default:
	}
	return slices.DeleteFunc(others, func(other ref.Val) bool { return IsFault(other) || Identical(other, v) })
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
