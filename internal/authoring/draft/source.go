package draft

import (
	"bytes"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/readback/readback/internal/present/say"
)

// source has the keys of a contract's source that a draft may write.
type source struct {
	HTTP    api      `yaml:"http,omitempty"`
	Browser page     `yaml:"browser,omitempty"`
	Key     string   `yaml:"key,omitempty"`
	Require []string `yaml:"require,omitempty,flow"`
	Unpaged []string `yaml:"unpaged,omitempty,flow"`
}

type api struct {
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers,omitempty,flow"`
	Basic   basic             `yaml:"basic,omitempty,flow"`
	AWS     aws               `yaml:"aws,omitempty"`
	As      string            `yaml:"as,omitempty"`
	Lists   []string          `yaml:"lists,omitempty,flow"`
	Items   string            `yaml:"items,omitempty"`
	Next    next              `yaml:"next,omitempty,flow"`
	Total   string            `yaml:"total,omitempty"`
}

type basic struct {
	User     string `yaml:"user,omitempty"`
	Password string `yaml:"password,omitempty"`
}

type aws struct {
	Service      string `yaml:"service"`
	Region       string `yaml:"region"`
	AccessKey    string `yaml:"access_key"`
	SecretKey    string `yaml:"secret_key"`
	SessionToken string `yaml:"session_token,omitempty"`
}

type next struct {
	URL   string `yaml:"url,omitempty"`
	Param string `yaml:"param,omitempty"`
	Value quoted `yaml:"value,omitempty"`
}

// quoted is an expression that is written in double quotes, as it may hold single ones.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

type page struct {
	URL     string            `yaml:"url"`
	Login   string            `yaml:"login,omitempty"`
	Origins []string          `yaml:"origins,omitempty,flow"`
	Items   target            `yaml:"items,omitempty"`
	Fields  map[string]target `yaml:"fields,omitempty"`
	Next    target            `yaml:"next,omitempty"`
	More    target            `yaml:"more,omitempty"`
	Total   target            `yaml:"total,omitempty"`
}

type target struct {
	Role     string `yaml:"role,omitempty"`
	Name     string `yaml:"name,omitempty"`
	CSS      string `yaml:"css,omitempty"`
	Attr     string `yaml:"attr,omitempty"`
	Optional bool   `yaml:"optional,omitempty"`
}

// MarshalYAML keeps a target on one line.
func (t target) MarshalYAML() (any, error) {
	type keys target
	var node yaml.Node
	err := node.Encode(keys(t))
	node.Style = yaml.FlowStyle
	return &node, err
}

// document is the part of a contract that a draft prints.
type document struct {
	Name    string              `yaml:"name,omitempty"`
	Params  map[string]string   `yaml:"params,omitempty,flow"`
	Sources map[string]source   `yaml:"sources"`
	Checks  []map[string]string `yaml:"checks,omitempty"`
}

// Encode writes YAML in the manual's style.
func Encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// Comments gives a line of YAML for each note. What a source wrote cannot end the line.
func Comments(notes []string) string {
	var text strings.Builder
	for _, note := range notes {
		fmt.Fprintf(&text, "# %s\n", say.Plain(strings.ToValidUTF8(note, "")))
	}
	return text.String()
}

func (d *Drafter) document(name string, s source) document {
	doc := document{Params: map[string]string{}, Sources: map[string]source{name: s}}
	for param := range d.request.Params {
		doc.Params[param] = "string"
	}
	return doc
}
