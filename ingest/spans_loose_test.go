package ingest_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
)

func TestLooseJSONGivesWhatStrictJSONDoes(t *testing.T) {
	const (
		ids       = `"traceId": "5b8efff798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174"`
		effect    = `{"key": "readback.effect", "value": {"arrayValue": {"values": [{"stringValue": "wipe"}]}}}`
		tool      = `{"key": "gen_ai.tool.name", "value": {"stringValue": "http"}}`
		count     = `{"key": "n", "value": {"intValue": "9007199254740993"}}`
		attribute = `"attributes": [` + tool + `, ` + count + `, ` + effect + `]`
		about     = `"resource": {"attributes": [{"key": "readback.run", "value": {"stringValue": "` + spanRun + `"}}]}`
		strict    = about + `, "scopeSpans": [{"spans": [{` + ids + `, ` + attribute + `}]}]`
		// A sound span beside it keeps the batch from being refused whole.
		beside = `{"scopeSpans": [{"spans": [{"traceId": "0123456789abcdef0123456789abcdef", "spanId": "0123456789abcdef"}]}]}`
	)
	send := func(resource string) *spanSink {
		sink := new(spanSink)
		w := postOTLP(sink, spanSender, "application/json", "", fmt.Appendf(nil, `{"resourceSpans": [%s, {%s}]}`, beside, resource))
		if w.Code != http.StatusOK || w.Body.String() != "{}" {
			t.Errorf("%s\ngot %d %s", resource, w.Code, w.Body)
		}
		return sink
	}
	want := send(strict)
	if len(want.sightings) != 2 || want.sightings[0].Run != spanRun {
		t.Fatalf("the strict form shows %v", want.sightings)
	}
	for _, edit := range [][2]string{
		{attribute, `"attributes": {"gen_ai.tool.name": "http", "n": 9007199254740993, "readback.effect": ["wipe"]}`},
		{tool, `{"key": "gen_ai.tool.name", "value": "http"}`},
		{tool, `{"key": "gen_ai.tool.name", "value": {"string": "http"}}`},
		{tool, `{"Key": "gen_ai.tool.name", "Value": {"StringValue": "http"}}`},
		{tool, `{"key": "gen_ai.tool.name", "value": {"type": "STRING", "value": "http"}}`},
		{tool, `{"key": "gen_ai.tool.name", "type": "string", "value": "http"}`},
		{tool, `{"key": "gen_ai.tool.name", "stringValue": "http"}`},
		{tool, `{"name": "gen_ai.tool.name", "value": {"stringValue": "http"}}`},
		{tool, `{"gen_ai.tool.name": "http"}`},
		{tool, `{"Key": "gen_ai.tool.name", "Value": {"Type": "STRING", "Value": "http"}}`},
		{attribute, `"attributes": {"gen_ai": {"tool": {"name": "http", "arguments": {"card": 4242}}}, "n": 9007199254740993, "readback": {"effect": ["wipe"]}}`},
		{effect, `{"readback.effect": "[\"wipe\"]"}`},
		{effect, `{"readback.effect": "['wipe']"}`},
		{effect, `{"readback.effect": [false, {"operation": "wipe", "object": "private"}]}`},
		{effect, `{"readback.effect": {"name": "wipe", "arguments": {"card": 4242}}}`},
		{effect, `{"key": "readback.effect", "value": {"arrayValue": ["wipe"]}}`},
		{effect, `{"key": "readback.effect", "value": {"arrayValue": {"values": ["wipe"]}}}`},
		{effect, `{"key": "readback.effect", "value": {"arrayValue": {"values": [{"string": "wipe"}]}}}`},
		{about, `"resource": {"attributes": {"readback.run": "` + spanRun + `"}}`},
		{ids, `"traceId": "W47/95gDgQPSabYzgT/GDA==", "spanId": "7uGbfsPBsXQ="`},
		{ids, `"traceId": "5b8efff7-9803-8103-d269-b633813fc60c", "spanId": "0xEEE19B7EC3C1B174"`},
		{"scopeSpans", "instrumentationLibrarySpans"},
		{strict, about + `, "spans": [{` + ids + `, ` + attribute + `}]`},
	} {
		got := send(strings.Replace(strict, edit[0], edit[1], 1))
		if diff := cmp.Diff(want.spans, got.spans) + cmp.Diff(want.sightings, got.sightings); diff != "" {
			t.Errorf("%s (-strict +loose):\n%s", edit[1], diff)
		}
	}
}

