package monitors

import (
	"cmp"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/present/say"
)

// entriesOf gives checks a list of a change. A side on which a field is missing is null.
func entriesOf(items []readback.ItemChange) ref.Val {
	decoded := func(raw []byte) ref.Val {
		v, err := expr.DecodeJSON(raw, expr.MaxEvidenceNesting)
		if err != nil {
			return types.NullValue
		}
		return v
	}
	entries := make([]ref.Val, len(items))
	for i, item := range items {
		fields := make([]ref.Val, len(item.Fields))
		for k, f := range item.Fields {
			fields[k] = expr.ObjectOf(expr.Member{Name: "name", Value: types.String(f.Name)}, expr.Member{Name: "from", Value: decoded(f.From)}, expr.Member{Name: "to", Value: decoded(f.To)})
		}
		entries[i] = expr.ObjectOf(expr.Member{Name: "source", Value: types.String(item.Source)}, expr.Member{Name: "key", Value: decoded(item.Key)}, expr.Member{Name: "fields", Value: expr.NewList(fields)})
	}
	return expr.NewList(entries)
}

// ForChecks gives a change as checks read it.
func ForChecks(change *readback.Change) ref.Val {
	return expr.ObjectOf(expr.Member{Name: "result", Value: types.String(change.Result.String())},
		expr.Member{Name: "added", Value: entriesOf(change.Added)}, expr.Member{Name: "removed", Value: entriesOf(change.Removed)}, expr.Member{Name: "changed", Value: entriesOf(change.Changed)})
}

// Uncompared is how a check that reads the change ends if not all of it is known. If all is, its Doubt is empty.
func Uncompared(change *readback.Change) (check readback.Check) {
	for _, c := range change.Sources {
		switch why := "needs change, but " + c.Name + " was not compared: "; {
		case c.Obstacle == readback.ObstacleUnresolved || c.Obstacle == readback.ObstacleLowerRung:
			check = readback.Check{Doubt: readback.DoubtUnresolved, Detail: why + say.Meaning(c.Obstacle)}
		case check.Doubt == "" && (c.Obstacle != "" || c.Result == readback.ChangeBaseline):
			check = readback.Check{Doubt: readback.DoubtBaseline, Detail: why + cmp.Or(say.Meaning(c.Obstacle), "it has no earlier read")}
		case check.Doubt == "" && c.Baseline != nil && c.Baseline.OutOfStep:
			check = readback.Check{Doubt: readback.DoubtBaseline, Detail: "needs change, but the agent's last report and the baseline of " +
				c.Name + " are from different slots, so a true report could differ from it"}
		}
	}
	if check.Doubt == "" && change.Result == readback.ChangeUnknown {
		return readback.Check{Doubt: readback.DoubtUnresolved, Detail: "needs change, but not every source was read whole"}
	}
	return check
}
