package ingest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

func TestAFlawDoesNotHideAnEffect(t *testing.T) {
	const (
		trace = `"traceId": "0123456789abcdef0123456789abcdef"`
		ids   = trace + `, "spanId": "0123456789abcdef"`
		tool  = `{"key": "gen_ai.tool.name", "value": {"stringValue": "wipe"}}`
		run   = `{"key": "readback.run", "value": {"stringValue": "` + spanRun + `"}}`
		claim = `{"key": "readback.claim.status", "value": {"stringValue": "done"}}`
	)
	inJSON := func(fields, attributes string) []byte {
		return fmt.Appendf(nil, `{"resourceSpans": [{"scopeSpans": [{"spans": [{%s, "attributes": [%s]}]}]}]}`, fields, attributes)
	}
	shortID, err := proto.Marshal(requestWith("execute_tool wipe", "short"))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		body []byte
		seen bool
	}{
		"a short span id in protobuf":      {shortID, true},
		"a short span id":                  {inJSON(trace+`, "spanId": "01"`, tool), true},
		"a parent that is a word":          {inJSON(ids+`, "parentSpanId": "root"`, tool), true},
		"a time as a date":                 {inJSON(ids+`, "startTimeUnixNano": "2027-01-02T10:00:00Z"`, tool), true},
		"a status as text":                 {inJSON(ids+`, "status": "OK"`, tool), true},
		"another attribute that is wrong":  {inJSON(ids, `{"key": "n", "value": {"intValue": "five"}}, `+tool), true},
		"a tool that only the name gives":  {inJSON(ids+`, "name": "execute_tool wipe"`, `{"key": "gen_ai.tool.name", "value": {"intValue": "wipe"}}`), true},
		"a bad trace id beside a run":      {inJSON(`"traceId": "t-1"`, tool+", "+run), true},
		"a claim beside a flaw":            {inJSON(ids, tool+", "+claim+`, {"key": "readback.claim.params.n", "value": {"intValue": "five"}}`), true},
		"a bad trace id, and so no run":    {inJSON(`"traceId": "t-1"`, tool), false},
		"more fields than are looked into": {inJSON(trace+`, "spanId": "01"`, tool+strings.Repeat(", 1", 200_000)), false},
		"a flawed span that has no effect": {inJSON(trace+`, "spanId": "01"`, run), false},
	} {
		t.Run(name, func(t *testing.T) {
			sink, contentType := new(spanSink), "application/x-protobuf"
			if c.body[0] == '{' {
				contentType = "application/json"
			}
			w := postOTLP(sink, spanSender, contentType, "", c.body)
			switch {
			case !c.seen:
				if w.Code != http.StatusBadRequest || len(sink.calls) > 0 {
					t.Errorf("got %d after %v, want 400: %s", w.Code, sink.calls, w.Body)
				}
			case len(sink.sightings) == 0 || sink.sightings[0].Effect != "wipe" || len(sink.spans) != 1:
				t.Errorf("saw %v and kept %v: %s", sink.sightings, sink.spans, w.Body)
			case !strings.Contains(w.Body.String(), "1 spans with an effect were read without") || sink.spans[0].Attributes["readback.claim.status"] != "":
				t.Errorf("kept %v, and answered %s", sink.spans, w.Body)
			}
		})
	}
}
