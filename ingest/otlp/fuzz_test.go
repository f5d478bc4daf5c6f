package otlp_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/lineage/prov"
)

type anySpanSink struct{ spanSink }

func (*anySpanSink) InsertEdges(context.Context, []prov.Edge) error { return nil }

// FuzzOTLP wants any body either refused as the sender's fault, or kept in a form that the store takes.
func FuzzOTLP(f *testing.F) {
	batch := newOTLPBatch()
	batch.resource().PutStr("service.name", "shop")
	batch.add("execute_tool charge", spanAttrs{"readback.effect": []any{"a", []any{1}}, "readback.run": spanRun, "readback.used": "order"})
	batch.add("GET /a?b=c", spanAttrs{"url.full": "https://u@h/?q", "readback.claim.status": "done", "readback.claim.params": spanAttrs{"count": 1.5}}).
		Events().AppendEmpty().Attributes().PutStr("exception.type", "Timeout")
	text, err := new(ptrace.JSONMarshaler).MarshalTraces(batch.Traces)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(batch.bytes(), false)
	f.Add(text, true)
	f.Add([]byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"01"},{}]}]}]}`), true)
	f.Add(bytes.Replace(text, []byte(`"spanId":"`), []byte(`"spanId":"0`), 1), true)
	f.Fuzz(func(t *testing.T, body []byte, isJSON bool) {
		encoding, sink := otlp.Protobuf, new(anySpanSink)
		if isJSON {
			encoding = otlp.JSON
		}
		if _, err := otlp.NewReceiver(sink, sink, nil).Accept(t.Context(), spanSender, body, encoding); err != nil {
			if problem, ok := errors.AsType[*readback.Problem](err); !ok || problem.Status >= http.StatusInternalServerError || len(sink.calls) > 0 {
				t.Fatalf("%v, after %v", err, sink.calls)
			}
		}
		if traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body); err == nil && !isJSON && len(sink.spans) > 0 {
			sameAsDecoded(t, sink.spans, traces)
		}
		for _, span := range sink.spans {
			if len(span.TraceID) != 32 || len(span.SpanID) != 16 || span.Sender != spanSender.Name || !utf8.ValidString(span.Name) {
				t.Fatalf("kept %+v", span)
			}
			for key, value := range span.Attributes {
				if !utf8.ValidString(key) || !utf8.ValidString(value) || otlp.IsClaimAttribute(key) && key != "readback.claim.status" {
					t.Fatalf("kept %q = %q", key, value)
				}
			}
			for _, effect := range span.Effects() {
				if !slices.ContainsFunc(sink.sightings, func(s prov.Sighting) bool { return s.Effect == effect && s.TraceID == span.TraceID }) {
					t.Fatalf("the effect %q was stored and not observed", effect)
				}
			}
		}
	})
}

// sameAsDecoded holds what was read in place against the Collector's own decoder.
func sameAsDecoded(t *testing.T, kept []prov.Span, traces ptrace.Traces) {
	t.Helper()
	again := new(anySpanSink)
	if _, err := otlp.NewReceiver(again, again, nil).Accept(t.Context(), spanSender, otlpBatch{traces}.bytes(), otlp.Protobuf); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(again.spans, kept); diff != "" {
		t.Fatalf("(-decoded +in place):\n%s", diff)
	}
}

// Protobuf lets a message come in any order, repeat a field and carry unknown ones.
func TestSpansAreReadAsProtobufDefines(t *testing.T) {
	field := func(number protowire.Number, parts ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
	}
	text := func(number protowire.Number, s string) []byte { return field(number, []byte(s)) }
	ids := slices.Concat(text(1, "0123456789abcdef"), text(2, "01234567"))
	minusOne := protowire.AppendVarint([]byte{3 << 3}, 1<<64-1)
	body := field(1,
		field(2,
			field(2, text(5, "first"), ids, text(99, "unknown"), text(5, "last"), field(15, []byte{3 << 3, 2}), field(15, text(2, "why")),
				field(9, field(2, text(1, "read")), field(2, text(1, "charge")), text(1, "readback.effect")),
				field(9, text(1, "count"), field(2, text(1, "SECRET"), minusOne))),
			field(2, ids, field(9, text(1, "readback.effect"), field(2, text(5, "\xff"))))),
		field(1, field(1, text(1, "service.name"), field(2, text(1, "shop")))))
	sink := new(spanSink)
	_, err := otlp.NewReceiver(sink, sink, nil).Accept(t.Context(), spanSender, body, otlp.Protobuf)
	if err == nil || !strings.Contains(err.Error(), `"readback.effect" cannot be decoded`) || len(sink.calls) > 0 {
		t.Errorf("a span with a broken list gave %v after %v", err, sink.calls)
	}
	want := []prov.Span{{
		TraceID: "30313233343536373839616263646566", SpanID: "3031323334353637", Name: "last", Service: "shop", Sender: "bot", Error: true,
		Start: time.Unix(0, 0), End: time.Unix(0, 0), Effect: "charge", Stated: []string{"charge"},
		Attributes: map[string]string{"readback.effect": "charge", "count": "-1"}, Resource: map[string]string{"service.name": "shop"},
	}}
	// Under a name that is dropped, the broken list is never read.
	at := bytes.LastIndex(body, []byte("readback.effect"))
	body = slices.Concat(body[:at], []byte("R"), body[at+1:])
	inPlace := new(spanSink)
	if _, err := otlp.NewReceiver(inPlace, inPlace, nil).Accept(t.Context(), spanSender, body, otlp.Protobuf); err != nil || len(inPlace.spans) != 2 {
		t.Fatalf("kept %v: %v", inPlace.spans, err)
	}
	if diff := cmp.Diff(want, inPlace.spans[:1]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAResourceOfTooManyAttributesIsRefused(t *testing.T) {
	body := bytes.Repeat([]byte{1<<3 | 2, 0}, 5_000_001)
	for range 2 {
		body = protowire.AppendBytes([]byte{1<<3 | 2}, body)
	}
	if w := postOTLP(new(spanSink), spanSender, "application/x-protobuf", "", body); w.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("%d: %q", w.Code, w.Body)
	}
}
