package ingest

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

// withoutBrokenSpans takes out of a measured request each span that cannot be decoded
// by itself, such as one with an id of the wrong length, and gives their number.
func (e Encoding) withoutBrokenSpans(request []byte) (rest []byte, broken int) {
	edit := editProtobufSpans
	if e == JSON {
		edit = editJSONSpans
	}
	rest = edit(request, 0, func(span []byte) []byte {
		if _, err := e.unmarshal(e.requestOf(span)); err != nil {
			broken++
			return nil
		}
		return span
	})
	return rest, broken
}

func (e Encoding) unmarshal(request []byte) (ptrace.Traces, error) {
	if e == JSON {
		return new(ptrace.JSONUnmarshaler).UnmarshalTraces(request)
	}
	return new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
}

func (e Encoding) requestOf(span []byte) []byte {
	if e == JSON {
		return slices.Concat([]byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[`), span, []byte(`]}]}]}`))
	}
	return appendField(nil, 1, appendField(nil, 2, appendField(nil, 2, span)))
}

func appendField(message []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), value)
}

// editProtobufSpans replaces each span below a message by what edit gives, or drops it for nil.
func editProtobufSpans(message []byte, level int, edit func([]byte) []byte) []byte {
	if level == spanLevel {
		return edit(message)
	}
	out := []byte{}
	for len(message) > 0 {
		field, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return append(out, message...)
		}
		if kind == protowire.BytesType && holdsChildren(level, field) {
			_, _, tag := protowire.ConsumeTag(message)
			child, _ := protowire.ConsumeBytes(message[tag:])
			if child = editProtobufSpans(child, level+1, edit); child != nil {
				out = appendField(out, field, child)
			}
		} else {
			out = append(out, message[:length]...)
		}
		message = message[length:]
	}
	return out
}

// childNames has, for each level, OTLP's name for its children and then those that other writers use.
var childNames = [spanLevel][]string{
	{"resourceSpans", "resource_spans"},
	{"scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans"},
	{"spans"},
}

var laxJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// editJSONSpans is [editProtobufSpans] for JSON. What has another shape stays as it is, for the decoder to refuse.
func editJSONSpans(message []byte, level int, edit func([]byte) []byte) []byte {
	if level == spanLevel {
		return edit(message)
	}
	return editJSONObject(message, func(fields map[string]jsontext.Value) {
		var kept []jsontext.Value
		for _, name := range childNames[level] {
			var children []jsontext.Value
			if fields[name] != nil && json.Unmarshal(fields[name], &children, laxJSON) != nil {
				return
			}
			delete(fields, name)
			for _, child := range children {
				if child = editJSONSpans(child, level+1, edit); child != nil {
					kept = append(kept, child)
				}
			}
		}
		fields[childNames[level][0]], _ = json.Marshal(kept, laxJSON) // each was just parsed
	})
}

func editJSONObject(object []byte, edit func(map[string]jsontext.Value)) []byte {
	var fields map[string]jsontext.Value
	if json.Unmarshal(object, &fields, laxJSON) != nil || fields == nil {
		return object
	}
	edit(fields)
	edited, _ := json.Marshal(fields, laxJSON) // each was just parsed
	return edited
}
