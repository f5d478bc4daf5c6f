package otlp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/gather"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var spanSender = readback.Token{Name: "bot", Role: readback.RoleAgent}

const spanRun = "0f8fad5b-d9cb-469f-a165-70867728950e"

// spanSink records what the intake hands on, and fails the call numbered failAt.
type spanSink struct {
	calls     []string
	spans     []prov.Span
	sightings []prov.Sighting
	failAt    int
	failure   error
}

func (s *spanSink) call(name string) error {
	if s.calls = append(s.calls, name); len(s.calls) == s.failAt {
		return s.failure
	}
	return nil
}

func (*spanSink) InsertEdges(context.Context, []prov.Edge) error {
	return errors.New("a batch with no declarations must not reach the edges")
}

func (s *spanSink) InsertSpans(_ context.Context, spans []prov.Span) error {
	s.spans = spans
	return s.call("insert")
}

func (s *spanSink) Observe(_ context.Context, sightings []prov.Sighting) ([]prov.Ignored, error) {
	s.sightings = sightings
	return nil, s.call("observe")
}

type spanAttrs = map[string]any

// otlpBatch has one resource and one scope.
type otlpBatch struct{ ptrace.Traces }

func newOTLPBatch() otlpBatch {
	traces := ptrace.NewTraces()
	traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty()
	return otlpBatch{traces}
}

func (b otlpBatch) resource() pcommon.Map { return b.ResourceSpans().At(0).Resource().Attributes() }

func (b otlpBatch) add(name string, attributes spanAttrs) ptrace.Span {
	span := b.ResourceSpans().At(0).ScopeSpans().At(0).Spans().AppendEmpty()
	span.SetName(name)
	span.SetTraceID(pcommon.TraceID{15: 1})
	span.SetSpanID(pcommon.SpanID{7: byte(b.SpanCount())})
	if err := span.Attributes().FromRaw(attributes); err != nil {
		panic(err)
	}
	return span
}

func (b otlpBatch) bytes() []byte {
	body, err := ptraceotlp.NewExportRequestFromTraces(b.Traces).MarshalProto()
	if err != nil {
		panic(err)
	}
	return body
}

func (b otlpBatch) accept(t *testing.T, keep ...string) (*spanSink, []byte) {
	t.Helper()
	sink := &spanSink{}
	reply, err := otlp.NewReceiver(sink, sink, keep).Accept(t.Context(), spanSender, b.bytes(), otlp.Protobuf)
	if err != nil {
		t.Fatal(err)
	}
	return sink, reply
}

func TestSpanEffects(t *testing.T) {
	long := "delete_" + strings.Repeat("x", 900) + "_all"
	crowded := spanAttrs{"tool.name": "charge"}
	for i := range 1000 {
		crowded[fmt.Sprint("n", i)] = i
	}
	for _, c := range []struct {
		name       string
		attributes spanAttrs
		want       string
	}{
		{"stated", spanAttrs{"readback.effect": " charge\n"}, "charge"},
		{"several", spanAttrs{"readback.effect": []any{"read", "charge", "read"}}, "charge read"},
		{"behind a harmless effect", spanAttrs{"readback.effect": "read", "gen_ai.tool.name": "charge"}, "charge read"},
		{"behind another convention", spanAttrs{"tool.name": "read", "ai.toolCall.name": "charge"}, "charge read"},
		{"behind an empty effect", spanAttrs{"readback.effect": "", "openclaw.toolName": "charge"}, "charge"},
		{"behind many attributes", crowded, "charge"},
		{"long", spanAttrs{"tool.name": long}, long},
		{"outsize", spanAttrs{"tool.name": "a" + strings.Repeat("x", 1<<20) + "z"}, "a" + strings.Repeat("x", 511) + "…" + strings.Repeat("x", 511) + "z"},
		{"openinference", spanAttrs{"openinference.span.kind": "TOOL", "tool_call.function.name": "charge"}, "charge"},
		{"traceloop", spanAttrs{"traceloop.span.kind": "tool", "traceloop.entity.name": "charge"}, "charge"},
		{"execute_tool charge", nil, "charge"},
		{"charge.tool", spanAttrs{"traceloop.span.kind": "tool"}, "charge"},
		{"charge", spanAttrs{"openinference.span.kind": "TOOL"}, "charge"},
		{"tool and model at once", spanAttrs{"gen_ai.operation.name": "execute_tool", "llm.request.type": "chat", "gen_ai.tool.name": "charge"}, "charge"},
		{"charge", nil, ""},
		{"workflow", spanAttrs{"traceloop.span.kind": "workflow", "traceloop.entity.name": "charge"}, ""},
		{"execute_tool charge", spanAttrs{"gen_ai.tool.name": "charge", "openclaw.outcome": "blocked"}, ""},
		{"proposed", spanAttrs{"gen_ai.operation.name": "chat", "gen_ai.tool.name": "charge"}, ""},
		{"proposed", spanAttrs{"openinference.span.kind": "LLM", "tool_call.function.name": "charge"}, ""},
		{"listed", spanAttrs{
			"llm.request.functions.0.name": "charge", "gen_ai.completion.0.tool_calls.0.name": "charge",
			"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "charge",
		}, ""},
	} {
		batch := newOTLPBatch()
		batch.add(c.name, c.attributes).Status().SetCode(ptrace.StatusCodeError)
		sink, _ := batch.accept(t)
		var observed []string
		for _, s := range sink.sightings {
			if !s.Attempted && s.Gap == "" {
				observed = append(observed, s.Effect)
			}
		}
		for _, got := range [][]string{observed, sink.spans[0].Effects()} {
			if slices.Sort(got); strings.Join(got, " ") != c.want {
				t.Errorf("%s: effects %.80q; want %.80q", c.name, got, c.want)
			}
		}
	}
}

