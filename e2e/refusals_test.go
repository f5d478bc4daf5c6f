package e2e

import (
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
)

func wantProblem(t *testing.T, got answer, status int, cause string) {
	t.Helper()
	var p readback.Problem
	if err := wire.Unmarshal([]byte(got.body), &p); err != nil || got.status != status || p.Status != status || p.Title == "" || !strings.Contains(p.Detail, cause) {
		t.Errorf("got %d %.300s, want %d naming %q", got.status, got.body, status, cause)
	}
	if kind := got.header.Get("Content-Type"); got.header != nil && kind != "application/problem+json" {
		t.Errorf("the problem naming %q has the type %q", cause, kind)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	o := newOffice(t)
	c := o.caller(t, "root", readback.RoleAdmin)
	good := openingJSON("k", `,"status":"done"`)
	edited := func(old, text string) string { return strings.Replace(good, old, text, 1) }
	tooLarge := strings.Repeat(" ", ingest.MaxRequest)

	rejected := c.subscribe(t, "readback.rejected.root")
	for _, bad := range []struct {
		body   string
		status int
		cause  string
	}{
		{"\n", 400, "JSON object"},
		{"[]", 400, "JSON object"},
		{good[:20], 400, "not valid JSON"},
		{good + good, 400, "not valid JSON"},
		{edited(`"k"`, "\"\xff\""), 400, "UTF-8"},
		{edited("status", "staus"), 400, `unknown field "staus"`},
		{edited(`"key"`, `"status":"failed","key"`), 400, "twice"},
		{edited(`"k"`, "7"), 400, `"key" must be text`},
		{edited("done", "finished"), 422, "done, failed or unknown"},
		{edited(`"k"`, `" "`), 422, "key is missing"},
		{edited(`"refund"`, `"refnud"`), 404, "refnud"},
		{edited(`"cents":1`, `"cents":"1"`), 422, "cents"},
		{edited(`"cents":1,`, ""), 422, "cents"},
		{edited(`"key"`, `"output":{"a":`+strings.Repeat("[", 300)+strings.Repeat("]", 300)+`},"key"`), 422, "200"},
		{`{"status":"done"}`, 422, "needs run"},
		{`{"run":"7","status":"done"}`, 422, "UUID"},
		{`{"run":"00000000-0000-4000-8000-000000000000","status":"done"}`, 404, "no run"},
		{good + tooLarge, 413, "1 MiB"},
	} {
		wantProblem(t, c.call(t, "POST /v1/claims", bad.body), bad.status, bad.cause)
		wantProblem(t, c.call(t, "readback.claims", bad.body), bad.status, bad.cause)
		must.OK(t, c.nats.Publish("readback.claims.root", []byte(bad.body)))
		wantProblem(t, answer{status: bad.status, body: string(rejected().Data)}, bad.status, bad.cause)
	}
	if got := c.call(t, "readback.spans", "not protobuf"); got.status != 400 {
		t.Errorf("bad spans got %+v", got)
	}
	// None of that holds up a good claim, here as a Windows editor saves it and at the limit.
	if got := c.call(t, "readback.claims", "\ufeff"+good+"\r\n"); got.status != 202 {
		t.Errorf("a good claim got %+v", got)
	}
	if got := c.call(t, "POST /v1/claims?wait=1m", (good + tooLarge)[:ingest.MaxRequest]); got.status != 200 {
		t.Errorf("a claim of exactly the limit got %+v", got)
	}

	for _, bad := range []struct {
		target, body string
		status       int
		cause        string
	}{
		{"POST /v1/claims", edited("done", "failed"), 409, "claim"},
		{"POST /v1/claims?wait=10", good, 422, "10s"},
		{"POST /v1/contracts", "", 400, "body is required"},
		{"POST /v1/contracts", o.contract + "setle: 1s\n", 422, "setle"},
		{"POST /v1/contracts", strings.Replace(o.contract, "size(refunds) == 1", "size(refunds) ==", 1), 422, "refunded exactly once"},
		{"POST /v1/contracts", o.contract + tooLarge, 413, "1 MiB"},
		{"POST /v1/tokens", `{"name":"a.>","role":"agent"}`, 422, "letters"},
		{"POST /v1/tokens", `{"name":"a","role":"boss"}`, 422, "boss"},
		{"POST /v1/tokens", `{"name":"root","role":"agent"}`, 409, "taken"},
		{"GET /v1/runs?verdcit=REFUTED", "", 422, "verdcit"},
		{"GET /v1/runs?limit=many", "", 422, "limit"},
		{"GET /v1/nothing", "", 404, "no endpoint"},
		{"PUT /v1/claims", "", 405, "POST"},
	} {
		wantProblem(t, c.call(t, bad.target, bad.body), bad.status, bad.cause)
	}
	for token, cause := range map[string]string{"": "Authorization: Bearer", "hunter2": "not a Readback token", c.Token + "A": "does not know"} {
		c.Token = token
		wantProblem(t, c.call(t, "GET /v1/runs", ""), 401, cause)
	}
}
