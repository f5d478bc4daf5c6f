package ledger_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/receipts"
)

const trace = "0af7651916cd43dd8448eb211c80319c"

func TestAKeyNamesOneRunForGood(t *testing.T) {
	g := newRig(t)
	first := g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	for _, then := range []func(){func() {}, func() { g.evict(first) }, g.restart, func() { g.apply("job", "settle: 9s\n") }} {
		then()
		for _, r := range []*record.Record{must.Get(g.open(opening("job", "a"))), must.Get(g.claim(opening("job", "a")))} {
			if string(r.Bytes()) != string(first.Bytes()) {
				t.Fatalf("got another run: %s", r.Bytes())
			}
		}
		conflict := g.status(http.StatusConflict)
		for _, change := range []func(*readback.Opening){
			func(o *readback.Opening) { o.Params = []byte(`{"at":"b"}`) },
			func(o *readback.Opening) { o.Versions = readback.Versions{"model": "2"} },
			func(o *readback.Opening) { o.TraceID = trace },
			func(o *readback.Opening) { o.Parent = first.ID },
			func(o *readback.Opening) { o.Agent = other.Name },
			func(o *readback.Opening) { o.Negative = true },
		} {
			o := opening("job", "a")
			change(&o)
			conflict(g.open(o))
		}
		conflict(g.Open(t.Context(), other, opening("job", "a")))
		conflict(g.Claim(t.Context(), agent, readback.ClaimRequest{Run: first.ID, Status: readback.StatusFailed}))
	}
	g.stored(1, 1)
}

func TestNothingIsReadBeforeSettle(t *testing.T) {
	g := newRig(t)
	g.apply("job", "settle: 5s\n")
	r := must.Get(g.claim(opening("job", "a")))
	g.holdsBack(r)
	g.advance(5*time.Second - 1)
	g.waitingAfter(0)
	g.bodies.Store("a", wrong)
	g.advance(1)
	g.want(r, readback.Refuted)
}

func TestUnknownComesOnlyOnceWithinIsUsedUp(t *testing.T) {
	g := newRig(t)
	g.apply("job", "settle: 0s\nwithin: 20s\n")
	g.bodies.Store("a", "")
	r := must.Get(g.claim(opening("job", "a")))
	for range 200 {
		g.advance(100 * time.Millisecond)
	}
	r = g.want(r, readback.Unknown)
	if reads := g.reads.Load(); reads < 5 || reads > 14 || r.Sources[0].Reason != readback.ReasonAuth {
		t.Errorf("%d reads, ending in %+v", reads, r.Sources)
	}
}

func TestSettleAppliesAgainWhenPendingClears(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"one writer":       func(g *rig) { g.advance(time.Second) },
		"across a restart": func(g *rig) { g.stop(); g.clock.Advance(time.Second); g.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.apply("job", "settle: 5s\n")
			g.bodies.Store("a", pending)
			r := must.Get(g.claim(opening("job", "a")))
			g.advance(5 * time.Second)
			g.waitingAfter(1)
			g.bodies.Store("a", done)
			between(g)
			g.holdsBack(r)
			g.advance(5*time.Second - 1)
			g.waitingAfter(2)
			g.bodies.Store("a", wrong)
			g.advance(1)
			g.want(r, readback.Refuted)
		})
	}
}

func TestARunWithNoClaimIsJudgedAtItsDeadline(t *testing.T) {
	g := newRig(t)
	r := must.Get(g.open(opening("job", "a")))
	must.Get(g.open(opening("job", "hung")))
	g.bodies.Store("hung", hang)
	g.restart()
	g.advance(time.Hour - 1)
	g.waitingAfter(2)
	g.advance(2)
	g.want(r, readback.Verified)
	g.status(http.StatusConflict)(g.claim(opening("job", "a")))
	g.status(http.StatusConflict)(g.claim(opening("job", "hung")))
}

func TestForbiddenEffects(t *testing.T) {
	g := newRig(t)
	early := must.Get(g.open(opening("job", "early")))
	g.see(early, agent, "delete_user")
	g.want(must.Get(g.claim(opening("job", "early"))), readback.Refuted)

	clean := must.Get(g.open(opening("job", "clean")))
	g.see(clean, other, "delete_user")
	g.see(clean, agent, "read_user")
	g.want(must.Get(g.claim(opening("job", "clean"))), readback.Verified)
	g.see(clean, other, "delete_user")
	g.want(clean, readback.Verified)

	now := time.Now()
	check(g.store.InsertSpans(t.Context(), []prov.Span{
		{TraceID: trace, SpanID: "00000000000000a1", Sender: agent.Name, Effect: "delete_user", Start: now, End: now},
	}))
	traced := opening("job", "traced")
	traced.TraceID = trace
	g.want(must.Get(g.claim(traced)), readback.Refuted)
	g.stored(3, 3)
}