func TestFlawedSpansAreRejectedUnlessTheyShowAnEffect(t *testing.T) {
	batch := newOTLPBatch()
	batch.add("no span id", nil).SetSpanID(pcommon.SpanID{})
	batch.add("nothing to join", spanAttrs{"tool.name": "lost"}).SetTraceID(pcommon.TraceID{})
	batch.add("no span id", spanAttrs{"tool.name": "a"}).SetSpanID(pcommon.SpanID{})
	batch.add("no trace id", spanAttrs{"tool.name": "b", "readback.run": strings.ToUpper(spanRun)}).SetTraceID(pcommon.TraceID{})
	batch.add("no run id", spanAttrs{"tool.name": "c", "readback.run": "mine"}).SetStartTimestamp(math.MaxUint64)
	batch.add("again", spanAttrs{"tool.name": "c"})
	sink, reply := batch.accept(t)

	zeros := strings.Repeat("0", 31)
	want := []prov.Sighting{
		{TraceID: zeros + "1", SpanID: "0000000000000000", Sender: "bot", Effect: "a"},
		{TraceID: zeros + "0", SpanID: "0000000000000004", Sender: "bot", Effect: "b", Run: spanRun},
		{TraceID: zeros + "1", SpanID: "0000000000000005", Sender: "bot", Effect: "c"},
	}
	if diff := cmp.Diff(want, sink.sightings, cmpopts.IgnoreFields(prov.Sighting{}, "Start")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	response := ptraceotlp.NewExportResponse()
	if err := response.UnmarshalProto(reply); err != nil {
		t.Fatal(err)
	}
	if partial := response.PartialSuccess(); partial.RejectedSpans() != 2 || !strings.Contains(partial.ErrorMessage(), "trace id") || len(sink.spans) != 4 {
		t.Errorf("kept %d and rejected %d: %s", len(sink.spans), partial.RejectedSpans(), partial.ErrorMessage())
	}
}

func TestSpansAreAcknowledgedOnlyAfterEveryStep(t *testing.T) {
	batch := newOTLPBatch()
	batch.add("execute_tool charge", nil)
	steps := []string{"observe", "insert", "observe"}
	if sink, reply := batch.accept(t); !slices.Equal(sink.calls, steps) || len(reply) != 0 {
		t.Errorf("calls %v, reply %q", sink.calls, reply)
	}
	for i, failure := range []error{readback.Problemf(500, "SECRET"), fmt.Errorf("SECRET: %w", gather.ErrFull), errors.New("SECRET")} {
		sink := &spanSink{failAt: i + 1, failure: failure}
		w := postOTLP(sink, spanSender, "application/x-protobuf", "", batch.bytes())
		if w.Code != 503 || w.Header().Get("Retry-After") == "" || strings.Contains(w.Body.String(), "SECRET") || !slices.Equal(sink.calls, steps[:i+1]) {
			t.Errorf("step %d failed: %d %q after %v", i, w.Code, w.Body, sink.calls)
		}
	}
}

func TestSpansKeepNoContent(t *testing.T) {
	batch := newOTLPBatch()
	batch.resource().PutStr("service.name", "shop")
	batch.resource().PutStr("process.command_line", "SECRET")
	batch.resource().PutStr("readback.run", spanRun)
	span := batch.add("GET https://me:SECRET@pay.example/find?q=two SECRET", spanAttrs{
		"gen_ai.input.messages": []any{spanAttrs{"text": "SECRET"}}, "gen_ai.tool.call.arguments": spanAttrs{"a": "SECRET"},
		"input.value": "SECRET", "llm.headers": "SECRET", "http.request.header.authorization": []any{"SECRET"},
		"url.query": "SECRET", "db.statement": "SECRET", "unheard.of": []byte("SECRET"), "gen_ai.usage.note": "SECRET",
		"gen_ai.tool.call.arguments.card": 4242, "app.unkept": "SECRET", "user.id": 4242, "bank.account": 4242, "card.number": 4242.0,
		"user.is_ill": true, "input.value.count": 4242, "seen.4242424242.count": 1, "url.path": "/SECRET",
		"url.full": "https://me:SECRET@x@pay.example/a b?SECRET#SECRET", "http.target": "/a#SECRET",
		"gen_ai.request.model": "m\xff", "gen_ai.response.finish_reasons": []any{"stop"}, "llm.token_count.total": "12",
		"tries": 2, "cost": 0.5, "cached": true, "readback.step": "pay",
		"app.note": "see https://a.example/p?k=SECRET and why? #1", "team.name": strings.Repeat("€", 2000),
	})
	span.Status().SetMessage("SECRET")
	span.TraceState().FromRaw("k=SECRET")
	span.Links().AppendEmpty().Attributes().PutStr("k", "SECRET")
	event := span.Events().AppendEmpty()
	event.SetName("SECRET")
	event.Attributes().PutStr("exception.message", "SECRET")
	event.Attributes().PutStr("exception.type", "Timeout")
	sink, _ := batch.accept(t, "app.note", "team.*")

	want := []prov.Span{{
		TraceID: strings.Repeat("0", 31) + "1", SpanID: "0000000000000001", Name: "GET https://pay.example/…",
		Service: "shop", Sender: "bot", Run: spanRun, Start: time.Unix(0, 0), End: time.Unix(0, 0),
		Resource: map[string]string{"service.name": "shop", "readback.run": spanRun},
		Attributes: map[string]string{
			"url.full": "https://pay.example", "gen_ai.request.model": "m\ufffd",
			"gen_ai.response.finish_reasons": `["stop"]`, "llm.token_count.total": "12", "tries": "2", "cost": "0.5", "cached": "true",
			"readback.step": "pay", "exception.type": "Timeout",
			"app.note": "see https://a.example/p and why? #1", "team.name": strings.Repeat("€", 1365) + "…",
		},
	}}
	if diff := cmp.Diff(want, sink.spans); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSpanURLsLoseTheirSecrets(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		url := rapid.StringMatching(`((https|postgres)://(u(:SECRET)?@|SECRET@)?h\.example(:80)?(/[a-z@%]{0,4}){0,2}|/[a-z]{0,4})`+
			`(\?([a-z]=)?[a-z@/ ]{0,3}SECRET)?(#[a-z/?]{0,3}SECRET)?`).Draw(r, "url")
		batch := newOTLPBatch()
		batch.add("GET "+url, spanAttrs{"url.full": url, "http.url": url, "server.address": url, "readback.link": url, "openinference.span.kind": "TOOL"})
		if sink, _ := batch.accept(t); strings.Contains(fmt.Sprint(sink.spans, sink.sightings), "SECRET") {
			r.Fatalf("kept %v", sink.spans)
		}
	})
}

