package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// Templates are cut into parts when the contract is parsed, and what is put into them
// is never scanned again. So only the author can write a secret reference or a variable.

// Part is one of literal text, a secret reference and what stood between braces.
type Part struct{ Literal, Secret, Variable string }

// Template is a text with variables and secret references in it.
type Template []Part

var (
	// In text, only a lone name in braces is a variable, so that JSON and GraphQL keep their braces.
	textMarks       = regexp.MustCompile(`\$\{[^{}]*\}?|\{[A-Za-z_]\w*\}`)
	urlMarks        = regexp.MustCompile(`\$\{[^{}]*\}?|\{[^{}]+\}`)
	bodyMarks       = regexp.MustCompile(`(?i)\$\{\s*secret[^{}]*\}?`)
	secretReference = regexp.MustCompile(`^\$\{secret:(\w{1,128})\}$`)
)

// templateNames checks and records what the templates of one source use.
type templateNames struct {
	known []string
	// asked holds every name that a template looked for.
	asked      []string
	cursor     string
	cursorUsed bool
	secrets    []string
}

func (t *templateNames) has(name string) bool {
	t.asked = append(t.asked, name)
	return name != "" && name == t.cursor || slices.Contains(t.known, name)
}

func (t *templateNames) use(name string) error {
	if !t.has(name) {
		return fmt.Errorf("uses the variable %q%s", name, expr.Suggest(name, t.known))
	}
	t.cursorUsed = t.cursorUsed || name == t.cursor
	return nil
}

func cut(text string, marks *regexp.Regexp, names *templateNames) (Template, error) {
	var parts Template
	end := 0
	for _, span := range marks.FindAllStringIndex(text, -1) {
		parts, end = append(parts, Part{Literal: text[end:span[0]]}), span[1]
		mark := text[span[0]:span[1]]
		if mark[0] == '{' {
			parts = append(parts, Part{Variable: mark[1 : len(mark)-1]})
			continue
		}
		match := secretReference.FindStringSubmatch(mark)
		if match == nil {
			return nil, fmt.Errorf(`has %q; write a secret as ${secret:NAME}, with letters, digits and "_", and a variable as {name}`, expr.Shorten(mark, expr.MaxShown))
		}
		parts, names.secrets = append(parts, Part{Secret: match[1]}), append(names.secrets, match[1])
	}
	return append(parts, Part{Literal: text[end:]}), nil
}

func parseText(text string, names *templateNames) (Template, error) {
	parts, err := cut(text, textMarks, names)
	for _, p := range parts {
		if p.Variable != "" && err == nil {
			err = names.use(p.Variable)
		}
	}
	return parts, err
}

// Text compiles a template whose values are put in as they are.
func (sc *Compiler) Text(text string, p Place) Template {
	t, err := parseText(text, &sc.names)
	sc.report(p, err)
	return t
}

// Parts cuts a text up for a rung that has its own rules for variables, and for putting values in.
func (sc *Compiler) Parts(text string, p Place) Template {
	t, err := cut(text, textMarks, &sc.names)
	sc.report(p, err)
	return t
}

