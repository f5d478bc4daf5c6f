package contract

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// The spec types are the contract format. A field's json tag is its key, in files and in
// the canonical form; adding a field is all that it takes for a key to be read and frozen.
// A new key is left out of the canonical form when it is unset, or digests would change.

type contractSpec struct {
	Name     string                `json:"name"`
	Family   string                `json:"family"`
	Params   map[string]fieldType  `json:"params,omitempty"`
	Output   map[string]fieldType  `json:"output,omitempty"`
	Task     celText               `json:"task,omitempty"`
	Deadline duration              `json:"deadline"`
	Settle   duration              `json:"settle"`
	Within   duration              `json:"within"`
	Sources  map[string]sourceSpec `json:"sources"`
	Checks   []checkSpec           `json:"checks"`
	Forbid   []string              `json:"forbid,omitempty"`
	Effects  string                `json:"effects,omitempty"`
	Allow    []allowSpec           `json:"allow,omitempty"`
	Faults   []faultSpec           `json:"faults,omitempty"`

	AlreadyTrue string   `json:"already_true,omitempty"`
	Lasts       duration `json:"lasts,omitzero"`

	Watch    []watchSpec   `json:"watch,omitempty"`
	Schedule *scheduleSpec `json:"schedule,omitzero"`

	Sensitive bool `json:"sensitive,omitzero"`
}

type checkSpec struct {
	Name       string  `json:"name"`
	Expect     celText `json:"expect"`
	Pending    celText `json:"pending,omitempty"`
	AllowEmpty bool    `json:"allow_empty,omitzero"`
}

// rungSpec has one field for each rung, of which exactly one is set.
type rungSpec struct {
	HTTP    *httpSpec    `json:"http,omitzero"`
	Browser *browserSpec `json:"browser,omitzero"`
	SQL     *sqlSpec     `json:"sql,omitzero"`
	MCP     *mcpSpec     `json:"mcp,omitzero"`
	WebMCP  *webMCPSpec  `json:"webmcp,omitzero"`
	File    *fileSpec    `json:"file,omitzero"`
}

// fallbackSpec is a lower rung. It takes from its source what it does not state.
type fallbackSpec struct {
	rungSpec
	Vars    map[string]celText `json:"vars,omitempty"`
	Require *[]celText         `json:"require,omitzero"`
	Rate    string             `json:"rate,omitempty"`
	Unpaged paging.Unpaged     `json:"unpaged,omitzero"`
}

type sourceSpec struct {
	rungSpec
	Rate       string             `json:"rate,omitempty"`
	Fallback   []fallbackSpec     `json:"fallback,omitempty"`
	Vars       map[string]celText `json:"vars,omitempty"`
	ForEach    celText            `json:"for_each,omitempty"`
	Key        celText            `json:"key,omitempty"`
	Require    []celText          `json:"require,omitempty"`
	AllowEmpty bool               `json:"allow_empty,omitzero"`
	Unpaged    paging.Unpaged     `json:"unpaged,omitzero"`
	MaxAge     duration           `json:"max_age,omitzero"`
}