func postOTLP(sink *spanSink, sender readback.Token, contentType, packing string, body []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "/v1/traces", bytes.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	r.Header.Set("Content-Encoding", packing)
	w := httptest.NewRecorder()
	otlp.NewReceiver(sink, sink, nil).Serve(w, r, sender)
	return w
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

func TestOTLPOverHTTP(t *testing.T) {
	const asJSON, asProto = "application/json", "application/x-protobuf"
	batch := newOTLPBatch()
	batch.add("step", nil)
	packed := gzipped(batch.bytes())
	nest := func(field byte, inner []byte) []byte { return protowire.AppendBytes([]byte{field<<3 | 2}, inner) }
	for _, c := range []struct {
		contentType, packing string
		body                 []byte
		status               int
		says                 string
	}{
		{asProto, "gzip", packed, 200, ""},
		{asProto, "", nil, 200, ""},
		{asJSON + "; charset=utf-8", "", []byte("\ufeff{\"other\":[1]}\r\n"), 200, "holds no spans"},
		{asJSON, "", []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{}]}]}]}`), 200, `"rejectedSpans":"1"`},
		{asProto, "", batch.bytes()[:9], 400, "not an OTLP trace export"},
		{asProto, "gzip", batch.bytes(), 400, "gzip"},
		{asProto, "gzip", packed[:len(packed)-4], 400, "could not read"},
		{asJSON, "", []byte(`{"resourceSpans":[`), 400, "not an OTLP trace export"},
		{asJSON, "", []byte(`{} {}`), 400, "one request at a time"},
		{asJSON, "", []byte(`[{}]`), 400, "one object"},
		{asJSON, "", []byte(`{"batches":[]}`), 400, "Tempo"},
		{asJSON, "", []byte(`{"a":` + strings.Repeat("[", 300)), 400, "nested"},
		{asJSON, "", []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"t-1"}]}]}]}`), 400, "traceId cannot be decoded (a trace id has 32 hex"},
		{asJSON, "", []byte(`{"a":[` + strings.Repeat("1,", 1_000_001)), 400, "1000000 entries"},
		{asProto, "gzip", gzipped(make([]byte, ingest.MaxBatch+1)), 413, "64 MiB"},
		{asProto, "", nest(1, nest(2, bytes.Repeat(nest(2, nil), 500_001))), 413, "500000 spans"},
		{asJSON, "", []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Repeat("{},", 500_001)), 413, "500000 spans"},
		{"text/plain", "", nil, 415, asProto},
		{asProto, "br", nil, 415, "gzip"},
	} {
		w := postOTLP(&spanSink{}, spanSender, c.contentType, c.packing, c.body)
		replyType, unmarshal := asJSON, protojson.Unmarshal
		if c.contentType == asProto {
			replyType, unmarshal = asProto, proto.Unmarshal
		}
		said := w.Body.String()
		if w.Code != http.StatusOK {
			var refusal status.Status
			if err := unmarshal(w.Body.Bytes(), &refusal); err != nil || refusal.GetCode() == 0 {
				t.Errorf("%q is no google.rpc.Status: %v", said, err)
			}
			said = refusal.GetMessage()
		}
		if w.Code != c.status || !strings.Contains(said, c.says) || w.Header().Get("Content-Type") != replyType {
			t.Errorf("%.40q: %d %s; want %d with %q", c.body, w.Code, said, c.status, c.says)
		}
	}
}

