package content

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback/contract/expr"
)

const (
	// maxXMLDepth allows for a list and a map at each level.
	maxXMLDepth    = expr.MaxNesting/2 - 1
	maxXMLParts    = 2_000_000
	maxNamespace   = 256
	schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"
	xmlSpace       = " \t\r\n"
)

// XML gives a map with the root element as its one field. An element is its text or, if it has more, a map of its
// children by name, its attributes as "@name" and its text as "#text". Children are a list if they repeat, or
// if lists names them as Parent.Child.
func XML(data []byte, lists []string) (expr.Value, error) {
	tokens, err := xmlTokens(data)
	if err != nil {
		return expr.Value{}, err
	}
	r := xmlReader{tokens: tokens, lists: map[string][]string{}}
	for _, path := range lists {
		if dot := strings.LastIndexByte(path, '.'); dot > 0 {
			r.lists[path[:dot]] = append(r.lists[path[:dot]], path[dot+1:])
		}
	}
	var root []expr.Member
	for {
		token, err := r.tokens.Token()
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return expr.Value{}, errors.New("it has no element")
		case errors.Is(err, io.EOF):
			return expr.Value{Raw: expr.ObjectOf(root...)}, nil
		case err != nil:
			return expr.Value{}, err
		}
		switch token := token.(type) {
		case xml.Directive:
			if bytes.ContainsRune(token, '[') {
				return expr.Value{}, errors.New("its DOCTYPE declares entities or defaults of its own, which Readback does not apply")
			}
		case xml.CharData:
			if len(bytes.Trim(token, xmlSpace)) > 0 {
				return expr.Value{}, r.errorf("there is text outside the root element")
			}
		case xml.StartElement:
			if root != nil {
				return expr.Value{}, r.errorf("a second root element starts; keep one document to a file")
			}
			value, err := r.element(token, 0)
			if err != nil {
				return expr.Value{}, err
			}
			root = []expr.Member{{Name: token.Name.Local, Value: value}}
		}
	}
}

// xmlTokens never expands an entity but XML's own five, and fetches nothing.
func xmlTokens(data []byte) (*xml.Decoder, error) {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is not text fails to parse
	// The parser holds all of a tag's attributes before any can be counted.
	for tag := range bytes.SplitSeq(text, []byte("<")) {
		if len(tag) > maxXMLParts && bytes.Count(tag, []byte("=")) > maxXMLParts/4 {
			return nil, tooLarge("an element may have %d attributes", maxXMLParts/4)
		}
	}
	tokens := xml.NewDecoder(bytes.NewReader(text))
	tokens.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		// A byte order mark outweighs the label, and a label that could be read as it stood is not in UTF-16.
		if len(text) != len(data) || strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	return tokens, nil
}

type xmlReader struct {
	tokens *xml.Decoder
	// lists has, by an element's name, those of its children that are always lists.
	lists map[string][]string
	parts int
}

// xmlPart is a child or an attribute.
type xmlPart struct {
	xml.Name
	value ref.Val
}

func (r *xmlReader) errorf(format string, args ...any) error {
	line, _ := r.tokens.InputPos()
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

func (r *xmlReader) element(start xml.StartElement, depth int) (ref.Val, error) {
	lists := r.lists[start.Name.Local]
	if r.parts += 1 + len(start.Attr) + len(lists); r.parts > maxXMLParts {
		return nil, tooLarge("XML may have %d elements and attributes", maxXMLParts)
	} else if depth == maxXMLDepth {
		return nil, tooLarge("XML may nest %d levels deep", maxXMLDepth)
	}
	var parts []xmlPart
	var text []byte
	var isNil bool
	for _, a := range start.Attr {
		switch {
		case a.Name.Space == "xmlns" || a.Name == xml.Name{Local: "xmlns"}:
		case a.Name == xml.Name{Space: schemaInstance, Local: "nil"}:
			isNil = a.Value == "true" || a.Value == "1"
		default:
			parts = append(parts, xmlPart{xml.Name{Space: cmp.Or(a.Name.Space, start.Name.Space), Local: "@" + a.Name.Local}, types.String(a.Value)})
		}
	}
	for {
		token, err := r.tokens.Token()
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
		case xml.StartElement:
			value, err := r.element(token, depth+1)
			if err != nil {
				return nil, err
			}
			parts = append(parts, xmlPart{token.Name, value})
		case xml.EndElement:
			switch own := types.String(withoutLayout(string(text))); {
			case isNil:
				return types.NullValue, nil
			case len(parts) == 0 && len(lists) == 0:
				return own, nil
			case strings.Trim(string(own), xmlSpace) != "":
				parts = append(parts, xmlPart{xml.Name{Local: "#text"}, own})
			}
			return r.fields(start.Name, parts, lists)
		}
	}
}

// withoutLayout drops the space around a text that was set on lines of its own. Other space is data, as in a file's name.
func withoutLayout(text string) string {
	core := strings.Trim(text, xmlSpace)
	if before, after, _ := strings.Cut(text, core); strings.Contains(after, "\n") && (core == "" || strings.Contains(before, "\n")) {
		return core
	}
	return text
}

func (r *xmlReader) fields(parent xml.Name, parts []xmlPart, lists []string) (ref.Val, error) {
	byName := func(a, b xmlPart) int {
		return cmp.Or(strings.Compare(a.Local, b.Local), strings.Compare(a.Space, b.Space))
	}
	slices.SortStableFunc(parts, byName)
	members := make([]expr.Member, 0, len(parts))
	for from, to := 0, 0; from < len(parts); from = to {
		for to < len(parts) && parts[to].Name == parts[from].Name {
			to++
		}
		first := parts[from]
		m, isList := expr.Member{Name: first.Local, Value: first.value}, slices.Contains(lists, first.Local)
		switch shared := from > 0 && parts[from-1].Local == first.Local || to < len(parts) && parts[to].Local == first.Local; {
		case shared && isList:
			return nil, r.errorf("%s holds %s of several namespaces, which are not one list", parent.Local, first.Local)
		case shared && len(first.Space) > maxNamespace:
			return nil, tooLarge("a namespace that becomes part of a name may have %d bytes", maxNamespace)
		case shared && first.Space != parent.Space:
			m.Name = "{" + first.Space + "}" + first.Local
		}
		if isList || to-from > 1 {
			items := make([]ref.Val, to-from)
			for i := range items {
				items[i] = parts[from+i].value
			}
			m.Value = expr.NewList(items)
		}
		members = append(members, m)
	}
	o := expr.ObjectOf(members...)
	for _, name := range lists {
		if _, found := o.Lookup(name); found {
			continue
		}
		// A name that is misspelt would give an empty list every time.
		if meant := expr.Closest(name, o.Names()); meant != "" && !slices.Contains(lists, meant) {
			return nil, r.errorf("%s has no %s, but has %s; correct lists or, if both are right, add %[1]s.%[3]s to it", parent.Local, name, meant)
		}
		o = o.With(name, expr.NewList(nil))
	}
	return o, nil
}