type httpSpec struct {
	URL      string            `json:"url"`
	Method   string            `json:"method,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
	Body     json.RawMessage   `json:"body,omitzero"`
	Items    celText           `json:"items,omitempty"`
	Next     *nextSpec         `json:"next,omitzero"`
	Total    celText           `json:"total,omitempty"`
	AbsentOn []int             `json:"absent_on,omitempty"`
	OAuth2   *oauth2Spec       `json:"oauth2,omitzero"`
}

type nextSpec struct {
	URL   celText `json:"url,omitempty"`
	Param string  `json:"param,omitempty"`
	Value celText `json:"value,omitempty"`
}

// celText is an expression's source.
type celText string

const maxDuration = 366 * 24 * time.Hour

type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func parseDuration(text string) (duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case err != nil && expr.WrittenNumber.MatchString(text):
		return 0, fmt.Errorf("%s has no unit; write %[1]ss, %[1]sm or %[1]sh", text)
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration; use the units ms, s, m and h, as in 1h30m", text)
	case d < 0 || d > maxDuration:
		return 0, fmt.Errorf("%s is not between 0s and %.0fh", text, maxDuration.Hours())
	}
	return duration(d), nil
}

// place is the path to a value in a contract, such as sources.refunds.http.url.
type place struct {
	path  string
	lines map[string]int
}

func (p place) at(key any) place {
	return place{strings.TrimPrefix(fmt.Sprintf("%s.%v", p.path, key), "."), p.lines}
}

// line falls back on the nearest enclosing value, for a key that was left out.
func (p place) line() int {
	path := p.path
	for p.lines[path] == 0 && path != "" {
		path = path[:max(0, strings.LastIndex(path, "."))]
	}
	return p.lines[path]
}

func (p place) String() string {
	if p.path == "" {
		return "the contract"
	}
	return p.path
}

func (p place) refuse(format string, args ...any) error { return refuse(p.line(), format, args...) }

// fill sets a spec value from an element, and notes the lines.
func fill(into reflect.Value, e *element, p place) error {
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
		return p.refuse("%s has no value", p)
	case k == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return fill(into.Elem(), e, p)
	case k == reflect.Slice:
		return fillList(into, e, p)
	case k != reflect.Struct && k != reflect.Map:
		return fillScalar(into, e, p)
	case e.kind != expr.KindMap:
		return p.refuse("%s must be a map of keys to values, not %s", p, e.kind)
	case k == reflect.Struct:
		return fillStruct(into, e, p)
	case len(e.children) > maxEntries:
		return p.refuse("%s has more than %d entries", p, maxEntries)
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, child := range e.children {
		value := reflect.New(into.Type().Elem()).Elem()
		if err := fill(value, child, p.at(child.key)); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(child.key), value)
	}
	return nil
}

// keysOf lists the keys of a spec type with their fields, including those of embedded types.
func keysOf(spec reflect.Type) (keys []string, fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(spec) {
		if !field.Anonymous {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys, fields = append(keys, key), append(fields, field)
		}
	}
	return keys, fields
}

func fillStruct(into reflect.Value, e *element, p place) error {
	keys, fields := keysOf(into.Type())
	for _, child := range e.children {
		i := slices.Index(keys, child.key)
		if i < 0 {
			return refuse(child.line, "%s has the unknown key %q%s", p, expr.Shorten(child.key, expr.MaxShown), expr.Suggest(child.key, keys))
		}
		if err := fill(into.FieldByIndex(fields[i].Index), child, p.at(child.key)); err != nil {
			return err
		}
	}
	return nil
}

// fillList takes a single scalar as a list of one.
func fillList(into reflect.Value, e *element, p place) error {
	items := e.children
	if e.kind == expr.KindMap {
		return p.refuse(`%s must be a list, not a map; start each entry with "- "`, p)
	} else if e.kind != expr.KindList {
		items = []*element{e}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := fill(into.Index(i), item, p.at(i+1)); err != nil {
			return err
		}
	}
	return nil
}

func fillScalar(into reflect.Value, e *element, p place) (err error) {
	if e.kind == expr.KindList || e.kind == expr.KindMap {
		return p.refuse("%s must be a single value, not %s; put it in quotes if it starts with a bracket", p, e.kind)
	}
	text := strings.TrimSpace(e.text)
	switch target := into.Addr().Interface().(type) {
	case *duration:
		*target, err = parseDuration(text)
	case *bool:
		if *target = strings.EqualFold(text, "true"); !*target && !strings.EqualFold(text, "false") {
			err = fmt.Errorf("%q is not true or false", text)
		}
	case *int:
		if *target, err = strconv.Atoi(text); err != nil {
			err = fmt.Errorf("%q is not a whole number", text)
		}
	case *celText:
		if *target = celText(text); text == "" {
			return p.refuse("%s has no value", p)
		}
	default:
		into.SetString(text)
	}
	if err != nil {
		return p.refuse("%s: %v", p, err)
	}
	return nil
}