func TestAnEffectThatNamesNoExistingRunPutsItsTraceInDoubt(t *testing.T) {
	const nobody readback.RunID = "0f8fad5b-d9cb-469f-a165-70867728950e"
	g := newRig(t)
	name := func(r *record.Record, run readback.RunID) {
		check(g.store.InsertSpans(t.Context(), []prov.Span{{TraceID: r.TraceID, Run: run, SpanID: "00000000000000a1", Sender: agent.Name, Effect: "delete_user"}}))
		must.Get(g.Observe(t.Context(), []prov.Sighting{{TraceID: r.TraceID, Run: run, SpanID: "00000000000000a1", Sender: agent.Name, Effect: "delete_user"}}))
	}
	name(must.Get(g.open(opening("job", "early"))), nobody)
	g.want(must.Get(g.claim(opening("job", "early"))), readback.Unknown)

	late := g.want(must.Get(g.claim(opening("job", "late"))), readback.Verified)
	g.evict(late)
	name(late, nobody)
	g.want(late, readback.Verified, readback.Unknown)

	// A sibling that is only in the store exists all the same, and keeps its effect to itself.
	first, second := opening("job", "first"), opening("job", "second")
	first.TraceID, second.TraceID = strings.Repeat("7", 32), strings.Repeat("7", 32)
	sibling := g.want(must.Get(g.claim(first)), readback.Verified)
	g.evict(sibling)
	name(must.Get(g.open(second)), sibling.ID)
	g.want(must.Get(g.claim(second)), readback.Verified)
	g.want(sibling, readback.Verified, readback.Refuted)

	check(g.store.InsertSpans(t.Context(), []prov.Span{
		{TraceID: trace, SpanID: "00000000000000a1", Run: nobody, Sender: agent.Name, Effect: "delete_user"},
	}))
	traced := opening("job", "traced")
	traced.TraceID = trace
	g.want(must.Get(g.claim(traced)), readback.Unknown)
}

func TestALateForbiddenEffectSupersedesOnce(t *testing.T) {
	g := newRig(t)
	open := must.Get(g.open(opening("job", "open")))
	lookalike := opening("job", "lookalike")
	lookalike.TraceID = strings.ReplaceAll(string(open.ID), "-", "")
	for _, o := range []readback.Opening{opening("job", "held"), opening("job", "evicted"), lookalike} {
		g.store.torn.Store(o.Key == "held")
		r := g.want(must.Get(g.claim(o)), readback.Verified)
		if o.Key != "held" {
			g.evict(r)
		}
		g.see(r, agent, "delete_user")
		g.see(r, agent, "delete_team")
		if after := g.want(r, readback.Verified, readback.Refuted); after.Receipts[0].Digest != r.Receipts[0].Digest {
			t.Error("the first receipt changed")
		}
	}
	g.stored(4, 6)
}

func TestReadAtOpening(t *testing.T) {
	g := newRig(t)
	g.apply("job", atOnce, "before.job.state == 'wrong'", "size(job.pad) == size(before.job.pad)")
	g.bodies.Store("a", "")
	g.status(http.StatusFailedDependency)(g.open(opening("job", "a")))
	g.status(http.StatusUnprocessableEntity)(g.claim(opening("job", "a")))
	g.stored(0, 0)
	for key, size := range map[string]int{"a": 1, "several-parts": 5 << 20} {
		pad := `{"pad":"` + strings.Repeat("x", size) + `",`
		g.bodies.Store(key, pad+wrong[1:])
		must.Get(g.open(opening("job", key)))
		g.bodies.Store(key, pad+done[1:])
		r := g.want(must.Get(g.claim(opening("job", key))), readback.Verified)
		for body, e := range map[string]readback.Evidence{wrong: r.Before[0], done: r.Sources[0]} {
			if got := must.Get(blob.Fetch(t.Context(), g.store, r.ID, r.Salt, e)); string(got.Value) != pad+body[1:] {
				t.Errorf("%s: the evidence came back as %.60s", key, got.Value)
			}
		}
		if len(r.Bytes()) > 64<<10 {
			t.Errorf("%s: the record has %d bytes", key, len(r.Bytes()))
		}
	}
}

func TestARunWithNoRoomForItsFindingsIsNotAcknowledged(t *testing.T) {
	g := newRig(t)
	o := opening("job", "a")
	o.Params = fmt.Appendf(nil, `{"at":%q}`, strings.Repeat("x", 4<<20))
	g.status(http.StatusRequestEntityTooLarge)(g.claim(o))
	g.stored(0, 0)
}

