package contract

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback/contract/expr"
)

// element is a value as it was written in YAML or JSON, with its line.
type element struct {
	line int
	kind expr.Kind
	// text is a scalar's spelling; key is the name under which a map holds the element.
	text, key string
	children  []*element
}

// refusal is an error at a line of a contract.
type refusal struct {
	line  int
	cause error
}

func (r *refusal) Error() string { return r.cause.Error() }

func (r *refusal) Unwrap() error { return r.cause }

func refuse(line int, format string, args ...any) error {
	return &refusal{line, fmt.Errorf(format, args...)}
}

func readDocument(data []byte) (*element, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the contract has %d bytes; the limit is %d", len(data), MaxSize)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("the contract is not text: %w", err)
	}
	lines := lineBreak.Split(string(data), -1)
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") }); i >= 0 {
		return nil, refuse(i+1, "this is not UTF-8 text; save the contract as UTF-8")
	}
	// JSON is nearly YAML, but YAML has no surrogate escapes, long keys or free use of tabs.
	if jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)) {
		r := jsonDocument{tokens: jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true)), data: data, line: 1}
		return r.element(0)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the contract is empty")
		case errors.Is(err, io.EOF):
			r := yamlDocument{lines: lines, runes: map[int][]rune{}, limit: MaxSize}
			return r.element(root, 0)
		case err != nil:
			return nil, notYAML(err, lines)
		case isBlankDocument(&document):
		case root != nil:
			return nil, refuse(document.Line, "a second document starts here; keep one contract in a file")
		default:
			root = document.Content[0]
		}
	}
}

var (
	// lineBreak is what the YAML parser counts as one.
	lineBreak   = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	yamlMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	tabIndent   = regexp.MustCompile(`^ *\t\s*[^\s#]`)
	tagStart    = regexp.MustCompile(`^(&\S+\s+)?!`)
	// yamlNumber matches what YAML takes for a number, in any notation.
	yamlNumber = []string{"!!int", "!!float"}
)

func notYAML(err error, lines []string) error {
	line, cause := 1, err.Error()
	if match := yamlMessage.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		line, cause = max(line, 1), match[2]
	}
	if i := slices.IndexFunc(lines, tabIndent.MatchString); i >= 0 && (strings.Contains(cause, "tab") || i+1 == line) {
		return refuse(i+1, "this line is indented with a tab; YAML needs spaces")
	}
	for i, text := range lines {
		switch text := strings.TrimLeft(text, " \t"); {
		case strings.HasPrefix(text, "```"):
			return refuse(i+1, "this is a Markdown fence; remove it")
		case strings.HasPrefix(text, "//"), strings.HasPrefix(text, "/*"):
			return refuse(i+1, `JSON has no comments, and YAML's start with "#"`)
		case strings.HasPrefix(text, "\u00a0"), strings.Contains(text, ":\u00a0"):
			return refuse(i+1, "this line has a no-break space where a plain one is needed")
		}
	}
	return refuse(line, "invalid YAML at or after this line: %s; check the indentation, and quote any value that holds \": \" or starts with punctuation", cause)
}

type jsonDocument struct {
	tokens *jsontext.Decoder
	data   []byte
	// line is the line at offset.
	line, offset int
}

