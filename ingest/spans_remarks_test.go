package ingest_test

import (
	"strings"
	"testing"

	"github.com/readback/readback"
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
