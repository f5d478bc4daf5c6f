package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/receipts"
)

// stated gives what a run's newest receipt says.
func (g *rig) stated(r *record.Record) receipts.Predicate {
	check(g.Sync(g.t.Context()))
	bundle := must.Get(g.store.Leaf(g.t.Context(), r.Receipts[len(r.Receipts)-1].Leaf))
	return must.Get(receipts.Verify(bundle, g.Signer.PublicKeyPEM())).Predicate
}

func TestWorkThatWasDoneAlreadyIsUnknownAtOnce(t *testing.T) {
	g := newRig(t)
	g.apply("job", "settle: 0s\nwithin: 1h\n")
	g.bodies.Store("a", done)
	must.Get(g.open(opening("job", "a")))
	g.restart()
	r := g.want(must.Get(g.claim(opening("job", "a"))), readback.Unknown)
	if p := g.stated(r); p.Cause != readback.CauseAlreadyTrue || p.New != readback.NewAlreadyTrue || len(p.Start) != 1 || r.Pile() != "already_true" {
		t.Errorf("on pile %q, with the receipt %+v", r.Pile(), p)
	}
}

func TestAnUnreadStartBlocksNothingAndIsStated(t *testing.T) {
	v := &lossy{}
	g := newRig(t, func(g *rig) { v.Verifier, g.verifier = g.verifier, v })
	g.bodies.Store("refused", "")
	must.Get(g.open(opening("job", "refused")))
	g.bodies.Store("refused", done)
	v.losses.Store(1)
	must.Get(g.open(opening("job", "no verifier")))
	for key, want := range map[string]readback.Newness{"refused": readback.NewUnread, "no verifier": readback.NewUnread, "claimed": readback.NewOpenedByClaim} {
		r := g.want(must.Get(g.claim(opening("job", key))), readback.Verified)
		if got := g.stated(r).New; got != want || !strings.Contains(say.Summary(&r.Run), "the start was not read") {
			t.Errorf("%s: new is %q; %s", key, got, say.Summary(&r.Run))
		}
	}
}

// stalling answers no opening of the key "stalled…" until it is released.
type stalling struct {
	ledger.Verifier
	held    atomic.Int64
	release chan struct{}
}

func (v *stalling) Verify(ctx context.Context, task reading.Task) (readback.Judgement, error) {
	if !strings.HasPrefix(task.Facts.Key, "stalled") {
		return v.Verifier.Verify(ctx, task)
	}
	v.held.Add(1)
	<-v.release
	return readback.Judgement{}, errOutage
}

func TestStalledOpeningsHoldUpNoOtherContract(t *testing.T) {
	v := &stalling{release: make(chan struct{})}
	g := newRig(t, func(g *rig) { v.Verifier, g.verifier = g.verifier, v })
	g.apply("stuck", atOnce)
	var stalled sync.WaitGroup
	for i := range 1750 {
		stalled.Go(func() { must.Get(g.open(opening("stuck", fmt.Sprint("stalled", i)))) })
	}
	g.eventually("the stalled reads", func() bool { return v.held.Load() == 1750 })
	g.status(http.StatusTooManyRequests)(g.open(opening("stuck", "a")))
	must.Get(g.Open(t.Context(), other, opening("stuck", "another token's")))
	must.Get(g.open(opening("job", "a")))
	close(v.release)
	stalled.Wait()
	must.Get(g.open(opening("stuck", "a")))
}

func TestALaggingSourceIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		lands, then string
		want        readback.Verdict
	}{
		"it lands":             {done, done, readback.Verified},
		"more lands behind it": {done, wrong, readback.Refuted},
		"it never lands":       {toDo, toDo, readback.Refuted},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.apply("job", "settle: 1s\nwithin: 5s\n")
			g.bodies.Store("a", toDo)
			must.Get(g.open(opening("job", "a")))
			r := must.Get(g.claim(opening("job", "a")))
			g.advance(time.Second)
			g.holdsBack(r)
			g.bodies.Store("a", c.lands)
			g.advance(2 * time.Second)
			g.holdsBack(r)
			g.bodies.Store("a", c.then)
			g.advance(3 * time.Second)
			g.want(r, c.want)
		})
	}
}

