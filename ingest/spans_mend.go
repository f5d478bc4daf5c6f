package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// maxMendedFields bounds the fields of one request that are decoded one by one, which is slow.
const maxMendedFields = 200_000

// A mender mends the spans of one request.
type mender struct {
	Encoding
	fields int
	// first says what is wrong with the first field that was left out.
	first string
	// lostAttribute is set once the span in hand has lost one.
	lostAttribute bool
}

// spent means that fields were passed over, so the request must be refused.
func (m *mender) spent() bool { return m.fields > maxMendedFields }

// sound tells whether a span of only the named field can be decoded.
func (m *mender) sound(field string, span []byte) bool {
	if m.fields++; m.spent() || m.decodes(span) {
		return !m.spent()
	}
	m.lostAttribute = m.lostAttribute || field == "attributes"
	if m.first == "" {
		m.first = fmt.Sprintf("a span's %.40s cannot be decoded (%s)", field, ruleOf(field))
	}
	return false
}

func ruleOf(field string) string {
	switch field = strings.ToLower(field); {
	case strings.HasSuffix(field, "id"):
		return "a trace id has 16 bytes and a span id 8, which JSON has in hex"
	case strings.HasSuffix(field, "nano"):
		return "a time is a whole count of nanoseconds since 1970"
	case field == "status":
		return `it is an object, such as {"code": 2} for an error`
	}
	return "its type is not the one in OTLP's trace.proto"
}

// spanFields names the fields of trace.proto's Span that Readback reads.
var spanFields = map[protowire.Number]string{
	1: "trace_id", 2: "span_id", 4: "parent_span_id", 5: "name", 7: "start_time_unix_nano", 8: "end_time_unix_nano", 9: "attributes", 11: "events", 15: "status",
}

// mend gives an undecodable span without the fields that are at fault, or nil if what is left shows no effect.
// Dropping a span that shows one could turn a forbidden effect into VERIFIED.
func (m *mender) mend(span []byte) []byte {
	sound := m.soundProtobufFields
	if m.Encoding == JSON {
		sound = m.soundJSONFields
	}
	m.lostAttribute = false
	traces, err := m.unmarshal(m.requestOf(sound(span)))
	if err != nil || traces.SpanCount() != 1 {
		return nil
	}
	// A claim may have lost one of its attributes, and would then be another claim.
	left := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes()
	left.RemoveIf(func(key string, _ pcommon.Value) bool { return IsClaimAttribute(key) })
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil || !showsEffect(request) {
		return nil
	}
	if m.lostAttribute {
		left.PutStr(prov.AttrGap, string(readback.AccountUnread))
	}
	marshaler := ptrace.Marshaler(new(ptrace.ProtoMarshaler))
	if m.Encoding == JSON {
		marshaler = new(ptrace.JSONMarshaler)
	}
	request, _ = marshaler.MarshalTraces(traces) // what was decoded can be encoded
	var mended []byte
	m.editSpans(request, func(only []byte) []byte { mended = only; return only })
	return mended
}

func showsEffect(request []byte) bool {
	for _, spans := range new(wireReader).resources(request) {
		for span := range spans {
			if deed := deedOf(span.name, span.attributes); deed.telling() {
				return true
			}
		}
	}
	return false
}

// soundProtobufFields keeps the fields that can be decoded alone. Each attribute is a field.
func (m *mender) soundProtobufFields(span []byte) (sound []byte) {
	for {
		field, _, length := protowire.ConsumeField(span)
		if length < 0 || m.spent() {
			return sound
		}
		if m.sound(cmp.Or(spanFields[field], "other field"), span[:length]) {
			sound = append(sound, span[:length]...)
		}
		span = span[length:]
	}
}

// soundJSONFields keeps the members, and the attributes, that can be decoded alone.
func (m *mender) soundJSONFields(span []byte) []byte {
	return editJSONObject(span, func(fields members) {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			unsound := func(value any) bool { return m.spent() || !m.sound(name, encoded(map[string]any{name: value})) }
			if !unsound(fields[name]) {
				continue
			}
			if each, ok := parsed[[]jsontext.Value](fields[name]); ok && name == "attributes" {
				fields[name] = encoded(slices.DeleteFunc(each, func(one jsontext.Value) bool { return unsound([]jsontext.Value{one}) }))
			} else {
				delete(fields, name)
			}
		}
	})
}