func TestAnEffectWithCommasCountsBothWays(t *testing.T) {
	batch := newOTLPBatch()
	batch.add("step", spanAttrs{"readback.effect": "email, charge"})
	sink, _ := batch.accept(t)
	if diff := cmp.Diff([]string{"email, charge", "charge", "email"}, sink.spans[0].Effects()); diff != "" {
		t.Error(diff)
	}
}

func TestAClaimGivenAsOneMapIsRefusedAndNotStored(t *testing.T) {
	batch, sink := newOTLPBatch(), new(spanSink)
	batch.add("step", spanAttrs{"readback.claim": spanAttrs{"status": "done", "output": "SECRET"}})
	spans := ingest.NewSpans(sink, sink, nil)
	spans.Claim = func(context.Context, readback.Token, readback.ClaimRequest, time.Duration) (readback.Run, error) {
		t.Error("it was claimed")
		return readback.Run{}, nil
	}
	reply, err := spans.Accept(t.Context(), spanSender, batch.bytes(), ingest.Protobuf)
	if err != nil || !strings.Contains(string(reply), `"readback.claim" is unknown`) || len(sink.spans[0].Attributes) > 0 {
		t.Errorf("kept %v, and answered %q, %v", sink.spans, reply, err)
	}
}

func TestALooseNumberIsNeverRounded(t *testing.T) {
	for number, want := range map[string]any{
		"9223372036854775807": int64(9223372036854775807), "0.30000000000000004": 0.30000000000000004, "-1.50E+3": -1500.0, "0.0": 0.0,
		"12345678901234567891": "12345678901234567891", "0.1000000000000000000001": "0.1000000000000000000001", "1e999": "1e999", "1e-999": "1e-999",
	} {
		var got any
		err := ingest.ReadSaved(strings.NewReader(`{"resourceSpans": [{"spans": [{"attributes": {"n": `+number+`}}]}]}`), func(traces ptrace.Traces, _ ingest.Flaws) error {
			got = traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes().AsRaw()["n"]
			return nil
		})
		if err != nil || got != want {
			t.Errorf("%s became %#v: %v", number, got, err)
		}
	}
}

func anyAttribute(t *rapid.T, depth int) any {
	kind := rapid.IntRange(0, min(depth+4, 6)).Draw(t, "kind")
	switch kind {
	case 0:
		return nil
	case 1:
		return rapid.SampledFrom([]any{"", "5", "é\"", true, false}).Draw(t, "plain")
	case 2:
		return rapid.Int64().Draw(t, "int")
	case 3:
		return rapid.SampledFrom([]float64{0, 2, -1.5, 1e300}).Draw(t, "double")
	case 4:
		return rapid.SliceOfN(rapid.Byte(), 1, 4).Draw(t, "bytes")
	}
	list, object := []any{}, spanAttrs{}
	for range rapid.IntRange(0, 2).Draw(t, "length") {
		list = append(list, anyAttribute(t, depth-1))
		object[rapid.SampledFrom([]string{"key", "value", "values", "type", "string"}).Draw(t, "name")] = list[len(list)-1]
	}
	return []any{list, object}[kind-5]
}

// One blank attribute has all of a request rewritten, which must change nothing that was OTLP already.
func TestStrictJSONSurvivesRewriting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := newOTLPBatch()
		want := batch.add("step", spanAttrs{"blank": nil, "drawn": anyAttribute(t, 4)}).Attributes().AsRaw()
		text, err := new(ptrace.JSONMarshaler).MarshalTraces(batch.Traces)
		if err != nil {
			t.Fatal(err)
		}
		var got spanAttrs
		err = ingest.ReadSaved(strings.NewReader(string(text)), func(traces ptrace.Traces, _ ingest.Flaws) error {
			got = traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes().AsRaw()
			return nil
		})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%s: %v (-sent +read):\n%s", text, err, diff)
		}
	})
}
