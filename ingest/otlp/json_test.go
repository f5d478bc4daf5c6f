package otlp_test

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest/otlp"
)

// The parts of a request whose one span shows the effect wipe and makes a claim.
const (
	jsonIDs        = `"traceId": "5b8efff798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174"`
	jsonTool       = `{"key": "gen_ai.tool.name", "value": {"stringValue": "wipe"}}`
	jsonAttributes = `"attributes": [` + jsonTool + `, {"key": "count", "value": {"intValue": 9007199254740993}}, {"key": "unset", "value": {}},
		{"key": "readback.claim.status", "value": {"stringValue": "done"}}]`
	jsonScopes  = `"scopeSpans": [{"scope": {"name": "lib"}, "spans": [{` + jsonIDs + `, ` + jsonAttributes + `}]}]`
	jsonRequest = `{"resourceSpans": [{"resource": {"attributes": [{"key": "readback.run", "value": {"stringValue": "` + spanRun + `"}}]}, ` + jsonScopes + `}]}`
)

// An exchange is all that came of one request.
type exchange struct {
	spanSink
	// said is the reply or the refusal.
	said           string
	status         int
	claims, losses int
}

func exchanged(t *testing.T, body []byte, encoding otlp.Encoding) *exchange {
	t.Helper()
	x := &exchange{status: http.StatusOK}
	receiver := otlp.NewReceiver(x, x, nil)
	receiver.Lost = func(context.Context, readback.Token) error { x.losses++; return nil }
	receiver.Claim = func(context.Context, readback.Token, readback.ClaimRequest) (readback.Run, error) {
		x.claims++
		return readback.Run{}, nil
	}
	reply, err := receiver.Accept(t.Context(), spanSender, body, encoding)
	if x.said = strings.ReplaceAll(string(reply), `\"`, `"`); err != nil {
		problem, _ := errors.AsType[*readback.Problem](err)
		x.status, x.said = problem.Status, problem.Detail
	}
	return x
}

func edited(t *testing.T, old, instead string) *exchange {
	t.Helper()
	if !strings.Contains(jsonRequest, old) {
		t.Fatalf("the request has no %s", old)
	}
	return exchanged(t, []byte(strings.Replace(jsonRequest, old, instead, 1)), otlp.JSON)
}

func TestWhatRealExportersWriteIsReadWhole(t *testing.T) {
	want := edited(t, "", "")
	if deeds(&want.spanSink) != "wipe" || want.spans[0].Run != spanRun || want.spans[0].Attributes["count"] != "9007199254740993" {
		t.Fatalf("plain OTLP gives %+v", want)
	}
	for _, edit := range [][2]string{
		{jsonIDs, `"traceId": "W47\/95gDgQPSabYzgT/GDA==", "span_id": "7uGbfsPBsXQ=", "links": [{"spanId": "7uGbfsPBsXQ="}]`},
		{jsonIDs, jsonIDs + `, "kind": "SPAN_KIND_CLIENT", "parentSpanId": null, "flags": null`},
		{`"scopeSpans": [{"scope"`, `"instrumentationLibrarySpans": [{"instrumentationLibrary"`},
		{`"resource": {`, `"resource": {"schemaUrl": "https://schemas.example/1", `},
		{`"value": {}`, `"value": {"doubleValue": null}`},
	} {
		got := edited(t, edit[0], edit[1])
		if diff := cmp.Diff(want.spans, got.spans); diff != "" || got.said != "{}" || got.claims != 1 || got.losses > 0 {
			t.Errorf("%s: %+v (-plain +edited):\n%s", edit[1], got, diff)
		}
	}
}

func TestOtherJSONIsRefusedByNameAndCountsAsLost(t *testing.T) {
	const span = "/resourceSpans/0/scopeSpans/0/spans/0/"
	for _, c := range [][3]string{
		{jsonAttributes, `"attributes": {"gen_ai.tool.name": "wipe"}`, span + "attributes cannot be decoded (they are a list"},
		{jsonTool, `{"key": "gen_ai.tool.name", "value": "wipe"}`, span + "attributes"},
		{jsonTool, `{"key": "gen_ai.tool.name", "value": {"string": "wipe"}}`, `unknown field "string"`},
		{jsonTool, `{"Key": "gen_ai.tool.name", "Value": {"StringValue": "wipe"}}`, `unknown field "Key"`},
		{jsonTool, `{"key": "gen_ai.tool.name", "stringValue": "wipe"}`, `unknown field "stringValue"`},
		{jsonTool, `{"gen_ai.tool.name": "wipe"}`, `unknown field "gen_ai.tool.name"`},
		{jsonTool, `{"key": "readback.effect", "value": {"arrayValue": {"items": [{"stringValue": "wipe"}]}}}`, `unknown field "items"`},
		{jsonTool, jsonTool + `, {"key": "readback.claim.params.n", "value": {"intValue": "five"}}`, `"five"`},
		{jsonIDs, `"traceId": "5b8efff7-9803-8103-d269-b633813fc60c"`, span + "traceId cannot be decoded (a trace id has 32 hex digits"},
		{jsonIDs, `"spanId": "0xEEE19B7EC3C1B174"`, span + "spanId"},
		{jsonIDs, jsonIDs + `, "parentSpanId": "root"`, span + "parentSpanId"},
		{jsonIDs, jsonIDs + `, "startTimeUnixNano": "2027-01-02T10:00:00Z"`, span + "startTimeUnixNano cannot be decoded (a time is"},
		{jsonIDs, jsonIDs + `, "status": "OK"`, span + "status"},
		{`"resource": {"attributes": [`, `"resource": {"attributes": [1, `, "not an OTLP trace export"},
		{`{"resourceSpans"`, `{"resourceSpans": [], "": 0, "resourceSpans"`, "an empty name"},
	} {
		got := edited(t, c[0], c[1])
		if got.status != http.StatusBadRequest || !strings.Contains(got.said, c[2]) || got.losses != 1 || got.claims+len(got.calls) > 0 {
			t.Errorf("%s: got %+v, want 400 with %s", c[1], got, c[2])
		}
	}
}

