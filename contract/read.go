package contract

import (
	"slices"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// Read is one chain of pages. It is immutable.
type Read struct {
	source  *Source
	globals []ref.Val
	// vars is in the order of source.vars.
	vars []ref.Val
}

// Plan evaluates for_each and vars. It gives one Read, or one for each item of
// for_each (so possibly none). needs holds the evidence of s.Needs; more does no harm.
func (s *Source) Plan(facts Facts, needs []readback.Evidence) ([]*Read, error) {
	globals := s.contract.globals(facts)
	for _, i := range s.needs {
		need := s.contract.sources[i]
		e, v := need.find(needs)
		if v == nil {
			return nil, unresolved(e.Reason, "%s", unread(e, need.Name))
		}
		globals[need.slot(expr.ViewNow)] = need.admit(e, v, globals[expr.SlotParams], nil)
	}
	items, err := s.itemsToRead(globals)
	if err != nil {
		return nil, err
	}
	reads := make([]*Read, len(items))
	// The items share one budget, so that the cost cap holds for the source as a whole.
	var m expr.Machine
	for i, item := range items {
		r := &Read{source: s, globals: slices.Clone(globals), vars: make([]ref.Val, len(s.vars))}
		r.globals[expr.SlotItem], m.Globals = item, r.globals
		for k, v := range s.vars {
			r.vars[k] = m.Export(v.value)
			if f, ok := r.vars[k].(*expr.Fault); ok {
				return nil, unresolved(f.Reason(readback.ReasonIncomplete), "cannot work out the variable %s: %s", v.name, f)
			}
		}
		reads[i] = r
	}
	return reads, nil
}

// itemsToRead gives the items of for_each or, without one, a single null.
func (s *Source) itemsToRead(globals []ref.Val) ([]ref.Val, error) {
	if s.forEach == nil {
		return []ref.Val{types.NullValue}, nil
	}
	m := expr.Machine{Globals: globals}
	v := m.Export(s.forEach)
	if f, ok := v.(*expr.Fault); ok {
		return nil, unresolved(f.Reason(readback.ReasonIncomplete), "cannot work out for_each: %s", f)
	}
	items, ok := expr.ItemsOf(v)
	if !ok {
		return nil, unresolved(readback.ReasonWrongType, "for_each is %s (%s), not a list", expr.KindOf(v), expr.Show(v))
	}
	if len(items) > maxReads {
		return nil, unresolved(readback.ReasonTooLarge, "for_each has %d items; the limit is %d", len(items), maxReads)
	}
	// Reading an item twice would double its rows, and let a claim pad a count by repeating an id.
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item ref.Val) bool {
		id := string(expr.AppendJSON(nil, item))
		repeated := seen[id]
		seen[id] = true
		return repeated
	}), nil
}

// lookUp gives a template variable, or nil.
func (r *Read) lookUp(name string) ref.Val {
	if i := slices.IndexFunc(r.source.vars, func(v variable) bool { return v.name == name }); i >= 0 {
		return r.vars[i]
	}
	v, _ := expr.Value{Raw: r.globals[expr.SlotParams]}.Field(name)
	return v.Raw
}

// maxItemCopies bounds the bytes that the _item fields of a source take, which no page limit sees.
const maxItemCopies = 256 << 20

// Join makes the source's value from the value of each of Plan's reads, in the same
// order. Under for_each it joins the rows, each with its _item. It refuses a row
// that, by `key`, was read twice.
func (s *Source) Join(reads []*Read, values []expr.Value) (expr.Value, error) {
	if len(reads) != len(values) || s.forEach == nil && len(values) != 1 {
		return expr.Value{}, unresolved(readback.ReasonIncomplete, "%d of %d reads ended", len(values), len(reads))
	}
	var joined expr.Value
	if s.forEach == nil {
		joined = values[0]
	} else {
		var rows []ref.Val
		copies := 0
		for i, r := range reads {
			item, own := r.globals[expr.SlotItem], expr.RowsOf(values[i].Val())
			if copies += len(own) * len(expr.AppendJSON(nil, item)); copies > maxItemCopies {
				return expr.Value{}, unresolved(readback.ReasonTooLarge, "the rows' %s fields take over %d bytes; make for_each a list of ids", expr.ItemField, maxItemCopies)
			}
			for _, row := range own {
				o, ok := row.(*expr.Object)
				if !ok {
					return expr.Value{}, unresolved(readback.ReasonWrongType, "under for_each a row must be a map, to hold %s, but one is %s", expr.ItemField, expr.Show(row))
				}
				rows = append(rows, o.With(expr.ItemField, item))
			}
		}
		joined = expr.Value{Raw: expr.NewList(rows)}
	}
	if s.key != nil {
		if f := s.rowKey().Echo(expr.RowsOf(joined.Val())); f != nil {
			return expr.Value{}, unresolved(readback.ReasonIncomplete, "%s", f)
		}
	}
	return joined, nil
}

// Opening gives when the run was opened, and whether the contract may compare a time with that after a claim.
func (r *Read) Opening() (opened time.Time, compared bool) {
	field, _ := expr.Value{Raw: r.globals[expr.SlotRun]}.Field("opened_at")
	status, _ := expr.Value{Raw: r.globals[expr.SlotClaim]}.Field("status")
	at, _ := field.Raw.(types.Timestamp)
	return at.Time, r.source.contract.readsOpening() && status.Raw != types.String("none")
}
