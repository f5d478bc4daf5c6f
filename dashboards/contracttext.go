package dashboards

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"github.com/readback/readback/verifiers/rungs"
)

// contractKeyOrder is the order in which people write a contract. Canonical JSON sorts its keys, which buries the name.
var contractKeyOrder = strings.Fields(`name family sensitive cron timezone params output deadline settle within schedule sources checks watch
	source ` + strings.Join(rungs.Format.Names(), " ") + ` url method expect pending`)

// contractYAML writes a contract's canonical JSON as YAML that has the same digest.
func contractYAML(canonical []byte) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(canonical))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(contractNode(document)); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

func contractNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		// An unlisted key's -1 becomes the highest rank.
		rank := func(key string) uint { return uint(slices.Index(contractKeyOrder, key)) }
		for _, key := range slices.SortedFunc(maps.Keys(v), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) }) {
			node.Content = append(node.Content, contractNode(key), contractNode(v[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range v {
			node.Content = append(node.Content, contractNode(item))
		}
	case string:
		node.Tag, node.Value = "!!str", v
		// A block loses leading white space, and in single quotes CEL's own would be doubled.
		if strings.HasPrefix(v, "'") || strings.Contains(v, "'") && strings.Contains(v, ": ") ||
			v != strings.TrimLeft(v, " \t\n\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle
		}
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(v)
	}
	return node
}

// contractDiff gives the stretches in which two texts differ, with a few lines around each.
func contractDiff(before, after string) ([]*udiff.Hunk, error) {
	diff, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	return diff.Hunks, err
}
