package otlp_test

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"google.golang.org/protobuf/proto"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/lineage/prov"
)

// pieceSink adds up what it is given, and counts a span that comes again once.
type pieceSink struct {
	ids, effects    map[string]bool
	edges           int
	inserts, failAt int
	largest         int
}

func (s *pieceSink) InsertSpans(_ context.Context, spans []prov.Span) error {
	if s.inserts++; s.inserts == s.failAt {
		return errors.New("away")
	}
	s.largest = max(s.largest, len(spans))
	for _, span := range spans {
		s.ids[span.SpanID] = true
	}
	return nil
}

func (s *pieceSink) InsertEdges(_ context.Context, edges []prov.Edge) error {
	s.edges += len(edges)
	return nil
}

func (s *pieceSink) Observe(_ context.Context, sightings []prov.Sighting) ([]prov.Ignored, error) {
	for _, sighting := range sightings {
		s.effects[sighting.Effect] = true
	}
	return nil, nil
}

func TestALargeBatchIsKeptInPieces(t *testing.T) {
	const count = 33_000
	batch := newOTLPBatch()
	batch.add("execute_tool first", spanAttrs{"readback.used": "order", "readback.claim.status": "done", "readback.claim.run": spanRun})
	for i := range uint64(count - 2) {
		var id pcommon.SpanID
		binary.BigEndian.PutUint64(id[:], 256+i)
		batch.add("step", nil).SetSpanID(id)
	}
	batch.add("execute_tool last", spanAttrs{"readback.generated": "refund"})
	sound := batch.bytes()
	flaw, err := proto.Marshal(requestWith("x", "short"))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		body   []byte
		failAt int
	}{
		"sound": {sound, 0}, "with a flaw at its end": {slices.Concat(sound, flaw), 0},
		"the store fails in the middle": {sound, 2}, "the store fails at the end": {sound, 3},
	} {
		t.Run(name, func(t *testing.T) {
			sink, claims := &pieceSink{ids: map[string]bool{}, effects: map[string]bool{}, failAt: c.failAt}, 0
			spans := otlp.NewReceiver(sink, sink, nil)
			spans.Claim = func(context.Context, readback.Token, readback.ClaimRequest) (readback.Run, error) {
				if claims++; !sink.effects["first"] || !sink.effects["last"] {
					t.Errorf("the claim was made when only %v were seen", sink.effects)
				}
				return readback.Run{}, nil
			}
			_, err := spans.Accept(t.Context(), spanSender, c.body, otlp.Protobuf)
			if c.failAt > 0 {
				if problem, ok := errors.AsType[*readback.Problem](err); !ok || !problem.Temporary() || claims > 0 {
					t.Errorf("got %v after %d claims, want 503 and none", err, claims)
				}
			} else if err != nil || len(sink.ids) != count || sink.edges != 4 || claims != 1 || sink.largest > count/2 {
				t.Errorf("kept %d spans, at most %d at once, %d edges and %d claims: %v", len(sink.ids), sink.largest, sink.edges, claims, err)
			}
		})
	}
}
