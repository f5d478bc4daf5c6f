package limits

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
)

var small = admission.Limits{Requests: 12, Waiters: 4, BatchBytes: mib, BodyBytes: mib}

func TestOverload(t *testing.T) {
	t.Parallel()
	var store outage
	g := newRig(t, store.install, func(c *server.Config) { c.Limits, c.MaxMemory, c.Pace = small, mib, 1e6 })
	for _, part := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"batches", g.fullOfBatches},
		{"bodies", g.fullOfBodies},
		{"requests", g.fullOfRequests},
		{"waiters", g.fullOfWaiters},
		{"hung source", g.claimsForAHungSource},
		{"large sources", g.manyLargeSources},
		{"store away", func(t *testing.T) { g.floodWithoutStore(t, &store) }},
	} {
		t.Run(part.name, part.run)
		g.awaitHeld(t, "all was given back", func(requests, waiters, bytes int64) bool { return requests+waiters+bytes == 0 })
	}
}

func (g *rig) awaitHeld(t *testing.T, what string, holds func(requests, waiters, bytes int64) bool) {
	t.Helper()
	must.Eventually(t, what, func() bool { return holds(g.Service.Admission.Held()) })
}

func (g *rig) stats(t *testing.T) rpc.Stats {
	return must.Get(client.Get[rpc.Stats](t.Context(), g.Admin, "/v1/stats"))
}

// stall sends a body but not its end, which finish sends.
func (g *rig) stall(t *testing.T, target, body string, headers ...string) (finish func() answer) {
	rest, end := io.Pipe()
	t.Cleanup(func() { _ = end.Close() })
	answered := make(chan answer, 1)
	go func() {
		answered <- exchange(g.request(t.Context(), target, io.MultiReader(strings.NewReader(body), rest), headers...))
	}()
	return func() answer {
		_ = end.Close()
		return <-answered
	}
}

const large = 700 << 10 // one fits a budget, and two do not

func (g *rig) awaitLarge(t *testing.T, bodies int64) {
	t.Helper()
	g.awaitHeld(t, "the stalled bodies were read", func(_, _, bytes int64) bool { return bytes >= bodies*(large-admission.SmallBody) })
}

func (g *rig) fullOfBatches(t *testing.T) {
	before := g.stats(t).Spans
	finish := g.stall(t, "POST /v1/traces", batch(1, large), asProto)
	g.awaitLarge(t, 1)
	tryEach := func(status int, cause string) {
		packed, events := gzipped(batch(3, large)), "["+strings.Repeat(" ", large)+"]"
		g.overHTTP(t, "POST /v1/traces", batch(2, large), asProto).want(t, "HTTP", status, cause)
		g.overHTTP(t, "POST /v1/traces", packed, asProto, inGzip).want(t, "HTTP in gzip", status, cause)
		plain, packed := batch(4, large), gzipped(batch(5, large))
		g.overGRPC(t, false, len(plain), strings.NewReader(plain)).want(t, "gRPC", status, cause)
		g.overGRPC(t, true, len(packed), strings.NewReader(packed)).want(t, "gRPC in gzip", status, cause)
		g.overHTTP(t, "POST /api/v1/lineage/batch", events, asJSON).want(t, "OpenLineage", status, cause)
	}
	tryEach(429, "its share of the room for large bodies")
	other := g.as(t, "other", readback.RoleAgent)
	other.overHTTP(t, "POST /v1/traces", batch(2, large), asProto).want(t, "another token's large batch", 503, "large bodies")
	g.overHTTP(t, "POST /v1/traces", batch(6, 0), asProto).want(t, "a small batch", 200, "")
	g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("plain", "beside batches", "")+strings.Repeat(" ", large)).want(t, "a large claim", 200, "VERIFIED")
	finish().want(t, "the stalled batch", 200, "")
	if kept := g.stats(t).Spans - before; kept != 2 {
		t.Errorf("%d spans were kept, and 2 acknowledged", kept)
	}
	tryEach(200, "")
	if kept := g.stats(t).Spans - before; kept != 6 {
		t.Errorf("%d spans were kept, and 6 acknowledged", kept)
	}
}

