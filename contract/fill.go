package contract

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// Place is the path to a value in a contract, such as sources.refunds.http.url.
type Place struct {
	path  string
	lines map[string]int
}

// At gives the place of a key or, counting from 1, of an item.
func (p Place) At(key any) Place {
	return Place{strings.TrimPrefix(fmt.Sprintf("%s.%v", p.path, key), "."), p.lines}
}

// line falls back on the nearest enclosing value, for a key that was left out.
func (p Place) line() int {
	path := p.path
	for p.lines[path] == 0 && path != "" {
		path = path[:max(0, strings.LastIndex(path, "."))]
	}
	return p.lines[path]
}

func (p Place) String() string {
	if p.path == "" {
		return "the contract"
	}
	return p.path
}

// Errorf makes an error that names the line of the place.
func (p Place) Errorf(format string, args ...any) error { return refuse(p.line(), format, args...) }

// fill sets a spec value from an element, and notes the lines.
func (f Format) fill(into reflect.Value, e *element, p Place) error {
	p.lines[p.path] = e.line
	if raw, ok := into.Addr().Interface().(*json.RawMessage); ok && e.kind != expr.KindNull {
		v, err := e.value()
		if err == nil {
			*raw = expr.AppendJSON(nil, v)
		}
		return err
	}
	switch k := into.Kind(); {
	case e.kind == expr.KindNull && (k == reflect.Map || k == reflect.Slice):
		return nil
	case e.kind == expr.KindNull:
		return p.Errorf("%s has no value", p)
	case k == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return f.fill(into.Elem(), e, p)
	case k == reflect.Slice:
		return f.fillList(into, e, p)
	case k != reflect.Struct && k != reflect.Map:
		return fillScalar(into, e, p)
	case e.kind != expr.KindMap:
		return p.Errorf("%s must be a map of keys to values, not %s", p, e.kind)
	case k == reflect.Struct:
		return f.fillStruct(into, e, p)
	case len(e.children) > maxEntries:
		return p.Errorf("%s has more than %d entries", p, maxEntries)
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, child := range e.children {
		value := reflect.New(into.Type().Elem()).Elem()
		if err := f.fill(value, child, p.At(child.key)); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(child.key), value)
	}
	return nil
}

// keysOf lists the keys of a spec type with their fields, including those of embedded types. A rungSpec stands for every rung.
func (f Format) keysOf(spec reflect.Type) (keys []string, fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(spec) {
		if field.Type == reflect.TypeFor[rungSpec]() {
			for _, rung := range f {
				keys, fields = append(keys, string(rung.Name)), append(fields, field)
			}
		} else if !field.Anonymous {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys, fields = append(keys, key), append(fields, field)
		}
	}
	return keys, fields
}

// rungWith names the rung, among an element's known keys, that has a key of this name. It is empty if there is none.
func (f Format) rungWith(key string, e *element, known []string) string {
	for _, rung := range f {
		name := string(rung.Name)
		if slices.Contains(known, name) && slices.ContainsFunc(e.children, func(c *element) bool { return c.key == name }) {
			if own, _ := f.keysOf(reflect.TypeOf(rung.Keys).Elem()); slices.Contains(own, key) {
				return name
			}
		}
	}
	return ""
}

func (f Format) fillStruct(into reflect.Value, e *element, p Place) error {
	keys, fields := f.keysOf(into.Type())
	for _, child := range e.children {
		i := slices.Index(keys, child.key)
		if i < 0 {
			if rung := f.rungWith(child.key, e, keys); rung != "" {
				return refuse(child.line, "%s has the key %q, which belongs under %s", p, child.key, rung)
			}
			return refuse(child.line, "%s has the unknown key %q%s", p, expr.Shorten(child.key, expr.MaxShown), expr.Suggest(child.key, keys))
		}
		field := into.FieldByIndex(fields[i].Index)
		if rungs, ok := field.Addr().Interface().(*rungSpec); ok {
			field = rungs.add(f.rung(readback.Rung(child.key)))
		}
		if err := f.fill(field, child, p.At(child.key)); err != nil {
			return err
		}
	}
	return nil
}

// fillList takes a single scalar as a list of one.
func (f Format) fillList(into reflect.Value, e *element, p Place) error {
	items := e.children
	if e.kind == expr.KindMap {
		return p.Errorf(`%s must be a list, not a map; start each entry with "- "`, p)
	} else if e.kind != expr.KindList {
		items = []*element{e}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := f.fill(into.Index(i), item, p.At(i+1)); err != nil {
			return err
		}
	}
	return nil
}

func fillScalar(into reflect.Value, e *element, p Place) (err error) {
	if e.kind == expr.KindList || e.kind == expr.KindMap {
		return p.Errorf("%s must be a single value, not %s; put it in quotes if it starts with a bracket", p, e.kind)
	}
	text := strings.TrimSpace(e.text)
	switch target := into.Addr().Interface().(type) {
	case *Duration:
		*target, err = parseDuration(text)
	case *bool:
		if *target = strings.EqualFold(text, "true"); !*target && !strings.EqualFold(text, "false") {
			err = fmt.Errorf("%q is not true or false", text)
		}
	case *int:
		if *target, err = strconv.Atoi(text); err != nil {
			err = fmt.Errorf("%q is not a whole number", text)
		}
	case *CEL:
		if *target = CEL(text); text == "" {
			return p.Errorf("%s has no value", p)
		}
	default:
		into.SetString(text)
	}
	if err != nil {
		return p.Errorf("%s: %v", p, err)
	}
	return nil
}