func TestADamagedBatchIsKeptOrRefusedAsBad(t *testing.T) {
	batch := newOTLPBatch()
	batch.resource().PutStr("service.name", "shop")
	batch.add("execute_tool a", spanAttrs{"readback.effect": []any{"b", 1}, "readback.run": spanRun, "url.full": "/a?b"}).Events().AppendEmpty()
	asJSON, err := ptraceotlp.NewExportRequestFromTraces(batch.Traces).MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	for encoding, whole := range map[otlp.Encoding][]byte{otlp.Protobuf: batch.bytes(), otlp.JSON: asJSON} {
		for i := range whole {
			for _, flip := range []byte{1, 2, 0x20, 0x80} {
				body, sink := bytes.Clone(whole), &spanSink{}
				body[i] ^= flip
				_, err := otlp.NewReceiver(sink, sink, nil).Accept(t.Context(), spanSender, body, encoding)
				if problem, ok := errors.AsType[*readback.Problem](err); err != nil && (!ok || problem.Status != 400 || sink.calls != nil) {
					t.Errorf("%q: %v after %v", body, err, sink.calls)
				}
			}
		}
	}
}

func TestOnlyAgentsAndAdminsSendSpans(t *testing.T) {
	for role, allowed := range map[readback.Role]bool{"admin": true, "agent": true, "opener": false, "reviewer": false, "": false} {
		_, err := otlp.NewReceiver(nil, nil, nil).Accept(t.Context(), readback.Token{Role: role}, nil, otlp.Protobuf)
		if problem, _ := errors.AsType[*readback.Problem](err); allowed != (err == nil) || !allowed && problem.Status != 403 {
			t.Errorf("role %q: %v", role, err)
		}
	}
}

func otlpSample(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../../shared/data/otlp/" + name)
	if err != nil {
		t.Skipf("the public sample is absent: %v", err)
	}
	return data
}

