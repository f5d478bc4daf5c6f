package ingest

import (
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// JSON that people and scripts write is often nearly OTLP. The decoder refuses some of that, and passes over the
// rest in silence, with any effect in it. What has only one meaning is rewritten here.

type members = map[string]jsontext.Value

// looseDepth is how far into an attribute's lists and maps the rewriting goes. Each level parses its text again.
const looseDepth = 8

// mayHaveSkipped looks for what the decoder leaves when it meets names that it does not know.
func mayHaveSkipped(traces ptrace.Traces) bool {
	for _, resource := range traces.ResourceSpans().All() {
		if resource.ScopeSpans().Len() == 0 || hasBlank(resource.Resource().Attributes()) {
			return true
		}
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if hasBlank(span.Attributes()) {
					return true
				}
			}
		}
	}
	return false
}

func hasBlank(attributes pcommon.Map) bool {
	for key, value := range attributes.All() {
		if key == "" || isBlank(value) {
			return true
		}
	}
	return false
}

func isBlank(value pcommon.Value) bool {
	if value.Type() != pcommon.ValueTypeSlice {
		return value.Type() == pcommon.ValueTypeEmpty
	}
	for _, element := range value.Slice().All() {
		if isBlank(element) {
			return true
		}
	}
	return false
}

// strictRequest rewrites a measured request, or gives nil if that would be past the limit of a batch.
func strictRequest(request []byte) []byte {
	room := MaxSpansBody
	request = editJSONChildren(request, 0, func(resource []byte) []byte {
		if room < 0 {
			return nil
		}
		resource = editJSONObject(resource, func(fields members) {
			if spans := fields["spans"]; spans != nil && !slices.ContainsFunc(childNames[1], func(name string) bool { return fields[name] != nil }) {
				fields[childNames[1][0]] = encoded([]members{{"spans": spans}})
				delete(fields, "spans")
			}
			if about := fields["resource"]; about != nil {
				fields["resource"] = editJSONObject(about, strictAttributesIn)
				room -= len(fields["resource"])
			}
		})
		return editJSONSpans(resource, 1, func(span []byte) []byte {
			if room < 0 {
				return nil
			}
			span = editJSONObject(span, strictSpan)
			room -= len(span)
			return span
		})
	})
	if room < 0 {
		return nil
	}
	return request
}

func strictSpan(fields members) {
	delete(fields, "links") // they are not kept, and have ids too
	for _, name := range []string{"traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id"} {
		if text, err := jsontext.AppendUnquote(nil, fields[name]); err == nil {
			fields[name] = encoded(hexID(string(text)))
		}
	}
	strictAttributesIn(fields)
	for name, value := range fields {
		if isStrange(name) && holdsAny(value) {
			markUnread(fields)
			break
		}
	}
}

// isStrange reports whether a list or an object under this name is no part of an OTLP span. The decoder passes over it.
func isStrange(member string) bool {
	return member != "attributes" && member != "events" && member != "links" && member != "status"
}

func holdsAny(value jsontext.Value) bool {
	list, _ := parsed[[]jsontext.Value](value)
	object, _ := parsed[members](value)
	return len(list)+len(object) > 0
}

// markUnread says on a span that a part of it, such as its tags, is not read.
func markUnread(fields members) {
	all, _ := parsed[[]jsontext.Value](fields["attributes"])
	fields["attributes"] = encoded(append(all, encoded(strictAttribute{encoded(prov.AttrGap), strictValue(encoded(readback.AccountUnread), 1)})))
}

// hexID also takes an id as a UUID, after 0x, or in base64, which at an id's lengths always ends in =.
func hexID(text string) string {
	if id, err := base64.StdEncoding.DecodeString(text); err == nil && strings.HasSuffix(text, "=") {
		return hex.EncodeToString(id)
	}
	return strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "0x"), "-", "")
}

func strictAttributesIn(fields members) {
	if all := fields["attributes"]; all != nil {
		fields["attributes"] = strictAttributes(all, looseDepth)
	}
}

type strictAttribute struct {
	Key   jsontext.Value `json:"key"`
	Value jsontext.Value `json:"value"`
}

// strictAttributes takes a plain object, or a list of such objects and of pairs.
func strictAttributes(all jsontext.Value, depth int) jsontext.Value {
	list, isList := parsed[[]jsontext.Value](all)
	if !isList {
		list = []jsontext.Value{all}
	}
	var strict []strictAttribute
	for _, item := range list {
		fields, ok := parsed[members](item)
		if !ok {
			return all
		}
		if key, value, isPair := pairOf(fields); isList && isPair {
			strict = append(strict, strictAttribute{key, strictValue(value, depth)})
			continue
		}
		strict = appendPlain(strict, "", fields, depth)
	}
	return encoded(strict)
}

