package ledger_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/lineage/prov"
)

const allowThree = atOnce + "allow: [{operation: run, origin: here, object: job, quota: 3}]\n"

var runJob = readback.Action{Operation: "run", Origin: "here", Object: "job"}

func TestAQuotaHoldsAcrossServersAndRestarts(t *testing.T) {
	g := newRig(t)
	g.apply("limited", allowThree)
	r := must.Get(g.open(opening("limited", "k")))
	second := g.newLedger("second", g.store)
	race := func(prefix string) (granted int64) {
		var allowed atomic.Int64
		var asking sync.WaitGroup
		for i := range 16 {
			for _, server := range []*ledger.Ledger{g.Ledger, second} {
				asking.Go(func() {
					answer, err := server.Effect(t.Context(), agent, readback.EffectRequest{Run: r.ID, Key: prefix + strconv.Itoa(i), Action: runJob})
					if err != nil {
						t.Error(err)
					} else if answer.Decision == readback.PermissionAllow {
						allowed.Add(1)
					}
				})
			}
		}
		asking.Wait()
		return allowed.Load()
	}
	if n := race("a"); n != 3 {
		t.Errorf("%d grants of a quota of 3", n)
	}
	g.restart()
	if n := race("a") + race("b"); n != 0 {
		t.Errorf("%d more grants after a restart", n)
	}
	must.Get(second.Authenticate(t.Context(), r.Capability()))
	g.clock.Advance(time.Hour)
	if _, err := second.Authenticate(t.Context(), r.Capability()); err == nil {
		t.Error("the capability outlived the deadline")
	}
}

func TestAnUngrantedEffectSupersedesAStoredReceipt(t *testing.T) {
	g := newRig(t)
	g.apply("limited", allowThree)
	verified := func(key string) *record.Record {
		r := g.want(must.Get(g.claim(opening("limited", key))), readback.Verified)
		g.evict(r)
		return r
	}
	r := verified("reported")
	request := readback.EffectRequest{Run: r.ID, Key: "k", Action: runJob}
	if answer := must.Get(g.Effect(t.Context(), agent, request)); answer.Reason != readback.DenialClaimed {
		t.Error(answer)
	}
	g.want(r, readback.Verified)
	request.Outcome = readback.StatusDone
	if _, err := g.Effect(t.Context(), other, request); err == nil {
		t.Error("another agent's report was taken")
	}
	for range 2 {
		must.Get(g.Effect(t.Context(), agent, request))
	}
	g.want(r, readback.Verified, readback.Refuted)

	r = verified("stated")
	sighting := prov.Sighting{TraceID: r.TraceID, Sender: agent.Name, Effect: "run"}
	must.Get(g.Observe(t.Context(), []prov.Sighting{sighting}))
	g.want(r, readback.Verified)
	sighting.Stated = true
	must.Get(g.Observe(t.Context(), []prov.Sighting{sighting}))
	g.want(r, readback.Verified, readback.Refuted)
}