func (g *rig) fullOfBodies(t *testing.T) {
	padding, form := strings.Repeat(" ", large), "token=x&more="+strings.Repeat("x", large)
	finishForm := g.stall(t, "POST /sign-in", form, asForm)
	g.awaitLarge(t, 1)
	g.overHTTP(t, "POST /sign-in", form, asForm).want(t, "a form", 503, "large bodies")
	finish := g.stall(t, "POST /v1/claims?wait=1m", claimJSON("plain", "stalled", "")+padding)
	g.awaitLarge(t, 2)
	second := claimJSON("plain", "second", "") + padding
	g.overHTTP(t, "POST /v1/claims", second).want(t, "a large claim", 429, "large bodies")
	g.overMCP(t, "submit_claim", second).want(t, "a large claim over MCP", 429, "large bodies")
	g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("plain", "small", "")).want(t, "a small claim", 200, "VERIFIED")
	finishForm()
	finish().want(t, "the stalled claim", 200, "VERIFIED")
	g.awaitHeld(t, "the bytes were given back", func(_, _, bytes int64) bool { return bytes == 0 })
	g.overHTTP(t, "POST /v1/claims?wait=1m", second).want(t, "the large claim again", 200, "VERIFIED")
}

func (g *rig) fullOfRequests(t *testing.T) {
	var stalled []func() answer
	last := g.as(t, "last", readback.RoleAgent)
	for i := range small.Requests - 1 {
		stalled = append(stalled, g.stall(t, "POST /v1/runs", fmt.Sprintf(`{"contract":"plain","key":"slow %d"}`, i)))
	}
	g.awaitHeld(t, "all but one had come", func(requests, _, _ int64) bool { return requests == small.Requests-1 })
	var past answer
	must.Eventually(t, "the token had its share", func() bool {
		past = g.overHTTP(t, "GET /v1/contracts", "")
		return past.status != 200
	})
	past.want(t, "one more of that token's", 429, "its share of the requests")
	g.awaitHeld(t, "that one had left", func(requests, _, _ int64) bool { return requests == small.Requests-1 })
	stalled = append(stalled, last.stall(t, "POST /v1/runs", `{"contract":"plain","key":"last"}`))
	g.awaitHeld(t, "the server was full", func(requests, _, _ int64) bool { return requests == small.Requests })
	g.overHTTP(t, "POST /v1/claims", claimJSON("plain", "extra", "")).want(t, "a claim", 503, "requests in hand")
	g.overHTTP(t, "POST /v1/traces", batch(7, 0), asProto).want(t, "spans", 503, "requests in hand")
	g.overGRPC(t, false, 0, strings.NewReader("")).want(t, "gRPC", 503, "requests in hand")
	must.Eventually(t, "the probe is answered", func() bool { return g.overHTTP(t, "GET /readyz", "").status == 200 })
	for _, finish := range stalled {
		finish().want(t, "a stalled opening", 200, `"open"`)
	}
}

// hang adds a contract whose source answers only after release.
func (g *rig) hang(t *testing.T, name string) (release func()) {
	released, release := context.WithCancel(t.Context())
	g.contract(t, name, func(w http.ResponseWriter, _ *http.Request) {
		<-released.Done()
		reply(w, "[1]")
	})
	return release
}

func runOf(a answer) (run readback.Run) {
	must.Get(0, wire.Unmarshal([]byte(a.body), &run))
	return run
}

func (g *rig) wantVerified(t *testing.T, ids []readback.RunID) {
	t.Helper()
	for _, id := range ids {
		if run := g.Finished(t, id); *run.Verdict != readback.Verified || len(run.Receipts) != 1 {
			t.Errorf("%s, with %d receipts: %s", run.Verdict, len(run.Receipts), run.Summary)
		}
	}
}

func (g *rig) fullOfWaiters(t *testing.T) {
	done := runOf(g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("plain", "done", "")))
	release := g.hang(t, "awaited")
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer release()
	for range small.Waiters {
		waiting.Go(func() {
			g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("awaited", "k", "")).want(t, "a waiter", 200, "VERIFIED")
		})
	}
	g.awaitHeld(t, "all were waiting", func(_, waiters, _ int64) bool { return waiters == small.Waiters })
	kept := g.overHTTP(t, "POST /v1/claims?wait=5m", claimJSON("awaited", "extra", ""))
	kept.want(t, "a claim that cannot wait", 202, "verifying")
	id := runOf(kept).ID
	g.overHTTP(t, "GET "+client.RunPath(id, "?wait=5m"), "").want(t, "one more waiter", 429, "waiting for verdicts")
	g.overNATS(rpc.SubjectRuns, fmt.Sprintf(`{"run":%q,"wait":"5m"}`, id)).want(t, "one more over NATS", 429, "waiting for verdicts")
	g.overHTTP(t, "GET "+client.RunPath(done.ID, "?wait=5m"), "").want(t, "a finished run", 200, "VERIFIED")
	release()
	waiting.Wait()
	g.wantVerified(t, []readback.RunID{id})
}

