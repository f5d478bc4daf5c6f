package otlp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// laxJSON lets through what pdata does.
var laxJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// How deep in a request's objects and lists the members of a resource and of a span lie.
const (
	resourceDepth = 4
	spanDepth     = 2*spanLevel + 1
)

// decodeJSON decodes an admitted request.
//
// OTLP has a receiver pass over members that it does not know, but one such as tags may hold an effect.
// So unknown then names the first, and every span of the request is marked as not wholly read.
func decodeJSON(request []byte) (traces ptrace.Traces, unknown string, err error) {
	if traces, err = unmarshalJSON(request, true); err == nil {
		return traces, "", nil
	}
	if request, err = respell(request); err != nil {
		return traces, "", err
	}
	if traces, err = unmarshalJSON(request, true); err == nil {
		return traces, "", nil
	}
	unknown = err.Error()
	if err = firstFlaw(request); err != nil {
		return traces, "", err
	}
	if traces, err = unmarshalJSON(request, false); err != nil {
		return traces, "", err
	}
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				span.Attributes().PutStr(prov.AttrGap, string(readback.AccountUnread))
			}
		}
	}
	return traces, unknown, nil
}

// unmarshalJSON leaves out of an error the stretch of the request that pdata quotes, which may be part of a prompt.
func unmarshalJSON(request []byte, onlyKnown bool) (ptrace.Traces, error) {
	traces, err := (&ptrace.JSONUnmarshaler{DisallowUnknownFields: onlyKnown}).UnmarshalTraces(request)
	if err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "UnmarshalJSON: "), ", error found in ")
		return traces, errors.New(clip(cause, maxSpanName))
	}
	return traces, nil
}

// firstFlaw names the first member of a span that cannot be decoded by itself, as pdata's errors name no place.
// Nothing within attributes may be passed over: a claim that lost a value would be another claim.
func firstFlaw(request []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(request), laxJSON)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !atName(decoder) || decoder.StackDepth() != spanDepth {
			continue
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		alone := slices.Concat([]byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{`), encoded(name), []byte(":"), value, []byte(`}]}]}]}`))
		if _, err := unmarshalJSON(alone, name == "attributes"); err != nil {
			// What lies as deep elsewhere, such as in a resource's attribute, is no span.
			if place := decoder.StackPointer(); place.Parent().Parent().LastToken() == "spans" {
				return fmt.Errorf("%.100s cannot be decoded (%s): %w", place, ruleOf(name), err)
			}
		}
	}
}

func ruleOf(member string) string {
	switch member = strings.ToLower(member); {
	case strings.HasSuffix(member, "id"):
		return "a trace id has 32 hex digits and a span id 16"
	case strings.HasSuffix(member, "nano"):
		return "a time is a whole count of nanoseconds since 1970"
	case member == "status":
		return `it is an object, such as {"code": 2} for an error`
	case member == "attributes":
		return `they are a list, such as [{"key": "tool.name", "value": {"stringValue": "pay"}}]`
	}
	return "its type is not the one in OTLP's trace.proto"
}

// oldNames are those of OTLP before 0.15, which Grafana Tempo still writes.
var oldNames = map[string]string{
	"instrumentationLibrarySpans": "scopeSpans", "instrumentation_library_spans": "scopeSpans",
	"instrumentationLibrary": "scope", "instrumentation_library": "scope",
}

var idNames = []string{"traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id"}

// respell rewrites the few things that real exporters write and pdata does not take. None of them loses anything:
//   - [oldNames];
//   - ids in base64, as protobuf's own JSON has them;
//   - null, which there means unset, and is what JavaScript makes of NaN;
//   - the copy of schemaUrl that the JavaScript SDK puts inside a resource.
func respell(request []byte) ([]byte, error) {
	respelt := bytes.NewBuffer(make([]byte, 0, len(request)))
	in, out := jsontext.NewDecoder(bytes.NewBuffer(request), laxJSON), jsontext.NewEncoder(respelt, laxJSON, jsontext.PreserveRawStrings(true))
	var member string
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return respelt.Bytes(), nil
		} else if err != nil {
			return nil, err
		}
		isID := slices.Contains(idNames, member)
		if member = ""; atName(in) {
			member = token.String()
			token = jsontext.String(cmp.Or(oldNames[member], member))
			if next := in.PeekKind(); next == 'n' || next == '"' && member == "schemaUrl" && in.StackDepth() == resourceDepth {
				if err := in.SkipValue(); err != nil {
					return nil, err
				}
				continue
			}
		} else if isID && token.Kind() == '"' {
			// At the lengths of ids, base64 always ends in =.
			if id, err := base64.StdEncoding.DecodeString(token.String()); err == nil && strings.HasSuffix(token.String(), "=") {
				token = jsontext.String(hex.EncodeToString(id))
			}
		}
		if err := out.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// atName reports whether the token that was read last is the name of a member.
func atName(d *jsontext.Decoder) bool {
	kind, entries := d.StackIndex(d.StackDepth())
	return kind == '{' && entries%2 == 1
}

// encoded cannot fail, as all that it is given is text or was just parsed.
func encoded(value any) jsontext.Value {
	text, _ := json.Marshal(value, laxJSON)
	return text
}
