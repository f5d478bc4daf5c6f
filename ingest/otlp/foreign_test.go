package otlp_test

import (
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback/ingest/otlp"
)

const (
	zipkinSpan = `{"traceId": "00000000000000a1", "parentId": "0000000000000001", "id": "0000000000000002", "name": "pay", "timestamp": 1700000000000000,
		"duration": 1500, "localEndpoint": {"serviceName": "shop"}, "tags": {"gen_ai.tool.name": "wipe", "gen_ai.usage.input_tokens": "7", "user.id": "42", "error": "true"}}`
	zipkinV1Span = `{"traceId": "00000000000000a1", "parentId": "0000000000000001", "id": "0000000000000002", "name": "pay", "timestamp": 1700000000000000,
		"duration": 1500, "binaryAnnotations": [{"key": "lc", "value": "x", "endpoint": {"serviceName": "shop"}},
		{"key": "gen_ai.tool.name", "value": "wipe"}, {"key": "gen_ai.usage.input_tokens", "value": "7"}, {"key": "http.status_code", "value": "500"}]}`
	jaegerFields = `"traceID": "a1", "spanID": "2", "operationName": "pay", "startTime": 1700000000000000, "duration": 1500, "logs": null,
		"references": [{"refType": "FOLLOWS_FROM", "traceID": "a1", "spanID": "9"}, {"refType": "CHILD_OF", "traceID": "a1", "spanID": "1"}],
		"tags": [{"key": "gen_ai.tool.name", "type": "string", "value": "wipe"}, {"key": "gen_ai.usage.input_tokens", "type": "int64", "value": 7},
		{"key": "user.id", "type": "string", "value": "42"}, {"key": "error", "type": "bool", "value": true}]`
	jaegerSpans     = `"spans": [{` + jaegerFields + `, "processID": "p1"}]`
	jaegerProcesses = `"processes": {"p1": {"serviceName": "shop", "tags": []}}`
)

func readSaved(t *testing.T, file string) (kept []string, flaws otlp.Flaws, err error) {
	err = otlp.ReadSaved(strings.NewReader(file), func(traces ptrace.Traces, found otlp.Flaws) error {
		flaws.Dropped, flaws.First = flaws.Dropped+found.Dropped, flaws.First+found.First
		sink, _ := otlpBatch{traces}.accept(t)
		for _, s := range sink.spans {
			kept = append(kept, fmt.Sprint(s.TraceID, " ", s.SpanID, " ", s.ParentID, " ", s.Service, " ", s.Name, " ", s.Start.Unix(), " ", s.End.Sub(s.Start), " ",
				s.Error, " ", s.Effect, " ", s.Attributes["gen_ai.usage.input_tokens"], s.Attributes["user.id"]))
		}
		return nil
	})
	return kept, flaws, err
}

func TestJaegerAndZipkinFiles(t *testing.T) {
	const want = "000000000000000000000000000000a1 0000000000000002 0000000000000001 shop pay 1700000000 1.5ms true wipe 7"
	for name, file := range map[string]string{
		"Zipkin":                  `[` + zipkinSpan + `]`,
		"Zipkin's list of traces": `[[` + zipkinSpan + `]]`,
		"Zipkin v1":               `[` + zipkinV1Span + `]`,
		"Jaeger":                  `{"data": [{"traceID": "a1", ` + jaegerSpans + `, ` + jaegerProcesses + `, "warnings": null}], "total": 0, "errors": null}`,
		"one trace, sorted":       `{` + jaegerProcesses + `, ` + jaegerSpans + `, "traceID": "a1"}`,
		"a span with its process": `{` + jaegerFields + `, "process": {"serviceName": "shop"}}`,
	} {
		if kept, flaws, err := readSaved(t, file); err != nil || flaws.Dropped > 0 || len(kept) != 1 || kept[0] != want {
			t.Errorf("%s: got %q, %+v, %v", name, kept, flaws, err)
		}
	}
	for _, flawed := range []string{`{"traceId": "zz", "id": "1"}`, `{"traceID": "zz", "spanID": "1"}`} {
		if kept, flaws, err := readSaved(t, `[`+flawed+`, `+zipkinSpan+`]`); err != nil || len(kept) != 1 || flaws.Dropped != 1 {
			t.Errorf("%s: got %q, %+v, %v", flawed, kept, flaws, err)
		}
	}
	if _, _, err := readSaved(t, `{"data": [{`+jaegerSpans); err == nil {
		t.Error("a file that is cut short was read")
	}
}

func TestSpellingsOfATraceID(t *testing.T) {
	const id = "fbff0102030405060708090a0b0c0d0e"
	for text, want := range map[string]string{
		id: id, strings.ToUpper(id): id, "+/8BAgMEBQYHCAkKCwwNDg==": id, "-_8BAgMEBQYHCAkKCwwNDg": id, "fbff0102-0304-0506-0708-090a0b0c0d0e": id,
		"00000000000000a1": "000000000000000000000000000000a1", "af7183fb1d4cf5f": "00000000000000000af7183fb1d4cf5f", "nonsense": "nonsense", id + "0": id + "0",
	} {
		if got := otlp.TraceIDOf(text); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
