package otlp_test

import (
	"context"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest/otlp"
)

func TestSpansThatGoAstrayAreRemarkedOn(t *testing.T) {
	for body, remarked := range map[string]bool{
		`{}`: false, `{"resourceSpans": []}`: false, `{"spans":[{}]}`: true, `{"resourceSpans":[{"scopeSpans":[{"span":[{}]}]}]}`: true,
	} {
		reply := postOTLP(&spanSink{}, readback.Token{Name: "bot", Role: readback.RoleAgent}, "application/json", "", []byte(body)).Body.String()
		if strings.Contains(reply, "holds no spans") != remarked {
			t.Errorf("%s: got %s", body, reply)
		}
	}
	batch := newOTLPBatch()
	batch.add("a", spanAttrs{"readback.run": "refund/k1"})
	if _, reply := batch.accept(t); !strings.Contains(string(reply), "readback.run was ignored") {
		t.Errorf("got %q", reply)
	}
}

func TestAClaimGivenAsOneMapIsRefusedAndNotStored(t *testing.T) {
	batch, sink := newOTLPBatch(), new(spanSink)
	batch.add("step", spanAttrs{"readback.claim": spanAttrs{"status": "done", "output": "SECRET"}})
	spans := otlp.NewReceiver(sink, sink, nil)
	spans.Claim = func(context.Context, readback.Token, readback.ClaimRequest) (readback.Run, error) {
		t.Error("it was claimed")
		return readback.Run{}, nil
	}
	reply, err := spans.Accept(t.Context(), spanSender, batch.bytes(), otlp.Protobuf)
	if err != nil || !strings.Contains(string(reply), `"readback.claim" is unknown`) || len(sink.spans[0].Attributes) > 0 {
		t.Errorf("kept %v, and answered %q, %v", sink.spans, reply, err)
	}
}