func TestAHungSourceHoldsUpNoOtherContract(t *testing.T) {
	g := newRig(t)
	g.apply("stuck", atOnce)
	g.bodies.Store("hung", hang)
	var stuck *record.Record
	for i := range 20 {
		o := opening("stuck", "hung")
		o.Key = fmt.Sprint(i)
		stuck = must.Get(g.claim(o))
	}
	g.eventually("the hung reads", func() bool { return g.reads.Load() > 0 })
	g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	if g.get(stuck).Verdict != nil {
		t.Error("the other contract's receipt waited for the hung reads to end")
	}
}

// lossy loses the first readings.
type lossy struct {
	ledger.Verifier
	losses  atomic.Int64
	suspect atomic.Bool // whether the last task was
}

func (v *lossy) Verify(ctx context.Context, task reading.Task) (readback.Judgement, error) {
	v.suspect.Store(task.Suspect)
	if v.losses.Add(-1) >= 0 {
		return readback.Judgement{}, reading.ErrVerifierLost
	}
	return v.Verifier.Verify(ctx, task)
}

func TestALostVerifierIsReplacedButNotForEver(t *testing.T) {
	must.BeLong(t)
	v := &lossy{}
	g := newRig(t, func(g *rig) { v.Verifier, g.verifier = g.verifier, v })
	v.losses.Store(2)
	g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	v.losses.Store(1000)
	if r := g.want(must.Get(g.claim(opening("job", "b"))), readback.Unknown); r.Sources[0].Reason != readback.ReasonUnreachable {
		t.Errorf("sources: %+v", r.Sources)
	}
	if !v.suspect.Load() {
		t.Error("the run was given up on losses that a paused worker could have caused")
	}
}

func TestTalliesEqualARecount(t *testing.T) {
	g := newRig(t)
	all := map[readback.RunID]*record.Record{}
	recount := func(t rapid.TB) (leaves uint64) {
		want := map[string]readback.Counts{}
		for _, r := range all {
			leaves += uint64(len(r.Receipts))
			c := want[r.Versions["model"]]
			for n, is := range map[*int]bool{
				&c.Unfinished: r.Verdict == nil, &c.Runs: r.Verdict != nil, &c.FalseDone: r.FalseDone(),
				&c.Verified: r.Verdict != nil && *r.Verdict == readback.Verified,
				&c.Failures: r.Verdict != nil && *r.Verdict == readback.Refuted,
				&c.Unknown:  r.Verdict != nil && *r.Verdict == readback.Unknown,
			} {
				if is {
					*n++
				}
			}
			want[r.Versions["model"]] = c
		}
		got := map[string]readback.Counts{}
		for _, s := range must.Get(g.Families(g.t.Context(), "job"))[0].Registrations {
			got[s.Versions["model"]] = s.Counts
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("tallies %v, recount %v", got, want)
		}
		return leaves
	}
	rapid.Check(t, func(t *rapid.T) {
		o := opening("job", fmt.Sprint(len(all)))
		o.Versions = readback.Versions{"model": rapid.SampledFrom([]string{"a", "b"}).Draw(t, "model")}
		r := must.Get(g.open(o))
		g.bodies.Store(o.Key, rapid.SampledFrom([]string{done, wrong, pending}).Draw(t, "world"))
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"claim", "read_user", "delete_user"}), 0, 4).Draw(t, "steps") {
			if step == "claim" {
				must.Get(g.claim(o))
			} else {
				g.see(r, agent, step)
			}
		}
		if r = g.get(r); r.Claim != nil {
			r = must.Get(g.Record(g.t.Context(), agent, r.ID, patience))
		}
		all[r.ID] = r
		recount(t)
	})
	g.restart()
	g.stored(uint64(len(all)), recount(t))
}

func TestAwkwardTextSurvivesTheJournal(t *testing.T) {
	g := newRig(t)
	g.apply("job", atOnce, "before.job.note == job.note")
	const body = `{ "state": %q, "note": "<&\u2028\u00e9\/", "n": 1.50 }`
	g.bodies.Store("a", fmt.Sprintf(body, "to do"))
	must.Get(g.open(opening("job", "a")))
	g.bodies.Store("a", fmt.Sprintf(body, "done"))
	g.restart()
	r := g.want(must.Get(g.claim(opening("job", "a"))), readback.Verified)
	g.evict(r)
	r = g.get(r)
	for _, e := range []readback.Evidence{r.Before[0], r.Sources[0]} {
		if receipts.Digest(r.Salt, e.Value) != e.Digest {
			t.Errorf("%s no longer matches its digest", e.Value)
		}
	}
	statement := must.Get(receipts.Verify(must.Get(g.store.Leaf(t.Context(), 0)), g.Signer.PublicKeyPEM()))
	check(statement.CheckSubject(receipts.Subject(&r.Run, r.Salt)))
}
