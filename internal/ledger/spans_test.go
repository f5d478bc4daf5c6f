package ledger_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/lineage/prov"
)

func (g *rig) keepSpan(traceID string, n int, effect string) error {
	return g.KeepSpans(g.t.Context(), []prov.Span{{TraceID: traceID, SpanID: fmt.Sprintf("%016x", n), Sender: agent.Name, Effect: effect}})
}

func (g *rig) wantSpans(traceID string, want int) {
	g.t.Helper()
	g.eventually("the spans' projection", func() bool { return g.SyncSpans(g.t.Context()) == nil })
	if got := must.Get(g.store.Trace(g.t.Context(), traceID)); len(got) != want {
		g.t.Fatalf("the store has %d spans, want %d", len(got), want)
	}
}

func TestSpansInTheJournal(t *testing.T) {
	g := newRig(t, func(g *rig) { g.spanBacklog = 4000 })
	js := must.Get(jetstream.New(g.nc))

	// A verdict waits for the span that refutes it, which only the journal has.
	g.store.noSpans.Store(true)
	check(g.keepSpan(trace, 1, "delete_user"))
	traced := opening("job", "traced")
	traced.TraceID = trace
	r := must.Get(g.claim(traced))
	refused := g.store.spanRefusals.Load()
	g.eventually("more tries", func() bool { return g.store.spanRefusals.Load() > refused+1 })
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if g.get(r).Verdict != nil || g.Sync(brief) == nil {
		t.Fatal("a verdict or a query did not wait for the span")
	}

	// A follower's spans are taken too, up to the bound, and outlive the writer.
	g.Ledger = g.newLedger("second", g.store)
	g.run(g.Ledger)
	more, taken := strings.Repeat("5", 32), 0
	var err error
	for ; taken < 200; taken++ {
		if err = g.keepSpan(more, taken+1, ""); err != nil {
			break
		}
	}
	if g.status(http.StatusTooManyRequests)(nil, err); taken < 10 {
		t.Fatalf("only %d spans were taken", taken)
	}
	g.stop()
	g.eventually("the takeover", g.Indexed)
	g.status(http.StatusServiceUnavailable)(nil, g.keepSpan(more, 999, ""))
	g.store.noSpans.Store(false)
	g.want(r, readback.Refuted)
	g.wantSpans(more, taken)

	// A writer that was fenced off acknowledges no span.
	must.Get(js.Publish(t.Context(), "readback.internal.spans", nil))
	g.status(http.StatusServiceUnavailable)(nil, g.keepSpan(more, 999, ""))
	g.eventually("a new term", func() bool { return g.keepSpan(more, 1000, "") == nil })
	g.wantSpans(more, taken+1)

	// A span that fits no message goes straight to the store.
	huge := prov.Span{TraceID: more, SpanID: "00000000000fffff", Sender: agent.Name}
	for len(huge.OtherEffects)*26 < 2*writer.MaxSpanBlock {
		huge.OtherEffects = append(huge.OtherEffects, rand.Text())
	}
	check(g.KeepSpans(t.Context(), []prov.Span{huge}))
	g.wantSpans(more, taken+2)

	// An erasure reaches a span that was in the journal when it was ordered, and no later writer brings it back.
	g.store.noSpans.Store(true)
	check(g.keepSpan(trace, 2, ""))
	must.Get(g.Erase(t.Context(), readback.Token{Name: "admin", Role: readback.RoleAdmin}, r.ID))
	refused = g.store.spanRefusals.Load()
	g.eventually("a scrub's chance", func() bool { return g.store.spanRefusals.Load() > refused+4 })
	g.store.noSpans.Store(false)
	g.eventually("the scrub", func() bool {
		return g.SyncSpans(t.Context()) == nil && len(must.Get(g.store.Trace(t.Context(), trace))) == 0
	})
	if left := must.Get(writer.UnstoredSpans(t.Context(), g.nc)); len(left) > 0 {
		t.Errorf("the journal still has %d commits", len(left))
	}
}
