package contract

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/readback/readback/contract/expr"
)

// ErrExpansion is the cause when YAML is refused for what its aliases come to.
var ErrExpansion = errors.New("with its aliases expanded, it is too large")

// DecodeYAML reads each document of a source's text that is not empty. Numbers are exact, and one that YAML's
// versions read differently, such as 0755, stays text. A value with a tag of its own, such as !Ref, is a map from that tag.
func DecodeYAML(text string) (documents []expr.Value, _ error) {
	// No text without aliases comes to three times its length.
	r := yamlDocument{isData: true, limit: 3*len(text) + MaxSize}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil && strings.Contains(err.Error(), "exceeded max depth") {
			return nil, expr.ErrNesting
		} else if err != nil {
			return nil, withLine(notYAML(err, lineBreak.Split(text, -1)))
		}
		if isBlankDocument(&document) {
			continue
		}
		var v expr.Value
		e, err := r.element(document.Content[0], 0)
		if err == nil {
			v.Raw, err = e.value()
		}
		if err != nil {
			return nil, withLine(err)
		}
		documents = append(documents, v)
	}
}

// CheckSyntax refuses a text that no contract could be read from, whatever its keys.
func CheckSyntax(data []byte) error {
	_, err := readDocument(data)
	return withLine(err)
}

func isBlankDocument(document *yaml.Node) bool {
	return len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null"
}

func withLine(err error) error {
	if r, ok := errors.AsType[*refusal](err); ok {
		return fmt.Errorf("line %d: %w", r.line, err)
	}
	return err
}

// tagged gives a node that has a tag of its own as a map, and any other as it is.
func tagged(n *yaml.Node) *yaml.Node {
	if n.Style&yaml.TaggedStyle == 0 || strings.HasPrefix(n.Tag, "!!") {
		return n
	}
	bare := *n
	bare.Tag, bare.Style = "", n.Style&^yaml.TaggedStyle
	return &yaml.Node{Kind: yaml.MappingNode, Line: n.Line, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!str", Value: n.Tag, Line: n.Line}, &bare}}
}
