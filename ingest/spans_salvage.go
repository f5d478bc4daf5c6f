package ingest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

// Flaws counts the spans of a request that cannot be decoded as they are, such as one with an id of the wrong length.
type Flaws struct {
	// Dropped spans are left out. Mended ones show an effect, and so are read without the fields that are at fault.
	Dropped, Mended int
	// First says what is wrong with the first of them, if that is known.
	First string
}

const droppedFormat = "%d spans were rejected as undecodable, with any claims in them"

// Remarks says what became of those spans, and why.
func (f Flaws) Remarks() (remarks []string) {
	if f.Dropped > 0 {
		remarks = append(remarks, fmt.Sprintf(droppedFormat, f.Dropped))
	}
	if f.Mended > 0 {
		remarks = append(remarks, fmt.Sprintf("%d spans with an effect were read without their undecodable fields and their claims", f.Mended))
	}
	if f.First != "" {
		remarks[len(remarks)-1] += "; " + f.First
	}
	return remarks
}

// salvaged is what could be decoded of a request.
type salvaged struct {
	ptrace.Traces
	Flaws
	// refusal is the answer if there are flaws and no span is left to keep.
	refusal error
}

// salvage decodes an admitted request, and mends or drops each span that cannot be decoded by itself.
func (e Encoding) salvage(body []byte, size batchSize) (s salvaged, err error) {
	if len(body) == 0 {
		return salvaged{Traces: ptrace.NewTraces()}, nil
	}
	if s.Traces, err = e.unmarshal(body); e == JSON && (err != nil || size[strangeMembers] > 0 || mayHaveSkipped(s.Traces)) {
		if body = strictRequest(body); body == nil {
			return s, errSpansTooLarge()
		}
		if _, _, err := e.admit(body); err != nil { // plain attributes were not counted before
			return s, err
		}
		s.Traces, err = e.unmarshal(body)
	}
	if err == nil {
		return s, nil
	}
	cause := err
	m := mender{Encoding: e}
	s.Traces, err = e.unmarshal(e.editSpans(body, func(span []byte) []byte {
		if m.spent() {
			return nil
		}
		if e.decodes(span) {
			return span
		}
		mended := m.mend(span)
		if mended == nil {
			s.Dropped++
		} else {
			s.Mended++
		}
		return mended
	}))
	if s.First = m.first; s.First != "" {
		cause = errors.New(s.First)
	}
	s.refusal = e.notOTLP(cause)
	if err != nil || m.spent() || s.Dropped+s.Mended == 0 || s.SpanCount() == 0 {
		return s, s.refusal
	}
	return s, nil
}

func (e Encoding) decodes(span []byte) bool {
	_, err := e.unmarshal(e.requestOf(span))
	return err == nil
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

// editSpans replaces each span of a request by what edit gives, or drops it for nil.
func (e Encoding) editSpans(request []byte, edit func([]byte) []byte) []byte {
	if e == JSON {
		return editJSONSpans(request, 0, edit)
	}
	return editProtobufSpans(request, 0, edit)
}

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

// editJSONSpans leaves what has another shape as it is, for the decoder to refuse.
func editJSONSpans(message []byte, level int, edit func([]byte) []byte) []byte {
	if level == spanLevel {
		return edit(message)
	}
	return editJSONChildren(message, level, func(child []byte) []byte { return editJSONSpans(child, level+1, edit) })
}

// editJSONChildren also brings the children together under OTLP's name for them.
func editJSONChildren(message []byte, level int, edit func([]byte) []byte) []byte {
	return editJSONObject(message, func(fields members) {
		var kept []jsontext.Value
		for _, name := range childNames[level] {
			children, ok := parsed[[]jsontext.Value](fields[name])
			if fields[name] != nil && !ok {
				return
			}
			delete(fields, name)
			for _, child := range children {
				if child = edit(child); child != nil {
					kept = append(kept, child)
				}
			}
		}
		fields[childNames[level][0]] = encoded(kept)
	})
}

func editJSONObject(object []byte, edit func(members)) []byte {
	fields, ok := parsed[members](object)
	if !ok || fields == nil {
		return object
	}
	edit(fields)
	return encoded(fields)
}
