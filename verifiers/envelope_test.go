package verifiers_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers"
)

func TestWhatAReplySaysOfItself(t *testing.T) {
	const failed = readback.ReasonBadStatus
	for _, c := range []struct {
		body, keys, header string
		want               readback.Reason
	}{
		{`{"content":[1],"last":false,"totalPages":2,"totalElements":2,"number":0}`, "items: body.content", "", incomplete},
		{`{"content":[1],"last":false,"totalPages":2,"totalElements":2,"number":0}`, "", "", incomplete},
		{`{"content":[1],"last":true,"totalPages":1,"totalElements":1,"number":0}`, "items: body.content", "", ""},
		{`{"_embedded":{"a":[1]},"page":{"totalElements":2,"totalPages":2,"number":0}}`, "items: body._embedded.a", "", incomplete},
		{`{"hits":[1],"page":0,"nbPages":2,"nbHits":2}`, "", "", incomplete},
		{`{"total_count":2,"data":[]}`, "items: body.data", "", incomplete},
		{`{"count":2,"refunds":[1]}`, "", "", incomplete},
		{`{"data":[1],"page":2,"total_pages":2}`, "items: body.data", "", incomplete},
		{`{"total":2,"data":[1,2]}`, `items: "body.data.filter(x, x > 1)"`, "", ""},
		{`{"total":42,"data":[1]}`, "items: body.data, total: size(body.data)", "", incomplete},
		{`{"id":1,"total":42,"items":[1]}`, "items: body.items", "", ""},
		{`{"order":"o","total":42,"items":[1]}`, "", "", ""},
		{`[1]`, "", "X-Total-Count: 2", incomplete},
		{`[1]`, "", "X-WP-TotalPages: 2", incomplete},
		{`[1]`, "", "Total: 1", ""},
		{`{"hits":{"total":{"value":2},"hits":[1]}}`, "items: body.hits.hits", "", incomplete},
		{`{"_shards":{"total":5,"failed":0},"hits":{"total":{"value":1},"hits":[1]}}`, "items: body.hits.hits", "", ""},
		{`{"_shards":{"failed":1},"hits":{"hits":[1]}}`, "", "", incomplete},
		{`{"timed_out":true,"hits":{"hits":[1]}}`, "", "", incomplete},
		{`{"data":[],"success":false,"message":"db down"}`, "items: body.data", "", failed},
		{`{"data":[],"status":"error"}`, "", "", failed},
		{`{"ok":false,"error":"invalid_auth","warning":"x"}`, "", "", auth},
		{`{"success":false,"message":"down"}`, "", "", failed},
		{`{"success":false,"message":"down"}`, `items: "[body.success]"`, "", ""},
		{`{"id":1,"status":"error","message":"declined"}`, "", "", ""},
		{`{"job":"a","success":false}`, "", "", ""},
		{`{"status":"failed"}`, "", "", ""},
	} {
		handler := ok(c.body)
		if c.header != "" {
			handler = ok(c.body, c.header)
		}
		if got := readSingle(t, serve(t, handler), c.keys); got.Reason != c.want {
			t.Errorf("%s %s %s: got %q, want %q: %s", c.body, c.keys, c.header, got.Reason, c.want, got.Detail)
		}
	}
}

func TestAReshapedEchoStaysHidden(t *testing.T) {
	url := serve(t, http.HandlerFunc(echoKey))
	for _, keys := range []string{
		`items: "[body.key.upperAscii()]"}`, `items: "[body.key.substring(5)]"}`, `}, require: ["body.key.upperAscii() == 'a'"]`,
	} {
		c := parse(t, "sources: {s: {http: {url: %q, %s, %s}}\nchecks: [{name: any, expect: size(s) >= 0}]", url, withKey, keys)
		got := newVerifier(t, verifiers.Config{}).Read(t.Context(), c, noFacts)[0]
		if got.Resolved || strings.Contains(strings.ToLower(got.Detail), "hunter") {
			t.Errorf("%s: got %s%s", keys, got.Value, got.Detail)
		}
	}
}