// claimUntilRefused gives the runs that were acknowledged, and the claim that was not.
func (g *rig) claimUntilRefused(t *testing.T, contract string) (ids []readback.RunID, refused string) {
	t.Helper()
	const size = 30 << 10
	for len(ids) <= mib/size {
		claim := claimJSON(contract, fmt.Sprint("flood ", len(ids)), `,"output":{"text":"`+strings.Repeat("x", size)+`"}`)
		got := g.overNATS(rpc.SubjectClaims, claim)
		if got.status >= http.StatusBadRequest && len(ids) > 0 {
			got.want(t, "a claim over NATS", 429, "unfinished and unstored")
			return ids, claim
		}
		ids = append(ids, runOf(got).ID)
	}
	t.Fatal("the ledger took more than its memory holds")
	return nil, ""
}

func (g *rig) wantResumed(t *testing.T, ids []readback.RunID, refused string) {
	t.Helper()
	g.wantVerified(t, ids)
	var got answer
	must.Eventually(t, "the refused claim was taken", func() bool {
		got = g.overHTTP(t, "POST /v1/claims?wait=1m", refused)
		return !got.retry
	})
	got.want(t, "the refused claim", 200, "VERIFIED")
	g.stats(t) // waits for the store, which frees the ledger's memory
}

func (g *rig) claimsForAHungSource(t *testing.T) {
	release := g.hang(t, "hung")
	defer release()
	g.stats(t)
	ids, refused := g.claimUntilRefused(t, "hung")
	release()
	g.wantResumed(t, ids, refused)
}

// Each reading has a large source and, once it has read that, stops at a small one: its evidence stays in memory meanwhile.
func (g *rig) manyLargeSources(t *testing.T) {
	const room, contracts, runs = 8, 3, 5
	released, release := context.WithCancel(t.Context())
	defer release()
	var holding, began atomic.Int64
	source := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			began.Add(1)
			reply(w, "[1]"+strings.Repeat(" ", mib))
			return
		}
		if holding.Add(1) > room && released.Err() == nil {
			t.Errorf("more than %d large readings were held at once", room)
		}
		<-released.Done()
		reply(w, "[1]")
	}
	var ids []readback.RunID
	for c := range contracts {
		name := fmt.Sprint("large", c)
		g.contractOn(t, name, "vars: {n: size(first)}, http: {url: '%[2]s/{n}'}}, first: {http: {url: '%[2]s/'}", source)
		for key := range runs {
			ids = append(ids, runOf(g.overNATS(rpc.SubjectClaims, claimJSON(name, fmt.Sprint(key), ""))).ID)
		}
	}
	must.Eventually(t, "the room was full", func() bool { return holding.Load() >= room && began.Load() >= contracts*runs })
	g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("plain", "beside large", "")).want(t, "a small reading", 200, "VERIFIED")
	release()
	g.wantVerified(t, ids)
}

// An outage holds back all that a server writes to its ClickHouse, while it is locked.
type outage struct{ sync.RWMutex }

func (o *outage) install(c *server.Config) {
	dial := c.ClickHouse.DialContext
	c.ClickHouse.DialContext = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		return heldConn{conn, o}, err
	}
}

type heldConn struct {
	net.Conn

	outage *outage
}

func (c heldConn) Write(p []byte) (int, error) {
	c.outage.RLock()
	defer c.outage.RUnlock()
	return c.Conn.Write(p)
}

func (g *rig) floodWithoutStore(t *testing.T, store *outage) {
	const batches, size = 11, 7*mib - 1024
	before := g.stats(t)
	store.Lock()
	resume := sync.OnceFunc(store.Unlock)
	defer resume()
	ids, refused := g.claimUntilRefused(t, "plain")

	answers := make(chan answer, batches)
	for i := range batches {
		go func() { answers <- g.overNATS(rpc.SubjectSpans, batch(100+i, size)) }()
	}
	// The journal takes what there is room for, and no sender waits for the store.
	var acknowledged uint64
	for range batches {
		if got := <-answers; got.status == http.StatusOK {
			acknowledged++
		} else {
			got.want(t, "a batch past the room", 429, "again")
		}
	}
	resume()
	g.wantResumed(t, ids, refused)
	after := g.stats(t)
	if kept := after.Spans - before.Spans; acknowledged == 0 || kept != acknowledged {
		t.Errorf("%d spans were acknowledged and %d kept", acknowledged, kept)
	}
	if kept := after.Receipts - before.Receipts; kept != uint64(len(ids)+1) {
		t.Errorf("%d claims were acknowledged and %d receipts stored", len(ids)+1, kept)
	}
}