func TestAWrongValueIsRefutedWithoutWaiting(t *testing.T) {
	g := newRig(t)
	g.apply("job", "settle: 0s\nwithin: 1h\n")
	must.Get(g.open(opening("job", "a")))
	g.bodies.Store("a", wrong)
	g.want(must.Get(g.claim(opening("job", "a"))), readback.Refuted)
}

func TestAnOutcomeMustLast(t *testing.T) {
	g := newRig(t)
	g.apply("job", atOnce+"lasts: 10m\n")
	later := map[string]string{"kept": done, "undone": toDo, "spoilt": wrong, "unreadable": "", "convicted": done, "erased": wrong}
	runs := map[string]*record.Record{}
	for key := range later {
		must.Get(g.open(opening("job", key)))
		runs[key] = g.want(must.Get(g.claim(opening("job", key))), readback.Verified)
		g.evict(runs[key])
		g.bodies.Store(key, later[key])
	}
	if until := g.stated(runs["kept"]).LastsUntil; !until.Equal(g.clock.Now().Add(10 * time.Minute)) {
		t.Errorf("the receipt says that it must last until %s", until)
	}
	g.see(runs["convicted"], agent, "delete_user")
	must.Get(g.Erase(t.Context(), agent, runs["erased"].ID))
	reads := g.reads.Load()
	g.restart()
	g.advance(10*time.Minute - 1)
	g.waitingAfter(reads)
	g.advance(1)
	for key, want := range map[string][]readback.Verdict{
		"kept": nil, "erased": nil, "undone": {readback.Refuted}, "spoilt": {readback.Refuted}, "unreadable": {readback.Unknown}, "convicted": {readback.Refuted},
	} {
		g.eventually("the reading of "+key, func() bool { return !g.get(runs[key]).AwaitsLasting() })
		r := g.want(runs[key], append([]readback.Verdict{readback.Verified}, want...)...)
		if key != "erased" && string(r.SourcesOf(1)[0].Value) != done {
			t.Errorf("%s: the first receipt now rests on %s", key, r.SourcesOf(1)[0].Value)
		}
	}
	g.restart()
	g.clock.Advance(time.Hour)
	g.stored(6, 10)
	if got := g.reads.Load() - reads; got != 4 {
		t.Errorf("%d later reads, want one each for the four runs that were still VERIFIED", got)
	}
}

func TestAReadingForLastsThatWasCutShortIsMadeAgain(t *testing.T) {
	g := newRig(t)
	g.apply("job", atOnce+"lasts: 10m\n")
	r := g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	g.bodies.Store("a", hang)
	g.advance(10 * time.Minute)
	g.eventually("the reading", func() bool { return g.reads.Load() == 2 })
	g.stop()
	g.bodies.Store("a", wrong)
	g.restart()
	g.want(r, readback.Verified, readback.Refuted)
}

func TestAContractThatNoLongerLoadsStopsOnlyItsOwnRuns(t *testing.T) {
	g := newRig(t)
	g.apply("old", atOnce)
	open := must.Get(g.open(opening("old", "a")))
	finished := g.want(must.Get(g.claim(opening("old", "b"))), readback.Verified)
	check(g.RewriteContract(t.Context(), open.ContractDigest, "job.state", "gone(job)"))
	g.restart()

	g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	if r := g.want(must.Get(g.claim(opening("old", "a"))), readback.Unknown); g.stated(r).Cause != readback.CauseUnloadable {
		t.Error(say.Summary(&r.Run))
	}
	g.see(finished, agent, "delete_user")
	g.want(finished, readback.Verified, readback.Refuted)
	_, err := g.open(opening("old", "c"))
	if p, ok := errors.AsType[*readback.Problem](err); !ok || p.Status != http.StatusConflict || !strings.Contains(p.Error(), "gone") {
		t.Errorf("opening gives %v", err)
	}
	for _, c := range must.Get(g.Contracts(t.Context())) {
		if (c.Problem != "") != (c.Name == "old") {
			t.Errorf("%s has the problem %q", c.Name, c.Problem)
		}
	}
	g.apply("old", "settle: 0s\n")
	g.want(must.Get(g.claim(opening("old", "c"))), readback.Verified)
}