// VariablesIn lists the params and vars that stand in braces in a text that is no template.
func (sc *Compiler) VariablesIn(text string) (names []string) {
	for _, match := range bracedName.FindAllStringSubmatch(text, -1) {
		if slices.Contains(sc.names.known, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

// IsSecret reports whether a text is one secret reference, and nothing else.
func IsSecret(text string) bool { return secretReference.MatchString(text) }

// IsPlain reports whether a text has no variable and no secret reference.
func IsPlain(text string) bool { return !textMarks.MatchString(text) }

// bindings are the values for one expansion.
type bindings struct {
	read *Read
	// secrets is nil to leave references as they were written.
	secrets    map[string]string
	cursorName string
	cursor     expr.Value
}

// variable gives nil for the cursor on the first page, unless a param or var gives it a start.
func (b bindings) variable(name string) (ref.Val, error) {
	if name == b.cursorName && !b.cursor.IsNull() {
		return b.cursor.Raw, nil
	}
	v := b.read.lookUp(name)
	// A filter that is left out or blank matches everything, and someone else's record could then pass the checks.
	if v != nil && !isBlank(v) {
		return v, nil
	}
	if name == b.cursorName {
		return nil, nil
	}
	return nil, NotSent("the variable %s is %s, so the request would not ask for anything in particular", name, expr.Show(expr.Value{Raw: v}.Val()))
}

func isBlank(v ref.Val) bool {
	switch expr.KindOf(v) {
	case expr.KindText:
		return strings.TrimSpace(expr.TextOf(v)) == ""
	case expr.KindList:
		return len(expr.RowsOf(v)) == 0
	default:
		return expr.KindOf(v) == expr.KindNull
	}
}

// NotSent is the error for a template whose values make no usable request.
func NotSent(format string, args ...any) error {
	return unresolved(readback.ReasonIncomplete, "no request was sent: "+format, args...)
}

// scalarText refuses containers, whose keys or items would become syntax.
func scalarText(name string, v ref.Val) (string, error) {
	if k := expr.KindOf(v); k == expr.KindList || k == expr.KindMap || k == expr.KindOptional || isBlank(v) {
		return "", NotSent("the variable %s holds %s where a single value is needed", name, expr.Show(v))
	}
	return expr.TextOf(v), nil
}

// Expand fills in a read's variables, and secrets.
func (t Template) Expand(read *Read, secrets map[string]string) (string, error) {
	return t.expand(bindings{read: read, secrets: secrets})
}

func (t Template) expand(values bindings) (string, error) {
	var text strings.Builder
	for _, p := range t {
		text.WriteString(p.Literal)
		if p.Secret != "" {
			text.WriteString(values.secrets[p.Secret])
		}
		if p.Variable == "" {
			continue
		}
		v, err := values.variable(p.Variable)
		if err != nil {
			return "", err
		}
		if v == nil {
			continue
		}
		value, err := scalarText(p.Variable, v)
		if err != nil {
			return "", err
		}
		text.WriteString(value)
	}
	return text.String(), nil
}

// JSONTemplate is JSON in which a text that is just "{name}" stands for that variable, with its type.
type JSONTemplate struct {
	written  ref.Val
	variable string
	text     Template
	// children has one for each item or member of written.
	children []*JSONTemplate
}

var bracedName = regexp.MustCompile(`\{([A-Za-z_]\w*)\}`)

// JSON compiles a body or arguments, which must be of one of the kinds. It gives nil if there are none.
func (sc *Compiler) JSON(raw json.RawMessage, p Place, kinds ...expr.Kind) (t *JSONTemplate) {
	if raw == nil {
		return nil
	}
	written, err := expr.Decode(raw)
	if k := expr.KindOf(written.Val()); err == nil && !slices.Contains(kinds, k) {
		sc.Refuse(p, "must be %s, not %s", kinds[0], k)
	} else if err == nil {
		t, err = parseBody(written.Val(), &sc.names)
	}
	sc.report(p, err)
	return t
}

func parseBody(v ref.Val, names *templateNames) (t *JSONTemplate, err error) {
	t = &JSONTemplate{written: v}
	if expr.KindOf(v) == expr.KindText {
		return t, t.parseText(expr.TextOf(v), names)
	}
	children, _ := expr.ItemsOf(v)
	if o, ok := v.(*expr.Object); ok {
		for _, m := range o.Members {
			// Without quotes, YAML reads {order} as a map with one key.
			if len(o.Members) == 1 && expr.KindOf(m.Value) == expr.KindNull && names.has(m.Name) {
				return nil, fmt.Errorf(`has {%s} without quotes; write "{%[1]s}"`, m.Name)
			}
			if bracedName.MatchString(m.Name) || bodyMarks.MatchString(m.Name) {
				return nil, errors.New("has a variable or a secret in a key; only values may have them")
			}
			children = append(children, m.Value)
		}
	}
	t.children = make([]*JSONTemplate, len(children))
	for i, child := range children {
		if t.children[i], err = parseBody(child, names); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *JSONTemplate) parseText(text string, names *templateNames) (err error) {
	for _, match := range bracedName.FindAllStringSubmatch(text, -1) {
		if match[0] == text {
			t.variable = match[1]
			return names.use(t.variable)
		}
		if names.has(match[1]) {
			return fmt.Errorf(`has %s inside a longer text, where a value could change the query; pass it as a value of its own, `+
				`or write { %s } if the braces are the query's`, match[0], match[1])
		}
	}
	t.text, err = cut(text, bodyMarks, names)
	return err
}

// Expand fills in a read's variables, and secrets. A nil template gives null.
func (t *JSONTemplate) Expand(read *Read, secrets map[string]string) (v expr.Value, err error) {
	if t != nil {
		v.Raw, err = t.expand(bindings{read: read, secrets: secrets})
	}
	return v, err
}

// expand gives nil for a value to leave out.
func (t *JSONTemplate) expand(values bindings) (ref.Val, error) {
	if t.variable != "" {
		return values.variable(t.variable)
	}
	if t.text != nil {
		text, err := t.text.expand(values)
		return types.String(text), err
	}
	o, isMap := t.written.(*expr.Object)
	var items []ref.Val
	var members []expr.Member
	for i, child := range t.children {
		switch v, err := child.expand(values); {
		case err != nil:
			return nil, err
		case !isMap:
			items = append(items, expr.Value{Raw: v}.Val())
		case v != nil:
			members = append(members, expr.Member{Name: o.Members[i].Name, Value: v})
		}
	}
	switch {
	case isMap:
		return expr.ObjectOf(members...), nil
	case expr.KindOf(t.written) == expr.KindList:
		return expr.NewList(items), nil
	}
	return t.written, nil
}