func ownSample(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type noObserver struct{}

func (noObserver) Observe(context.Context, []prov.Sighting) ([]prov.Ignored, error) {
	return nil, nil
}

func spansOnEngine(tb testing.TB) (*otlp.Receiver, *store.Store, *clickhouse.Options) {
	tb.Helper()
	options := testkit.ClickHouse(tb)
	db, err := store.Open(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	return otlp.NewReceiver(db, noObserver{}, nil), db, options
}

func TestASampleIsStoredOnce(t *testing.T) {
	t.Run("our own", func(t *testing.T) {
		storedOnce(t, ownSample(t, "plain.json"), prov.Span{
			TraceID: "aa11bb22cc33dd44ee55ff6600778899", SpanID: "00000000000000b2", ParentID: "00000000000000b1",
			Name: "count shelves", Service: "stockroom", Sender: "bot", Start: time.Unix(1790000000, 0), End: time.Unix(1790000001, 0),
			Resource: map[string]string{"service.name": "stockroom"},
		})
	})
	t.Run("the specification's", func(t *testing.T) {
		storedOnce(t, otlpSample(t, "spec-trace.json"), prov.Span{
			TraceID: "5b8efff798038103d269b633813fc60c", SpanID: "eee19b7ec3c1b174", ParentID: "eee19b7ec3c1b173",
			Name: "…", Service: "my.service", Sender: "bot", Start: time.Unix(1544712660, 0), End: time.Unix(1544712661, 0),
			Resource: map[string]string{"service.name": "my.service"},
		})
	})
}

func storedOnce(t *testing.T, sample []byte, want ...prov.Span) {
	t.Helper()
	spans, db, _ := spansOnEngine(t)
	for range 2 {
		if reply, err := spans.Accept(t.Context(), spanSender, sample, otlp.JSON); err != nil || string(reply) != "{}" {
			t.Fatalf("%s, %v", reply, err)
		}
	}
	got, err := db.Trace(t.Context(), want[0].TraceID)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAnAgentsTraceShowsOnlyToolsThatRan(t *testing.T) {
	shows := func(t *testing.T, fromTempo []byte, spans int, tool string) {
		t.Helper()
		got := exchanged(t, bytes.Replace(fromTempo, []byte(`"batches"`), []byte(`"resourceSpans"`), 1), otlp.JSON)
		if got.said != "{}" || len(got.spans) != spans || deeds(&got.spanSink) != tool {
			t.Errorf("%d spans, with %v: %s", len(got.spans), got.sightings, got.said)
		}
	}
	t.Run("our own", func(t *testing.T) { shows(t, ownSample(t, "tempo.json"), 4, "count_stock") })
	t.Run("a real one", func(t *testing.T) { shows(t, otlpSample(t, "tempo-export.json"), 86, "helm_list_releases") })
}

// BenchmarkAcceptSpans sends distinct batches of 512 spans, 16 to a trace, from 16 senders into a real engine.
func BenchmarkAcceptSpans(b *testing.B) {
	spans, db, options := spansOnEngine(b)
	random := rand.NewChaCha8([32]byte{})
	bodies := make([][]byte, b.N)
	for n := range bodies {
		batch := newOTLPBatch()
		batch.resource().PutStr("service.name", "shop")
		var trace pcommon.TraceID
		var id, parent pcommon.SpanID
		for i := range 512 {
			span := batch.add("chat m-2", spanAttrs{"gen_ai.operation.name": "chat", "gen_ai.request.model": "m-2",
				"gen_ai.usage.input_tokens": int(random.Uint64() % 4000), "gen_ai.input.messages": strings.Repeat("prompt ", 8)})
			if i%4 == 3 {
				span.SetName("execute_tool refund")
				span.Attributes().PutStr("gen_ai.operation.name", "execute_tool")
				span.Attributes().PutStr("gen_ai.tool.name", "refund")
			}
			binary.BigEndian.PutUint64(id[:], random.Uint64())
			if i%16 == 0 {
				_, _ = random.Read(trace[:])
				parent = id
			} else {
				span.SetParentSpanID(parent)
			}
			span.SetTraceID(trace)
			span.SetSpanID(id)
			span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
			span.SetEndTimestamp(span.StartTimestamp() + pcommon.Timestamp(random.Uint64()%1e9))
		}
		bodies[n] = batch.bytes()
	}
	var next atomic.Int64
	b.SetParallelism(max(1, 16/runtime.GOMAXPROCS(0)))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := spans.Accept(b.Context(), spanSender, bodies[next.Add(1)-1], otlp.Protobuf); err != nil {
				b.Error(err)
			}
		}
	})
	b.StopTimer()
	sent := uint64(b.N) * 512
	if n, err := db.CountSpans(b.Context()); n != sent || err != nil {
		b.Fatalf("stored %d of %d: %v", n, sent, err)
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	var size uint64
	if err := conn.QueryRow(b.Context(), "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'spans' AND database = currentDatabase()").Scan(&size); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(sent)/b.Elapsed().Seconds(), "spans/s")
	b.ReportMetric(float64(size)/float64(sent), "disk-B/span")
	b.ReportMetric(float64(len(bodies[0]))/512, "wire-B/span")
}
