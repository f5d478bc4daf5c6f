package contract

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// fieldType is the declared type of a param or of a field of a claim's output.
type fieldType string

var fieldKinds = map[fieldType]expr.Kind{
	"string": expr.KindText, "int": expr.KindNumber, "number": expr.KindNumber, "bool": expr.KindBool, "list": expr.KindList, "map": expr.KindMap,
}

func (t fieldType) admits(v ref.Val) bool {
	return expr.KindOf(v) == fieldKinds[t] && (t != "int" || expr.IsWhole(v))
}

// fields are declared names with their types.
type fields struct {
	// noun is what messages call one.
	noun  string
	names []string
	types map[string]fieldType
}

const identifierRule = `use letters, digits and "_", starting with a letter`

func (c *Contract) declareFields(spec *contractSpec, root Place) (err error) {
	if c.params, err = declare("param", spec.Params, root.At("params")); err != nil {
		return err
	}
	for _, name := range c.params.names {
		if !expr.IsIdentifier(name) {
			return root.At("params").At(name).Errorf("%q cannot name a param; %s", expr.Shorten(name, expr.MaxShown), identifierRule)
		}
	}
	c.output, err = declare("output field", spec.Output, root.At("output"))
	return err
}

func declare(noun string, declared map[string]fieldType, p Place) (fields, error) {
	f := fields{noun: noun, names: slices.Sorted(maps.Keys(declared)), types: declared}
	for _, name := range f.names {
		if _, ok := fieldKinds[declared[name]]; !ok {
			return f, p.At(name).Errorf("%s %q has the type %q; use string, int, number, bool, list or map", noun, name, declared[name])
		}
	}
	return f, nil
}

// check requires every declared field, with its type.
func (f fields) check(o *expr.Object) error {
	for _, name := range f.names {
		v, ok := o.Lookup(name)
		if !ok {
			return fmt.Errorf("%s %q (%s) is missing", f.noun, name, f.types[name])
		}
		if !f.types[name].admits(v) {
			return fmt.Errorf("%s %q must be of type %s, but is %s (%s)", f.noun, name, f.types[name], expr.KindOf(v), expr.Show(v))
		}
	}
	return nil
}

// Params checks a run's params against their declaration and gives them as canonical JSON.
func (c *Contract) Params(raw json.RawMessage) (json.RawMessage, error) {
	o, err := expr.DecodeObject(raw)
	if err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	for _, m := range o.Members {
		if _, ok := c.params.types[m.Name]; !ok {
			return nil, fmt.Errorf("unknown param %s%s", expr.Show(types.String(m.Name)), expr.Suggest(m.Name, c.params.names))
		}
	}
	if err := c.params.check(o); err != nil {
		return nil, err
	}
	return expr.AppendJSON(make([]byte, 0, 64), o), nil
}

// ParamsFromText is Params for values that were typed on a command line.
func (c *Contract) ParamsFromText(texts map[string]string) (json.RawMessage, error) {
	raw, err := FromText(c.ParamTypes(), texts)
	if err != nil {
		return nil, err
	}
	return c.Params(raw)
}

// ParamTypes gives the type of each param.
func (c *Contract) ParamTypes() map[string]string { return c.params.typeNames() }

// OutputTypes gives the type of each field that a "done" claim must have.
func (c *Contract) OutputTypes() map[string]string { return c.output.typeNames() }

func (f fields) typeNames() map[string]string {
	names := make(map[string]string, len(f.types))
	for name, t := range f.types {
		names[name] = string(t)
	}
	return names
}

// FromText makes a JSON object of values that were typed on a command line. A
// string, or a field that is not declared, is taken as it stands, and any other type as JSON.
func FromText(declared, texts map[string]string) (json.RawMessage, error) {
	var members []expr.Member
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		text := texts[name]
		if !utf8.ValidString(text) {
			return nil, fmt.Errorf("%q is not UTF-8 text", name)
		}
		var v ref.Val = types.String(text)
		if t, ok := declared[name]; ok && t != "string" {
			if t == "bool" {
				text = strings.ToLower(text)
			}
			var err error
			if v, err = expr.DecodeJSON([]byte(text), expr.MaxNesting-1); err != nil {
				return nil, fmt.Errorf("%q must be of type %s, written as in JSON, but is %s", name, t, expr.Show(types.String(texts[name])))
			}
		}
		members = append(members, expr.Member{Name: name, Value: v})
	}
	return expr.AppendJSON(nil, expr.ObjectOf(members...)), nil
}

// CheckOutput checks that a claim's output is a JSON object and, if the claim says
// "done", that it has the declared fields. It may have others.
func (c *Contract) CheckOutput(status readback.Status, output json.RawMessage) error {
	o, err := expr.DecodeObject(output)
	if err != nil {
		return fmt.Errorf("output: %w", err)
	}
	if status != readback.StatusDone {
		return nil
	}
	return c.output.check(o)
}
