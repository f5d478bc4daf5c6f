package otlp

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jaegermodel "github.com/jaegertracing/jaeger-idl/model/v1"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/translator/jaeger"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/translator/zipkin/zipkinv1"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/translator/zipkin/zipkinv2"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// foreignMembers are those that Zipkin's and Jaeger's spans, and Jaeger's traces, are read by.
var foreignMembers = []string{
	"traceId", "id", "parentId", "name", "kind", "timestamp", "duration", "localEndpoint", "remoteEndpoint", "annotations", "binaryAnnotations", "tags",
	"traceID", "spanID", "parentSpanID", "operationName", "references", "startTime", "logs", "processID", "process", "processes",
}

type members = map[string]jsontext.Value

// foreignSpans translates the spans of Zipkin's and Jaeger's JSON, wherever in a file they are.
type foreignSpans struct {
	yield func(ptrace.Traces, Flaws) error
	// waiting has Jaeger's spans until the end of their trace, which describes their processes.
	waiting []jsontext.Value
}

// take is given the foreign members of each object, as it ends.
func (f *foreignSpans) take(object members) error {
	switch {
	case object["traceId"] != nil && object["id"] != nil:
		// Tags stay text: parsed, a user's id would be kept as a number.
		translator := zipkinv2.NewJSONTracesUnmarshaler(false)
		if object["binaryAnnotations"] != nil {
			translator = zipkinv1.NewJSONTracesUnmarshaler(false)
		}
		return f.give(translator.UnmarshalTraces(encoded([]members{object})))
	case object["traceID"] != nil && object["spanID"] != nil:
		if f.waiting = append(f.waiting, encoded(object)); object["process"] != nil {
			return f.flush(nil)
		}
	case object["processes"] != nil:
		return f.flush(object["processes"])
	}
	return nil
}

func (f *foreignSpans) flush(processes jsontext.Value) error {
	if len(f.waiting) == 0 {
		return nil
	}
	var known map[string]jaegerProcess
	if processes != nil {
		if err := json.Unmarshal(processes, &known, laxJSON); err != nil {
			return fmt.Errorf("a trace's processes are not as Jaeger writes them: %w", err)
		}
	}
	waiting := f.waiting
	f.waiting = nil
	for _, span := range waiting {
		if err := f.give(fromJaeger(span, known)); err != nil {
			return err
		}
	}
	return nil
}

// give passes on one span, or why it could not be translated.
func (f *foreignSpans) give(traces ptrace.Traces, flaw error) error {
	if flaw != nil {
		return f.yield(ptrace.NewTraces(), Flaws{Dropped: 1, First: clip(flaw.Error(), maxSpanName)})
	}
	return f.yield(traces, Flaws{})
}

// These types are the JSON of Jaeger's UI and query service, for which the Collector has no reader. Times are in microseconds.
type (
	jaegerSpan struct {
		TraceID       string `json:"traceID"`
		SpanID        string `json:"spanID"`
		ParentSpanID  string `json:"parentSpanID"`
		OperationName string `json:"operationName"`
		References    []struct {
			RefType string `json:"refType"`
			TraceID string `json:"traceID"`
			SpanID  string `json:"spanID"`
		} `json:"references"`
		StartTime int64       `json:"startTime"`
		Duration  int64       `json:"duration"`
		Tags      []jaegerTag `json:"tags"`
		Logs      []struct {
			Fields []jaegerTag `json:"fields"`
		} `json:"logs"`
		ProcessID string         `json:"processID"`
		Process   *jaegerProcess `json:"process"`
	}
	jaegerProcess struct {
		ServiceName string      `json:"serviceName"`
		Tags        []jaegerTag `json:"tags"`
	}
	jaegerTag struct {
		Key   string         `json:"key"`
		Type  string         `json:"type"`
		Value jsontext.Value `json:"value"`
	}
)

func fromJaeger(text jsontext.Value, processes map[string]jaegerProcess) (none ptrace.Traces, _ error) {
	var in jaegerSpan
	if err := json.Unmarshal(text, &in, laxJSON); err != nil {
		return none, err
	}
	trace, badTrace := jaegermodel.TraceIDFromString(in.TraceID)
	id, badID := jaegermodel.SpanIDFromString(in.SpanID)
	parent, badParent := jaegermodel.SpanIDFromString(cmp.Or(in.parent(), "0"))
	if cmp.Or(badTrace, badID, badParent) != nil {
		return none, errors.New("a span's traceID, spanID or parent is not an id in hex")
	}
	span := &jaegermodel.Span{
		TraceID: trace, SpanID: id, OperationName: in.OperationName, Tags: jaegerTags(in.Tags),
		StartTime: time.UnixMicro(in.StartTime), Duration: time.Duration(in.Duration) * time.Microsecond,
	}
	if parent != 0 {
		span.References = []jaegermodel.SpanRef{jaegermodel.NewChildOfRef(trace, parent)}
	}
	for _, log := range in.Logs {
		span.Logs = append(span.Logs, jaegermodel.Log{Timestamp: span.StartTime, Fields: jaegerTags(log.Fields)})
	}
	process := *cmp.Or(in.Process, new(processes[in.ProcessID]))
	return jaeger.ProtoToTraces([]*jaegermodel.Batch{{
		Process: &jaegermodel.Process{ServiceName: process.ServiceName, Tags: jaegerTags(process.Tags)}, Spans: []*jaegermodel.Span{span},
	}})
}

// parent prefers the span that this one is a child of to one that it only follows from.
func (s *jaegerSpan) parent() (id string) {
	for _, reference := range slices.Backward(s.References) {
		if reference.TraceID == s.TraceID && (id == "" || reference.RefType == "CHILD_OF") {
			id = reference.SpanID
		}
	}
	return cmp.Or(id, s.ParentSpanID)
}

// jaegerTags keeps as text whatever is not of the type that it states. Jaeger's stores quote every value.
func jaegerTags(tags []jaegerTag) (all []jaegermodel.KeyValue) {
	for _, tag := range tags {
		var text string
		if json.Unmarshal(tag.Value, &text, laxJSON) != nil {
			text = string(tag.Value)
		}
		value := jaegermodel.String(tag.Key, text)
		switch tag.Type {
		case "int64":
			if n, err := strconv.ParseInt(text, 10, 64); err == nil {
				value = jaegermodel.Int64(tag.Key, n)
			}
		case "float64":
			if n, err := strconv.ParseFloat(text, 64); err == nil {
				value = jaegermodel.Float64(tag.Key, n)
			}
		case "bool":
			if b, err := strconv.ParseBool(text); err == nil {
				value = jaegermodel.Bool(tag.Key, b)
			}
		case "binary":
			if data, err := base64.StdEncoding.DecodeString(text); err == nil {
				value = jaegermodel.Binary(tag.Key, data)
			}
		}
		all = append(all, value)
	}
	return all
}