// namespaces lead to the attributes that bear on a verdict, and so may be objects. Flattening any other could keep numbers from a tool's arguments.
var namespaces = []string{"readback", "readback.claim", "gen_ai", "gen_ai.tool", "tool"}

func appendPlain(strict []strictAttribute, prefix string, fields members, depth int) []strictAttribute {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		key, value := prefix+name, fields[name]
		if depth == looseDepth && value.Kind() == '{' && slices.Contains(namespaces, key) {
			inner, _ := parsed[members](value)
			strict = appendPlain(strict, key+".", inner, depth)
		} else {
			strict = append(strict, strictAttribute{encoded(key), strictValue(value, depth)})
		}
	}
	return strict
}

// pairOf takes "name" for "key", and a value whose type stands beside the key.
func pairOf(fields members) (key, value jsontext.Value, isPair bool) {
	for name, member := range fields {
		switch name := strings.ToLower(name); {
		case name == "key", name == "name" && key == nil:
			key = member
		case name == "value":
			value = member
		case typeNamed(name) != "":
			value = encoded(members{name: member})
		}
	}
	return key, value, key.Kind() == '"'
}

// typeNamed gives OTLP's member for a type's name, however that is spelt.
func typeNamed(name string) string {
	switch kind := strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(name), "_", ""), "value"); kind {
	case "string", "int", "double", "bool", "bytes", "array", "kvlist":
		return kind + "Value"
	}
	return ""
}

// strictValue gives an AnyValue for one that is typed in any spelling, or not at all.
func strictValue(value jsontext.Value, depth int) jsontext.Value {
	if depth == 0 && value != nil {
		return value
	}
	switch value.Kind() {
	case '"':
		return encoded(members{"stringValue": value})
	case 't', 'f':
		return encoded(members{"boolValue": value})
	case '0':
		if _, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			return encoded(members{"intValue": value})
		}
		if !fitsDouble(string(value)) { // rounding it could change a claim
			return encoded(members{"stringValue": encoded(string(value))})
		}
		return encoded(members{"doubleValue": value})
	case '[':
		list, _ := parsed[[]jsontext.Value](value)
		for i := range list {
			list[i] = strictValue(list[i], depth-1)
		}
		return encoded(map[string]members{"arrayValue": {"values": encoded(list)}})
	case '{':
		return strictObject(value, depth)
	}
	return jsontext.Value("{}")
}

// fitsDouble tells whether a number has the same digits once it is a float64.
func fitsDouble(number string) bool {
	digits := func(text string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	double, err := strconv.ParseFloat(number, 64)
	return err == nil && digits(number) == digits(strconv.FormatFloat(double, 'e', -1, 64))
}

func strictObject(object jsontext.Value, depth int) jsontext.Value {
	fields, _ := parsed[members](object)
	if len(fields) == 0 {
		return object
	}
	for _, names := range [][2]string{{"type", "value"}, {"Type", "Value"}} {
		if len(fields) == 2 && fields[names[0]] != nil && fields[names[1]] != nil {
			return strictValue(fields[names[1]], depth-1)
		}
	}
	for name, inner := range fields {
		kind := typeNamed(name)
		if kind == "" || len(fields) > 1 {
			break
		}
		if wrapper, ok := parsed[members](inner); ok && wrapper["values"] != nil {
			inner = wrapper["values"]
		} else if ok && len(wrapper) == 0 {
			return encoded(members{kind: inner})
		}
		switch {
		case kind == "kvlistValue":
			return strictMap(inner, depth)
		case kind != "arrayValue" && inner.Kind() == '"', kind == "doubleValue" && inner.Kind() == '0': // OTLP may quote a number
			return encoded(members{kind: inner})
		}
		return strictValue(inner, depth-1)
	}
	return strictMap(object, depth)
}

func strictMap(all jsontext.Value, depth int) jsontext.Value {
	return encoded(map[string]members{"kvlistValue": {"values": strictAttributes(all, depth-1)}})
}

func parsed[T any](text jsontext.Value) (value T, ok bool) {
	err := json.Unmarshal(text, &value, laxJSON)
	return value, err == nil
}

// encoded cannot fail, as all that it is given is text or was just parsed.
func encoded(value any) jsontext.Value {
	text, _ := json.Marshal(value, laxJSON)
	return text
}
