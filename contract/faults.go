package contract

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback/contract/expr"
)

const maxFaults = 100

type faultSpec struct {
	Name      string `json:"name" required:"true" about:"What went wrong. Unique in the contract."`
	Drop      string `json:"drop,omitempty" about:"The source, or a dotted path into it, that loses its items or their field."`
	Duplicate string `json:"duplicate,omitempty" about:"The source, or a dotted path into it, whose first item appears twice."`
	Alter     string `json:"alter,omitempty" about:"The source, or a dotted path into it, whose items or their field become another value."`
	Where     CEL    `json:"where,omitempty" about:"A CEL condition on item that picks the items. Default: all."`
	Field     string `json:"field,omitempty" about:"The field of each item, such as amount or customer.id. Default: the whole item."`
	To        CEL    `json:"to,omitempty" about:"CEL on item: the new value. With duplicate, it goes into the copy."`
}

// A Fault is a change to one source after which, its author says, the work is not done.
type Fault struct {
	Name, Source string

	contract        *Contract
	drop, duplicate bool
	// path leads from the source to its items, and field from an item to what changes.
	path, field []string
	where, to   *expr.Expression
}

// Faults lists the declared faults. The caller must not change them.
func (c *Contract) Faults() []*Fault { return slices.Clip(c.faults) }

