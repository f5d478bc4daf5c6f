package teach

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/paging"
	"github.com/readback/readback/internal/authoring/draft"
)

// A document is a map of a contract as it was written, with its order and comments.
type document struct{ *yaml.Node }

func parseDocument(text []byte) (document, error) {
	var file yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		return document{}, fmt.Errorf("the file is not YAML: %w", err)
	}
	if len(file.Content) == 1 {
		doc := document{file.Content[0]}
		if sources := doc.get("sources"); sources != nil && len(sources.keys()) > 0 {
			// The opening comment stays at the top, whatever key is put first.
			doc.Style, doc.HeadComment = 0, strings.TrimSpace(file.HeadComment+"\n"+doc.Content[0].HeadComment)
			doc.Content[0].HeadComment = ""
			return doc, nil
		}
	}
	return document{}, errors.New("the file has no `sources`; `readback draft URL` writes one")
}

func (d document) keys() (names []string) {
	for i := 0; d.Kind == yaml.MappingNode && i < len(d.Content); i += 2 {
		names = append(names, d.Content[i].Value)
	}
	return names
}

func (d document) get(key string) *document {
	if i := slices.Index(d.keys(), key); i >= 0 {
		return &document{cmp.Or(d.Content[2*i+1].Alias, d.Content[2*i+1])}
	}
	return nil
}

// set replaces a key's value, or adds the key: first if it is one that opens a contract.
func (d document) set(key string, value any, style yaml.Style) {
	node := new(yaml.Node)
	_ = node.Encode(value) // texts, and maps and lists of them, always encode
	node.Style |= style
	name := &yaml.Node{Kind: yaml.ScalarNode, Value: key}
	switch i := slices.Index(d.keys(), key); {
	case i >= 0:
		d.Content[2*i+1] = node
	case key == "name" || key == "params":
		at := 2 * (slices.Index(d.keys(), "name") + 1)
		d.Content = slices.Insert(d.Content, at, name, node)
	default:
		d.Content = append(d.Content, name, node)
	}
}

// declareWhole says that these lists in each row of a source have no pages, and reports whether that is news.
// Without it they cannot be counted, and any number of further entries would pass.
func (d document) declareWhole(source string, lists []string) (undo func(), added bool) {
	keys := d.get("sources").get(source)
	var names []string
	if had := keys.get("unpaged"); had != nil && had.Decode(&names) != nil {
		names = []string{had.Value}
	}
	if len(names) == 1 && strings.EqualFold(names[0], "true") {
		return nil, false
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.EqualFold(name, "false") })
	for _, list := range lists {
		if name := paging.InEachRow + list; !slices.Contains(names, name) {
			names, added = append(names, name), true
		}
	}
	former := slices.Clone(keys.Content)
	if added {
		keys.set("unpaged", names, yaml.FlowStyle)
	}
	return func() { keys.Content = former }, added
}

func (d document) paramTypes() map[string]string {
	types := map[string]string{}
	if params := d.get("params"); params != nil {
		for _, name := range params.keys() {
			types[name] = params.get(name).Value
		}
	}
	return types
}

func (d document) compile(addresses contract.Deployment, params map[string]string) ([]byte, *contract.Contract, contract.Facts, error) {
	text, err := draft.Encode(d.Node)
	if err != nil {
		return nil, nil, contract.Facts{}, err
	}
	c, facts, err := draft.Compile(addresses, text, params)
	return text, c, facts, err
}

// unchecked compiles a copy of the document with a check that has no say in how its sources are read.
func (d document) unchecked(addresses contract.Deployment, params map[string]string) (*contract.Contract, contract.Facts, error) {
	trial := document{&yaml.Node{Kind: yaml.MappingNode, Content: slices.Clone(d.Content)}}
	types := map[string]string{}
	for name := range params {
		types[name] = "string"
	}
	maps.Copy(types, d.paramTypes())
	if trial.get("name") == nil {
		trial.set("name", "teach", 0)
	}
	trial.set("params", types, 0)
	trial.set("checks", []check{{Name: "read", Expect: d.get("sources").keys()[0] + " != null"}}, 0)
	_, c, facts, err := trial.compile(addresses, params)
	return c, facts, err
}

type check struct {
	Name   string `yaml:"name"`
	Expect string `yaml:"expect"`
	// counted has the lists inside a row that the check counts. It is left out if they cannot be known to be whole.
	counted []string
	// source is the one that it reads, and inRows says that those lists are in its rows.
	source string
	inRows bool
}

type fault struct {
	Name      string `yaml:"name"`
	Duplicate string `yaml:"duplicate,omitempty"`
	Alter     string `yaml:"alter,omitempty"`
	Where     string `yaml:"where,omitempty"`
	Field     string `yaml:"field,omitempty"`
	To        string `yaml:"to,omitempty"`
	// counted is as for the check that notices the fault.
	counted []string
}

// MarshalYAML keeps a fault on one line.
func (f fault) MarshalYAML() (any, error) {
	type keys fault
	var node yaml.Node
	err := node.Encode(keys(f))
	node.Style = yaml.FlowStyle
	for _, part := range node.Content {
		if part.Value == f.To || part.Value == f.Where {
			part.Style = yaml.DoubleQuotedStyle
		}
	}
	return &node, err
}