func (r *jsonDocument) element(depth int) (*element, error) {
	token, err := r.tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	end := int(r.tokens.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.data[r.offset:end], []byte("\n")), end
	e := &element{line: r.line, text: token.String()}
	e.kind = map[jsontext.Kind]expr.Kind{
		'n': expr.KindNull, 't': expr.KindBool, 'f': expr.KindBool, '0': expr.KindNumber, '"': expr.KindText, '[': expr.KindList, '{': expr.KindMap,
	}[token.Kind()]
	if e.kind != expr.KindList && e.kind != expr.KindMap {
		return e, nil
	}
	if depth == expr.MaxNesting {
		return nil, refuse(e.line, "%v", expr.ErrNesting)
	}
	for r.tokens.PeekKind() != ']' && r.tokens.PeekKind() != '}' {
		child, err := r.element(depth + 1)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	if _, err := r.tokens.ReadToken(); err != nil || e.kind == expr.KindList {
		return e, err
	}
	return e, e.pairUp()
}

// pairUp turns children that alternate between key and value into a map's.
func (e *element) pairUp() error {
	pairs, lines := e.children, map[string]int{}
	e.children = nil
	for pair := range slices.Chunk(pairs, 2) {
		key, value := pair[0], pair[1]
		if key.kind == expr.KindList || key.kind == expr.KindMap {
			return refuse(key.line, "a key must be text; quote any value that starts with \"{\"")
		}
		if first, ok := lines[key.text]; ok {
			return refuse(key.line, "the key %q is repeated; it is first on line %d", key.text, first)
		}
		lines[key.text], value.key, value.line = key.line, key.text, key.line
		e.children = append(e.children, value)
	}
	return nil
}

type yamlDocument struct {
	lines []string
	runes map[int][]rune
	// size counts what has been built, aliases expanded, in about the bytes that it takes as JSON.
	size, limit int
	// isData is set for a source's content, which is taken as it comes. A contract is held to what cannot be misread.
	isData bool
}

func (r *yamlDocument) element(n *yaml.Node, depth int) (*element, error) {
	if r.isData {
		n = tagged(n)
	}
	switch r.size += 2 + len(n.Value); {
	case r.size > r.limit && r.isData:
		return nil, ErrExpansion
	case r.size > r.limit:
		return nil, refuse(n.Line, "with its aliases expanded, the contract is past the limit of %d bytes", MaxSize)
	case depth > expr.MaxNesting:
		return nil, refuse(n.Line, "%w", expr.ErrNesting)
	case n.Kind == yaml.AliasNode:
		return r.element(n.Alias, depth+1)
	case n.Kind == yaml.ScalarNode:
		return r.scalar(n)
	}
	e := &element{line: n.Line, kind: expr.KindList}
	for _, content := range n.Content {
		child, err := r.element(content, depth+1)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	if n.Kind != yaml.MappingNode {
		return e, nil
	}
	e.kind = expr.KindMap
	if err := e.pairUp(); err != nil {
		return nil, err
	}
	for i := 0; i < len(n.Content); i += 2 {
		if n.Content[i].ShortTag() == "!!merge" { // in quotes it is a key like any other
			return e, e.merge(i / 2)
		}
	}
	return e, nil
}

func (r *yamlDocument) scalar(n *yaml.Node) (*element, error) {
	if !r.isData && (n.Style&yaml.TaggedStyle != 0 || n.Value != "" && tagStart.MatchString(r.textAt(n))) {
		// YAML would drop the "!" of a negation as a tag, and turn the check around.
		return nil, refuse(n.Line, `YAML takes a leading "!" for a tag; put the value in quotes`)
	}
	e := &element{line: n.Line, kind: expr.KindText, text: n.Value}
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		e.kind = expr.KindNull
	case tag == "!!bool":
		e.kind = expr.KindBool
	case r.isData && !expr.JSONNumber.MatchString(n.Value):
	case slices.Contains(yamlNumber, tag), n.Style == 0 && expr.JSONNumber.MatchString(n.Value):
		e.kind = expr.KindNumber
	}
	return e, nil
}

// textAt gives the start of a node as it was written. The parser keeps no sign of a lone "!".
func (r *yamlDocument) textAt(n *yaml.Node) string {
	if n.Line < 1 || n.Line > len(r.lines) {
		return ""
	}
	if r.runes[n.Line] == nil {
		r.runes[n.Line] = []rune(r.lines[n.Line-1])
	}
	line := r.runes[n.Line]
	start := min(max(n.Column-1, 0), len(line))
	return string(line[start:min(start+len(n.Anchor)+16, len(line))])
}

// merge applies YAML's "<<" key, which is child i.
func (e *element) merge(i int) error {
	bases := []*element{e.children[i]}
	if bases[0].kind == expr.KindList {
		bases = bases[0].children
	}
	e.children = slices.Delete(e.children, i, i+1)
	taken := map[string]bool{}
	for _, child := range e.children {
		taken[child.key] = true
	}
	for _, base := range bases {
		if base.kind != expr.KindMap {
			return refuse(base.line, `"<<" merges maps, not %s`, base.kind)
		}
		for _, child := range base.children {
			if !taken[child.key] {
				taken[child.key], e.children = true, append(e.children, child)
			}
		}
	}
	return nil
}

// value gives an element as the JSON that it stands for.
func (e *element) value() (ref.Val, error) {
	switch e.kind {
	case expr.KindNull:
		return types.NullValue, nil
	case expr.KindBool:
		return types.Bool(strings.EqualFold(e.text, "true")), nil
	case expr.KindText:
		return types.String(e.text), nil
	case expr.KindNumber:
		n, isNumber := expr.NumberOf(e.text), expr.JSONNumber.MatchString(e.text)
		if !isNumber || expr.IsFault(n) {
			return nil, refuse(e.line, "%s is ambiguous; write a plain decimal number, or put it in quotes", e.text)
		}
		return n, nil
	default:
	}
	items, members := make([]ref.Val, len(e.children)), make([]expr.Member, len(e.children))
	for i, child := range e.children {
		v, err := child.value()
		if err != nil {
			return nil, err
		}
		items[i], members[i] = v, expr.Member{Name: child.key, Value: v}
	}
	if e.kind == expr.KindList {
		return expr.NewList(items), nil
	}
	return expr.ObjectOf(members...), nil
}