func (c *Contract) compileFaults(compiler *expr.Compiler, specs []faultSpec, p Place) error {
	if len(specs) > maxFaults {
		return p.Errorf("the contract has more than %d faults", maxFaults)
	}
	for i, spec := range specs {
		if err := c.addFault(compiler, spec, p.At(i+1)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Contract) addFault(compiler *expr.Compiler, spec faultSpec, p Place) (err error) {
	targets := slices.DeleteFunc([]string{spec.Drop, spec.Duplicate, spec.Alter}, func(t string) bool { return t == "" })
	switch {
	case spec.Name == "":
		return p.Errorf("this fault has no name")
	case len(spec.Name) > maxName || strings.ContainsFunc(spec.Name, unicode.IsControl):
		return p.Errorf("a fault's name must be one line of up to %d bytes, with no control characters", maxName)
	case slices.ContainsFunc(c.faults, func(other *Fault) bool { return other.Name == spec.Name }):
		return p.Errorf("two faults are named %q", spec.Name)
	case len(targets) != 1:
		return p.Errorf("fault %q needs exactly one of drop, duplicate and alter, naming a source", spec.Name)
	case spec.Drop != "" && spec.To != "":
		return p.At("to").Errorf("fault %q drops something, so it takes no `to`", spec.Name)
	case spec.Alter != "" && spec.To == "", spec.Duplicate != "" && spec.Field != "" && spec.To == "":
		return p.Errorf("fault %q needs `to`: a CEL expression for the new value", spec.Name)
	}
	path := strings.Split(targets[0], ".")
	f := &Fault{Name: spec.Name, Source: path[0], contract: c, drop: spec.Drop != "", duplicate: spec.Duplicate != "", path: path[1:]}
	if spec.Field != "" {
		f.field = strings.Split(spec.Field, ".")
	}
	if !slices.Contains(compiler.Sources, f.Source) {
		return p.Errorf("fault %q names the unknown source %q%s", spec.Name, expr.Shorten(f.Source, expr.MaxShown), expr.Suggest(f.Source, compiler.Sources))
	}
	if slices.Contains(f.path, "") || slices.Contains(f.field, "") {
		return p.Errorf("fault %q has a dot with no name beside it; write a path as customer.id", spec.Name)
	}
	// What a fault reads does not count as checked.
	apart := *compiler
	apart.FieldUses = map[expr.FieldUse]bool{}
	defer func() { compiler.Size = apart.Size }()
	slots := []int{expr.SlotParams, expr.SlotClaim, expr.SlotRun, expr.SlotItem}
	if spec.Where != "" {
		if f.where, err = apart.Compile(string(spec.Where), expr.Scope{Slots: slots, Result: cel.BoolType}); err != nil {
			return p.At("where").Errorf("the where of fault %q %v", spec.Name, err)
		}
	}
	if spec.To != "" {
		if f.to, err = apart.Compile(string(spec.To), expr.Scope{Slots: slots}); err != nil {
			return p.At("to").Errorf("the `to` of fault %q %v", spec.Name, err)
		}
	}
	c.faults = append(c.faults, f)
	return nil
}

// Apply gives the source's value with the fault in it, and says what changed. It consults no check.
// The error says why the fault cannot be made in this value, or would leave it as it is.
func (f *Fault) Apply(facts Facts, value json.RawMessage) (faulty json.RawMessage, change string, err error) {
	v, err := expr.DecodeJSON(value, expr.MaxEvidenceNesting)
	if err != nil {
		return nil, "", err
	}
	in := injection{Fault: f, Machine: expr.Machine{Globals: f.contract.globals(facts)}}
	if v, err = replaceAt(v, f.path, in.items); err != nil {
		return nil, "", err
	}
	change = strings.Join(append([]string{f.Source}, f.path...), ".") + ": " + in.changes[0]
	if more := len(in.changes) - 1; more > 0 {
		change += fmt.Sprintf(" (and %d more)", more)
	}
	return expr.AppendJSON(nil, cmp.Or[ref.Val](v, types.NullValue)), expr.OneLine(change), nil
}

// injection is the state of one call of Apply.
type injection struct {
	*Fault
	expr.Machine
	changes []string
}

// items changes every item that `where` picks, but duplicates only the first. A value that is no list is one item.
func (in *injection) items(v ref.Val) (ref.Val, error) {
	_, isList := expr.ItemsOf(v)
	if in.duplicate && !isList {
		return nil, fmt.Errorf("only a list's items can be duplicated, and this is %s", expr.KindOf(v))
	}
	var rows []ref.Val
	for _, row := range expr.RowsOf(v) {
		in.Globals[expr.SlotItem] = row
		picked, err := in.picks()
		if err != nil {
			return nil, err
		}
		if !picked || in.duplicate {
			rows = append(rows, row)
		}
		if !picked {
			continue
		}
		if row, err = replaceAt(row, in.field, in.replacement); err != nil {
			return nil, err
		}
		if row != nil {
			rows = append(rows, row)
		}
	}
	switch {
	case len(in.changes) == 0:
		return nil, errors.New("it changes nothing")
	case isList:
		return expr.NewList(rows), nil
	case len(rows) == 0:
		return types.NullValue, nil
	}
	return rows[0], nil
}

func (in *injection) picks() (bool, error) {
	if in.duplicate && len(in.changes) > 0 {
		return false, nil
	}
	if in.where == nil {
		return true, nil
	}
	picked := in.Decide(in.where)
	if f, failed := picked.(*expr.Fault); failed {
		return false, fmt.Errorf("where: %s", f.String())
	}
	return picked == types.True, nil
}

// replacement gives what stands in the place of an item or its field: nil for nothing.
func (in *injection) replacement(old ref.Val) (ref.Val, error) {
	what := cmp.Or(strings.Join(in.field, "."), "the item")
	switch {
	case in.drop:
		in.changes = append(in.changes, fmt.Sprintf("dropped %s %s", what, expr.Show(old)))
		return nil, nil
	case in.to == nil:
		in.changes = append(in.changes, "duplicated the item "+expr.Show(old))
		return old, nil
	}
	v := in.Run(in.to)
	if f, failed := v.(*expr.Fault); failed {
		return nil, fmt.Errorf("to: %s", f.String())
	}
	if in.duplicate {
		in.changes = append(in.changes, fmt.Sprintf("duplicated an item, with %s %s for %s", what, expr.Show(v), expr.Show(old)))
	} else if !expr.Identical(old, v) {
		in.changes = append(in.changes, fmt.Sprintf("altered %s from %s to %s", what, expr.Show(old), expr.Show(v)))
	}
	return v, nil
}

// replaceAt copies v with the value at a path replaced, or left out where replace gives nil.
func replaceAt(v ref.Val, path []string, replace func(ref.Val) (ref.Val, error)) (ref.Val, error) {
	if len(path) == 0 {
		return replace(v)
	}
	old, found := expr.Value{Raw: v}.Field(path[0])
	o, isObject := v.(*expr.Object)
	if !found || !isObject {
		return nil, fmt.Errorf("there is no field %q", path[0])
	}
	inner, err := replaceAt(old.Val(), path[1:], replace)
	if err != nil {
		return nil, err
	}
	if inner == nil {
		return &expr.Object{Members: slices.DeleteFunc(slices.Clone(o.Members), func(m expr.Member) bool { return m.Name == path[0] })}, nil
	}
	return o.With(path[0], inner), nil
}
