package ledger_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit/must"
)

// These names are part of the stored format.
const (
	journalStream  = "READBACK_JOURNAL"
	journalSubject = "readback.internal.journal"
	formatKey      = "readback.format"
)

func TestAFencedWriterAcknowledgesNothing(t *testing.T) {
	g := newRig(t)
	kept := must.Get(g.open(opening("job", "kept")))
	var rival bytes.Buffer
	if err := gob.NewEncoder(&rival).Encode(struct{ Writer string }{"rival"}); err != nil {
		t.Fatal(err)
	}
	must.Get(must.Get(jetstream.New(g.nc)).Publish(t.Context(), journalSubject, rival.Bytes()))
	g.status(http.StatusServiceUnavailable)(g.claim(opening("job", "fenced")))
	g.eventually("a new term", g.Indexed)
	g.status(http.StatusNotFound)(g.Record(t.Context(), agent, record.IDOf("job", "fenced"), 0))
	if r := g.want(must.Get(g.claim(opening("job", "fenced"))), readback.Verified); r.Position != kept.Position+1 {
		t.Errorf("position %d follows %d", r.Position, kept.Position)
	}
	g.stored(2, 1)
}

func TestAFollowerForwardsAndThenTakesOver(t *testing.T) {
	g := newRig(t)
	g.apply("slow", "settle: 5s\n")
	g.Ledger = g.newLedger("second", g.store)
	g.run(g.Ledger)
	g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	if g.Indexed() {
		t.Fatal("the follower writes")
	}
	g.status(http.StatusNotFound)(g.open(opening("missing", "a")))
	waiting := must.Get(g.claim(opening("slow", "b")))
	g.stop()
	g.eventually("the takeover", g.Indexed)
	g.advance(5e9)
	g.want(waiting, readback.Verified)
	g.stored(2, 2)
}

func TestReplaySignsNothingAndDoublesNothing(t *testing.T) {
	g := newRig(t)
	g.store.torn.Store(true)
	r := g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	var bundle []byte
	g.eventually("the torn projection", func() bool {
		bundle, _ = g.store.Leaf(t.Context(), 0)
		return len(bundle) > 0
	})
	g.store.down.Store(true)
	unstored := g.want(must.Get(g.claim(opening("job", "b"))), readback.Verified)
	g.stop()
	g.store.down.Store(false)
	g.store.torn.Store(false)
	g.restart()
	for _, r := range []*record.Record{r, unstored} {
		if !bytes.Equal(g.get(r).Bytes(), r.Bytes()) {
			t.Errorf("run %s changed", r.Key)
		}
	}
	if !bytes.Equal(must.Get(g.store.Leaf(t.Context(), 0)), bundle) || g.reads.Load() != 2 {
		t.Error("a run was read or signed again")
	}
	g.stored(2, 2)
}

func TestClaimsOutlastAStoreOutage(t *testing.T) {
	g := newRig(t, func(g *rig) { g.memory = 64 << 10 })
	old := g.want(must.Get(g.claim(opening("job", "old"))), readback.Verified)
	g.evict(old)
	g.store.down.Store(true)
	g.status(http.StatusServiceUnavailable)(g.claim(opening("job", "old")))
	g.status(http.StatusServiceUnavailable)(g.Record(t.Context(), agent, old.ID, 0))
	kept := uint64(1)
	for ; ; kept++ {
		r, err := g.claim(opening("job", fmt.Sprint(kept)))
		if err != nil || kept == 200 {
			g.status(http.StatusTooManyRequests)(r, err)
			break
		}
		g.want(r, readback.Verified)
	}
	if kept < 5 {
		t.Fatalf("only %d claims were kept", kept)
	}
	g.store.down.Store(false)
	g.stored(kept, kept)
	for _, key := range []string{"old", "new"} {
		g.eventually("claims to be taken again", func() bool { _, err := g.claim(opening("job", key)); return err == nil })
	}
}

func TestATakeoverWaitsOutAStoreOutage(t *testing.T) {
	must.BeLong(t)
	g := newRig(t)
	g.store.down.Store(true)
	kept := g.want(must.Get(g.claim(opening("job", "kept"))), readback.Verified)
	g.stop()
	g.Ledger = g.newLedger("second", g.store)
	g.run(g.Ledger)
	g.status(http.StatusServiceUnavailable)(g.claim(opening("job", "next")))
	g.store.down.Store(false)
	g.eventually("the takeover", g.Indexed)
	g.want(kept, readback.Verified)
	g.want(must.Get(g.claim(opening("job", "next"))), readback.Verified)
	g.stored(2, 2)
}

func TestAFailedProjectionIsMadeAgain(t *testing.T) {
	g := newRig(t)
	g.stored(0, 0)
	g.store.down.Store(true)
	g.want(must.Get(g.claim(opening("job", "k"))), readback.Verified)
	// The second refusal from now is of a projection that began with the receipt already made.
	before := g.store.refusals.Load()
	g.eventually("the projection to be tried again", func() bool {
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if g.Sync(brief) == nil {
			t.Fatal("what the store refused counts as stored")
		}
		return g.store.refusals.Load() >= before+2
	})
	g.store.down.Store(false)
	g.stored(1, 1)
}

func TestTheLoopDoesNotKeepWaitingForAHungStore(t *testing.T) {
	g := newRig(t)
	g.evict(g.want(must.Get(g.claim(opening("job", "old"))), readback.Verified))
	g.store.hung.Store(true)
	const retries = 20
	for range retries {
		g.status(http.StatusServiceUnavailable)(g.claim(opening("job", "old")))
	}
	g.want(must.Get(g.claim(opening("job", "new"))), readback.Verified)
	if finds := g.store.finds.Load(); finds >= retries {
		t.Errorf("the store was asked %d times", finds)
	}
}

func (g *rig) journal() jetstream.Stream {
	return must.Get(must.Get(jetstream.New(g.nc)).Stream(g.t.Context(), journalStream))
}

func (g *rig) refuses(store ledger.Store, cause string) {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	ends := func() [2]uint64 {
		return [2]uint64{g.journal().CachedInfo().State.LastSeq, must.Get(store.Watermark(g.t.Context()))}
	}
	before := ends()
	if err := g.newLedger("first", store).Run(ctx); err == nil || !strings.Contains(err.Error(), cause) {
		g.t.Errorf("got %v, want %q", err, cause)
	}
	if after := ends(); after != before {
		g.t.Errorf("the journal and the watermark moved from %v to %v", before, after)
	}
}

func TestANewerJournalIsRefusedUntouched(t *testing.T) {
	g := newRig(t)
	g.stop()
	config := g.journal().CachedInfo().Config
	config.Metadata[formatKey] = "2"
	must.Get(must.Get(jetstream.New(g.nc)).UpdateStream(t.Context(), config))
	g.refuses(g.store, "newer Readback")
}

func TestAnotherInstallationsStoreIsRefusedUntouched(t *testing.T) {
	g, stranger := newRig(t), startRig(t)
	// Both have come equally far, so their positions do not give the mix-up away.
	for _, each := range []*rig{g, stranger} {
		each.stored(0, 0)
		each.stop()
	}
	g.refuses(stranger.store, "different installations")
}

func TestAStoreBehindThePurgedJournalIsRefusedUntouched(t *testing.T) {
	g := newRig(t)
	g.store.down.Store(true)
	must.Get(g.open(opening("job", "a")))
	g.stop()
	check(g.journal().Purge(t.Context()))
	g.refuses(g.store, "restored without the other")
}
