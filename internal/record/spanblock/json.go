package spanblock

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback/lineage/prov"
)

// An attributeEncoder writes JSON objects with sorted names, in a third of the time that marshalling takes.
// Spans come in a few shapes, so it keeps the sorted and quoted names of those that it met last.
type attributeEncoder struct {
	shapes [8][]attributeName
	oldest int
	// models has those that the last attributes named.
	models []string
}

type attributeName struct {
	key string
	// lead is what comes before the value: a brace or a comma, the quoted key and a colon.
	lead    []byte
	isModel bool
}

func (e *attributeEncoder) append(to []byte, attributes map[string]string) []byte {
	if len(attributes) == 0 {
		e.models = e.models[:0]
		return to
	}
	for _, shape := range e.shapes {
		if len(shape) != len(attributes) {
			continue
		}
		if text, fits := e.appendAs(to, shape, attributes); fits {
			return text
		}
	}
	shape, before := make([]attributeName, len(attributes)), byte('{')
	for i, key := range slices.Sorted(maps.Keys(attributes)) {
		// The key may be part of a request, which must not be kept alive.
		shape[i], before = attributeName{strings.Clone(key), append(appendQuoted([]byte{before}, key), ':'), slices.Contains(prov.ModelAttributes, key)}, ','
	}
	e.shapes[e.oldest], e.oldest = shape, (e.oldest+1)%len(e.shapes)
	to, _ = e.appendAs(to, shape, attributes)
	return to
}

// appendAs reports whether the attributes have all the names of the shape.
func (e *attributeEncoder) appendAs(to []byte, shape []attributeName, attributes map[string]string) (_ []byte, fits bool) {
	e.models = e.models[:0]
	for i := range shape {
		name := &shape[i]
		value, ok := attributes[name.key]
		if !ok {
			return nil, false
		}
		to = appendQuoted(append(to, name.lead...), value)
		if name.isModel {
			if model := strings.TrimSpace(value); model != "" && !slices.Contains(e.models, model) {
				e.models = append(e.models, model)
			}
		}
	}
	return append(to, '}'), true
}

func appendList(to []byte, texts []string) []byte {
	if len(texts) == 0 {
		return to
	}
	before := byte('[')
	for _, text := range texts {
		to, before = appendQuoted(append(to, before), text), ','
	}
	return append(to, ']')
}

func appendQuoted(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text) // the error only tells that it replaced invalid UTF-8
	return to
}
