package ingest

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

// mend gives an undecodable span without the fields that are at fault, or nil if what is left shows no effect.
// Dropping a span that shows one could turn a forbidden effect into VERIFIED.
func (e Encoding) mend(span []byte) []byte {
	sound := soundProtobufFields
	if e == JSON {
		sound = soundJSONFields
	}
	traces, err := e.unmarshal(e.requestOf(sound(span)))
	if err != nil || traces.SpanCount() != 1 {
		return nil
	}
	// A claim may have lost one of its attributes, and would then be another claim.
	traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes().RemoveIf(func(key string, _ pcommon.Value) bool { return IsClaimAttribute(key) })
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil || !showsEffect(request) {
		return nil
	}
	if e == JSON {
		request, _ = new(ptrace.JSONMarshaler).MarshalTraces(traces) // what was decoded can be encoded
	}
	var mended []byte
	e.editSpans(request, func(only []byte) []byte { mended = only; return only })
	return mended
}

func showsEffect(request []byte) bool {
	for _, spans := range new(wireReader).resources(request) {
		for span := range spans {
			if effects, _ := effectsOf(span.name, span.attributes); len(effects) > 0 {
				return true
			}
		}
	}
	return false
}

// soundProtobufFields keeps the fields that can be decoded alone. Each attribute is a field.
func soundProtobufFields(span []byte) (sound []byte) {
	for {
		_, _, length := protowire.ConsumeField(span)
		if length < 0 {
			return sound
		}
		if Protobuf.decodes(span[:length]) {
			sound = append(sound, span[:length]...)
		}
		span = span[length:]
	}
}

// soundJSONFields keeps the members, and the attributes, that can be decoded alone.
func soundJSONFields(span []byte) []byte {
	decodes := func(name string, value any) bool {
		alone, _ := json.Marshal(map[string]any{name: value}, laxJSON) // it was just parsed
		return JSON.decodes(alone)
	}
	return editJSONObject(span, func(fields map[string]jsontext.Value) {
		for name, value := range fields {
			var each []jsontext.Value
			switch {
			case decodes(name, value):
			case name == "attributes" && json.Unmarshal(value, &each, laxJSON) == nil:
				each = slices.DeleteFunc(each, func(one jsontext.Value) bool { return !decodes(name, []jsontext.Value{one}) })
				fields[name], _ = json.Marshal(each, laxJSON)
			default:
				delete(fields, name)
			}
		}
	})
}