func TestAnUnknownMemberIsNamedAndHidesNothing(t *testing.T) {
	for name, edit := range map[string][2]string{
		"tags":  {jsonIDs, jsonIDs + `, "tags": {"gen_ai.tool.name": "delete"}`},
		"tool":  {jsonIDs, jsonIDs + `, "tool": "delete"`},
		"label": {jsonIDs, jsonIDs + `, "events": [{"label": {"readback.effect": "delete"}}]`},
		"spans": {jsonScopes, jsonScopes + `}, {"spans": [{"name": "execute_tool delete"}]`},
		"more":  {`{"resourceSpans"`, `{"more": [{"name": "execute_tool delete"}], "resourceSpans"`},
	} {
		got := edited(t, edit[0], edit[1])
		if deeds(&got.spanSink) != "wipe !unread" || !strings.Contains(got.said, `unknown field "`+name+`"`) || got.losses != 1 || got.claims != 1 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

// Whichever name is misspelt, the sender is told and its account has a gap.
func TestNoMisspeltNameIsPassedOver(t *testing.T) {
	for _, at := range regexp.MustCompile(`":`).FindAllStringIndex(jsonRequest, -1) {
		body := jsonRequest[:at[0]] + "z" + jsonRequest[at[0]:]
		if got := exchanged(t, []byte(body), otlp.JSON); got.losses != 1 || !strings.Contains(got.said, `z"`) {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestAnIDOfTheWrongLengthInProtobufHidesNoEffect(t *testing.T) {
	request := requestWith("execute_tool wipe", "short", "12345678")
	orphan := request.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[1]
	orphan.Name, orphan.ParentSpanId = "step", []byte("root")
	body, err := proto.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	if got := exchanged(t, body, otlp.Protobuf); deeds(&got.spanSink) != "wipe" || !strings.Contains(got.said, "1 of 2 spans were rejected") || got.losses != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestASavedFileSaysWhatItCouldNotRead(t *testing.T) {
	flawed := strings.Replace(jsonRequest, "eee19b7ec3c1b174", "01", 1)
	if kept, flaws, err := readSaved(t, flawed+"\n"+jsonRequest); err != nil || len(kept) != 1 || flaws.Dropped != 1 || !strings.Contains(flaws.First, "spanId") {
		t.Errorf("a short id: kept %q, %+v, %v", kept, flaws, err)
	}
	if _, _, err := readSaved(t, jsonRequest+`{"resourceSpans": [{"spans": [{}]}]}`); err == nil || !strings.Contains(err.Error(), `unknown field "spans"`) {
		t.Errorf("spans outside a scope: %v", err)
	}
	var shown string
	err := otlp.ReadSaved(strings.NewReader(strings.Replace(jsonRequest, jsonIDs, jsonIDs+`, "tags": {"a": "b"}`, 1)), func(traces ptrace.Traces, _ otlp.Flaws) error {
		sink, _ := otlpBatch{traces}.accept(t)
		shown = deeds(sink)
		return nil
	})
	if err != nil || shown != "wipe !unread" {
		t.Errorf("tags: shown %q, %v", shown, err)
	}
}

func anyAttribute(t *rapid.T, depth int) any {
	kind := rapid.IntRange(0, min(depth+4, 6)).Draw(t, "kind")
	switch kind {
	case 0:
		return nil
	case 1:
		return rapid.SampledFrom([]any{"", "5", "7uGbfsPBsXQ=", "é\"", true, false}).Draw(t, "plain")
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
		object[rapid.SampledFrom([]string{"key", "value", "values", "type", "traceId", "schemaUrl"}).Draw(t, "name")] = list[len(list)-1]
	}
	return []any{list, object}[kind-5]
}

// One old name has all of a request respelt, which must change nothing that was OTLP already.
func TestRespellingChangesNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := newOTLPBatch()
		want := batch.add("step", spanAttrs{"blank": nil, "drawn": anyAttribute(t, 4)}).Attributes().AsRaw()
		text, err := new(ptrace.JSONMarshaler).MarshalTraces(batch.Traces)
		if err != nil {
			t.Fatal(err)
		}
		var got spanAttrs
		err = otlp.ReadSaved(strings.NewReader(strings.Replace(string(text), "scopeSpans", "instrumentationLibrarySpans", 1)), func(traces ptrace.Traces, _ otlp.Flaws) error {
			got = traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes().AsRaw()
			return nil
		})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%s: %v (-sent +read):\n%s", text, err, diff)
		}
	})
}
