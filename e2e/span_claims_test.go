package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/prov"
)

func TestASpanClaims(t *testing.T) {
	w := world.New()
	w.Put(world.Request{Order: "paid", Cents: 1200, Currency: "usd", Customer: "c1"})
	site := httptest.NewServer(w)
	defer site.Close()
	s := servertest.Start(t)
	s.Apply(t, append(bytes.Split(world.RefundContract(site.URL, 0, time.Second), []byte("\nforbid:"))[0], "\nforbid: [wipe]\n"...))
	agent := s.Token(t, "bot", readback.RoleAgent)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The span that claims comes before the one with the effect.
	batch := func(trace byte, key, status, effect string) []byte {
		traces := ptrace.NewTraces()
		spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
		for i, attributes := range []map[string]any{{
			"readback.claim.status": status, "readback.claim.contract": "refund", "readback.claim.key": key,
			"readback.claim.params":      `{"order":"paid","cents":1200,"currency":"usd","customer":"c1"}`,
			"readback.claim.output.note": "private", "readback.claim.versions.prompt": 7,
		}, {prov.AttrEffect: effect}} {
			span := spans.AppendEmpty()
			span.SetTraceID(pcommon.TraceID{trace})
			span.SetSpanID(pcommon.SpanID{byte(i + 1)})
			must(span.Attributes().FromRaw(attributes))
		}
		body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
		must(err)
		return body
	}
	send := func(body []byte) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/traces", bytes.NewReader(body))
		must(err)
		request.Header.Set("Authorization", "Bearer "+agent.Token)
		request.Header.Set("Content-Type", "application/x-protobuf")
		response, err := http.DefaultClient.Do(request)
		must(err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		if must(err); response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", response.Status, reply)
		}
		return string(reply)
	}

	if reply := send(batch(1, "good", "done", "")) + send(batch(1, "good", "done", "")) + send(batch(2, "bad", "done", "wipe")); reply != "" {
		t.Fatal(reply)
	}
	good := s.Finished(t, record.IDOf("refund", "good"))
	if *good.Verdict != readback.Verified || good.TraceID != (pcommon.TraceID{1}).String() || good.Versions["prompt"] != "7" || string(good.Claim.Output) != `{"note":"private"}` {
		t.Errorf("got %+v", good)
	}
	if bad := s.Finished(t, record.IDOf("refund", "bad")); bad.Receipts[0].Verdict != readback.Refuted {
		t.Errorf("an effect in the claim's batch gave %+v", bad.Receipts)
	}
	stored, err := s.Admin.Bytes(t.Context(), http.MethodGet, "/v1/traces/"+good.TraceID, nil)
	if must(err); bytes.Contains(stored, []byte("private")) || bytes.Contains(stored, []byte("paid")) || !bytes.Contains(stored, []byte("readback.claim.status")) {
		t.Errorf("stored %s", stored)
	}

	if reply := send(batch(1, "good", "failed", "")); !strings.Contains(reply, "span 0100000000000000 was refused (409)") {
		t.Errorf("a second claim gave %q", reply)
	}
	list, err := client.Get[rpc.RejectionList](t.Context(), s.Admin, "/v1/rejected?token=bot")
	if must(err); len(list.Rejected) != 1 || list.Rejected[0].Status != http.StatusConflict {
		t.Errorf("rejected: %+v", list)
	}

	imported, err := otlp.Import(t.Context(), agent.SendSpans, bytes.NewReader(batch(3, "old", "done", "")), func(int) {})
	must(err)
	if _, err := agent.Run(t.Context(), record.IDOf("refund", "old"), 0); err == nil || imported.Spans != 2 || len(imported.Remarks) != 1 {
		t.Errorf("an import claimed, or did not say that it made no claim: %+v", imported)
	}
}
