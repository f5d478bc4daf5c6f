package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// A claim is never sent again once it is acknowledged, so one that the server lost stays lost.
func TestAcknowledgedClaimsOutliveKills(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	const claims, senders = 2000, 32
	w := world.New()
	site := httptest.NewServer(w)
	defer site.Close()
	requests, truth := make([]world.Request, claims), map[string]readback.Verdict{}
	for i := range requests {
		requests[i] = world.NewRequest(fmt.Sprint("order-", i), 100)
		truth[requests[i].Order] = readback.Refuted
		if i%3 != 0 {
			w.Put(requests[i])
			truth[requests[i].Order] = readback.Verified
		} else {
			w.Put(world.NewRequest(requests[i].Order, 99))
		}
	}

	data := t.TempDir()
	p := startProcess(t, data)
	_, err := p.admin.Apply(t.Context(), world.RefundContract(site.URL, 0, 10*time.Minute))
	must.OK(t, err)
	agent, err := p.admin.CreateToken(t.Context(), "agent", readback.RoleAgent)
	must.OK(t, err)
	var current atomic.Pointer[link]
	current.Store(linkTo(t, p, agent))

	ctx, cancel := context.WithTimeout(t.Context(), 5*servertest.Patience)
	var sending sync.WaitGroup
	defer func() { cancel(); current.Load().cut(); sending.Wait() }()
	var next, retries atomic.Int64
	answers, acknowledged := make([]readback.Run, claims), make(chan struct{})
	send := func(i int64) (err error) {
		switch l := current.Load(); {
		case i%2 == 1:
			answers[i], err = l.claimOverNATS(claimOf(requests[i]))
		case i%10 == 0: // a receipt that was shown must be the one that lasts
			answers[i], err = l.http.Claim(l.ctx, claimOf(requests[i]), time.Second)
		default:
			answers[i], err = l.http.Claim(l.ctx, claimOf(requests[i]), 0)
		}
		return err
	}
	for range senders {
		sending.Go(func() {
			for i := next.Add(1) - 1; i < claims && ctx.Err() == nil; i = next.Add(1) - 1 {
				for err := send(i); err != nil && ctx.Err() == nil; err = send(i) {
					if problem, ok := errors.AsType[*readback.Problem](err); ok && !problem.Temporary() {
						t.Errorf("claim %d was refused for good: %v", i, err)
						cancel()
					}
					retries.Add(1)
					time.Sleep(50 * time.Millisecond)
				}
				select {
				case acknowledged <- struct{}{}:
				case <-ctx.Done():
				}
			}
		})
	}

	killEngine := func() {
		// Claims are taken while the engine is away, so it may not be back from the last kill yet.
		for range must.Poll(t, "the engine is back") {
			text, _ := os.ReadFile(filepath.Join(data, "clickhouse", "pid"))
			if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil {
				return
			}
		}
	}
	restart := func() {
		p.kill(t)
		current.Load().cut()
		p = startProcess(t, data)
		current.Store(linkTo(t, p, agent))
	}
	for n := 1; n <= claims; n++ {
		select {
		case <-acknowledged:
		case <-ctx.Done():
			t.Fatalf("only %d claims were acknowledged", n-1)
		}
		switch n {
		case 500, claims:
			restart()
		case 1000:
			killEngine()
		case 1500:
			killEngine()
			restart()
		}
	}
	if retries.Load() == 0 {
		t.Error("no sender had to retry, so the kills missed the stream")
	}

	leaves, shown := map[uint64]bool{}, 0
	for i, answer := range answers {
		run, err := p.admin.Run(ctx, answer.ID, servertest.Patience)
		if err != nil || len(run.Receipts) != 1 || run.Key != requests[i].Order || *run.Verdict != truth[run.Key] {
			t.Fatalf("claim %d: want one %s receipt, got %+v: %v", i, truth[requests[i].Order], run, err)
		}
		if !run.Claim.At.Equal(answer.Claim.At) {
			t.Errorf("claim %d was acknowledged at %s, but is kept at %s", i, answer.Claim.At, run.Claim.At)
		}
		if len(answer.Receipts) > 0 {
			if shown++; answer.Receipts[0].Digest != run.Receipts[0].Digest {
				t.Errorf("claim %d: its receipt changed", i)
			}
		}
		leaves[run.Receipts[0].Leaf] = true
	}
	stats, err := client.Get[rpc.Stats](ctx, p.admin, "/v1/stats")
	if want := (rpc.Stats{Runs: claims, Receipts: claims}); err != nil || stats != want || len(leaves) != claims {
		t.Errorf("stats are %+v with %d distinct leaves, want %+v: %v", stats, len(leaves), want, err)
	}
	family, err := client.Get[readback.Family](ctx, p.admin, "/v1/families/payments.refund")
	must.OK(t, err)
	const refuted = (claims + 2) / 3
	if got, want := family.Registrations[0].Counts, (readback.Counts{Runs: claims, Verified: claims - refuted, Failures: refuted, FalseDone: refuted}); got != want {
		t.Errorf("the family counts %+v, want %+v", got, want)
	}
	t.Logf("%d retries; %d receipts were shown before the last kill", retries.Load(), shown)
}
