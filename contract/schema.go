package contract

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/readback/readback"
)

// Schema gives a JSON Schema of the contract format, for editors. It knows keys and shapes; only Parse knows the rest.
func (f Format) Schema() ([]byte, error) {
	definitions := schemas{f, map[string]*jsonschema.Schema{}}
	root := definitions.ofStruct(reflect.TypeFor[contractSpec]())
	root.Schema, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "Readback contract", definitions.byName
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// schemas holds the definition of each spec type, by its specName.
type schemas struct {
	format Format
	byName map[string]*jsonschema.Schema
}

func specName(t reflect.Type) string { return strings.ToLower(strings.TrimSuffix(t.Name(), "Spec")) }

// of admits what fill admits: any scalar as text, and a scalar as a list of one.
func (defs schemas) of(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return &jsonschema.Schema{}
	case reflect.TypeFor[Duration]():
		return &jsonschema.Schema{Types: []string{"string", "integer"}, Pattern: `^([0-9. ]+(ns|us|µs|ms|s|m|h))+$|^0$`, Maximum: new(0.0)}
	case reflect.TypeFor[fieldType]():
		s := &jsonschema.Schema{}
		for _, name := range slices.Sorted(maps.Keys(fieldKinds)) {
			s.Enum = append(s.Enum, string(name))
		}
		return s
	}
	switch t.Kind() {
	case reflect.Pointer:
		return defs.of(t.Elem())
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Int:
		return &jsonschema.Schema{Type: "integer"}
	case reflect.Map:
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: defs.of(t.Elem())}
	case reflect.Slice:
		s := &jsonschema.Schema{Types: []string{"array", "null"}, Items: defs.of(t.Elem())}
		if s.Items.Type != "" {
			s.Types = append(s.Types, s.Items.Type)
		}
		s.Types = append(s.Types, s.Items.Types...)
		return s
	case reflect.Struct:
		if defs.byName[specName(t)] == nil {
			defs.byName[specName(t)] = defs.ofStruct(t)
		}
		// Beside a bare $ref, a description would be ignored.
		return &jsonschema.Schema{AllOf: []*jsonschema.Schema{{Ref: "#/definitions/" + specName(t)}}}
	default:
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	}
}

func (defs schemas) ofStruct(t reflect.Type) *jsonschema.Schema {
	keys, fields := defs.format.keysOf(t)
	s := &jsonschema.Schema{
		Type: "object", Properties: map[string]*jsonschema.Schema{}, PropertyOrder: keys,
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for i, key := range keys {
		of, about := fields[i].Type, fields[i].Tag.Get("about")
		if of == reflect.TypeFor[rungSpec]() {
			rung := defs.format.rung(readback.Rung(key))
			of, about = reflect.TypeOf(rung.Keys), rung.About
			s.OneOf = append(s.OneOf, &jsonschema.Schema{Required: []string{key}})
		}
		s.Properties[key] = defs.of(of)
		s.Properties[key].Description = about
		if fields[i].Tag.Get("required") != "" {
			s.Required = append(s.Required, key)
		}
	}
	return s
}
