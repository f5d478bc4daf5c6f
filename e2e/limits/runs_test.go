package limits

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/testkit/must"
)

func (g *rig) crowdedRuns(t *testing.T) {
	open := runOf(g.overHTTP(t, "POST /v1/runs", `{"contract":"plain","key":"crowded"}`))
	choose := func(i int) answer {
		return g.overHTTP(t, "POST "+client.RunPath(open.ID, "/choices"), fmt.Sprintf(`{"key":"k%d","operation":"click"}`, i))
	}
	for i := range 256 {
		choose(i).want(t, "a choice", 200, "")
	}
	choose(256).want(t, "one more choice", 413, "256 choices")

	id := runOf(g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("plain", "reviewed", ""))).ID
	reviewer := "Authorization: Bearer " + g.AdminToken // nobody reviews their own work
	review := func(note int) answer {
		receipts := g.Finished(t, id).Receipts
		return g.overHTTP(t, "POST "+client.RunPath(id, "/reviews"),
			fmt.Sprintf(`{"action":"confirm","receipt":%q,"note":%q}`, receipts[len(receipts)-1].Digest, strings.Repeat("n", note)), reviewer)
	}
	review(4097).want(t, "a long note", 422, "4096")
	for i := range 20 {
		review(4096-i).want(t, "a review", 200, "")
	}
	review(1).want(t, "one more review", 409, "20 reviews")

	if wait := must.Get(ingest.Wait("24h")); wait != 5*time.Minute {
		t.Errorf("a wait of a day lasts %s", wait)
	}
}

// The span is kept, and the reply says what of it was not.
func (g *rig) crowdedSpans(t *testing.T) {
	for cause, fill := range map[string]func(pcommon.Map){
		"the claim is over 1 MiB": func(a pcommon.Map) {
			a.PutStr("readback.claim.status", "done")
			a.PutStr("readback.claim.contract", "plain")
			a.PutStr("readback.claim.key", "by span")
			a.PutStr("readback.claim.output.text", strings.Repeat("x", mib))
		},
		"1000 names": func(a pcommon.Map) {
			used := a.PutEmptySlice("readback.used")
			for i := range 1001 {
				used.AppendEmpty().SetStr(fmt.Sprint("d", i))
			}
		},
	} {
		traces := must.Get(new(ptrace.ProtoUnmarshaler).UnmarshalTraces([]byte(batch(len(cause), 0))))
		fill(traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes())
		body := string(must.Get(new(ptrace.ProtoMarshaler).MarshalTraces(traces)))
		g.overHTTP(t, "POST /v1/traces", body, asProto).want(t, "HTTP", 200, cause)
		g.overNATS(rpc.SubjectSpans, body).want(t, "NATS", 200, cause)
	}
}

func (g *rig) wantUnknown(t *testing.T, contract, cause string) {
	t.Helper()
	got := g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON(contract, "k", ""))
	got.want(t, contract, http.StatusOK, `"verdict":"UNKNOWN"`)
	got.want(t, contract, http.StatusOK, cause)
}

func (g *rig) largeFiles(t *testing.T, root string) {
	for name, c := range map[string]struct {
		limit int64
		as    string
	}{"parsed": {32, ", as: text"}, "hashed": {256, ""}} {
		path := filepath.Join(root, name)
		must.Get(0, os.WriteFile(path, nil, 0o600))
		must.Get(0, os.Truncate(path, c.limit*mib+1))
		g.Apply(t, fmt.Appendf(nil, "{name: %s, settle: 0s, within: 0s, sources: {s: {file: {path: %q%s}}}, checks: [{name: c, expect: s.exists}]}", name, path, c.as))
		g.wantUnknown(t, name, fmt.Sprintf("larger than %d MiB", c.limit))
	}
}

// The spans share their resource, so little is sent.
func (g *rig) largeTrace(t *testing.T) {
	const spans = 120
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	for i := range 120 {
		resource.Resource().Attributes().PutStr(fmt.Sprint("readback.note", i), strings.Repeat("x", 4000))
	}
	list, id := resource.ScopeSpans().AppendEmpty().Spans(), pcommon.TraceID{0x77}
	for i := range byte(spans) {
		span := list.AppendEmpty()
		span.SetTraceID(id)
		span.SetSpanID(pcommon.SpanID{1, i})
	}
	g.overHTTP(t, "POST /v1/traces", string(must.Get(new(ptrace.ProtoMarshaler).MarshalTraces(traces))), asProto).want(t, "the batch", 200, "")
	got := must.Get(service.GetTrace.Call(t.Context(), g.Service, readback.Token{Role: readback.RoleAdmin}, service.TraceInput{ID: id.String()}))
	if !got.Cut || len(got.Spans) < 100 || len(got.Spans) == spans {
		t.Errorf("%d spans, cut: %t", len(got.Spans), got.Cut)
	}
}
