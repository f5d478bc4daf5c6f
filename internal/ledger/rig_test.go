package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/record/spanblock"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/worker"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	patience = 30 * time.Second

	toDo    = `{"state":"to do"}`
	done    = `{"state":"done"}`
	pending = `{"state":"pending"}`
	wrong   = `{"state":"wrong"}`
	hang    = "hang"

	atOnce = "settle: 0s\nwithin: 0s\n"
)

var (
	agent = readback.Token{Name: "agent", Role: readback.RoleAgent}
	other = readback.Token{Name: "other", Role: readback.RoleAgent}

	errOutage = errors.New("outage")
)

// faultyStore is the real store, with switches.
type faultyStore struct {
	*store.Store
	down atomic.Bool
	// torn keeps a projection's rows but not its watermark.
	torn atomic.Bool
	// hung fails one lookup, and never answers later ones.
	hung  atomic.Bool
	finds atomic.Int64
	// refusals counts the projections that met a store that was down.
	refusals atomic.Int64
	// noSpans refuses only the inserts of spans, which spanRefusals counts.
	noSpans      atomic.Bool
	spanRefusals atomic.Int64
}

func (s *faultyStore) Project(ctx context.Context, through uint64, events record.Events) error {
	switch {
	case s.down.Load():
		s.refusals.Add(1)
		return errOutage
	case s.torn.Load():
		return errors.Join(errOutage, s.Store.Project(ctx, 0, record.Events{Runs: events.Runs, Leaves: events.Leaves}))
	}
	return s.Store.Project(ctx, through, events)
}

func (s *faultyStore) InsertSpanBlocks(ctx context.Context, blocks []spanblock.Block) error {
	if s.noSpans.Load() {
		s.spanRefusals.Add(1)
		return errOutage
	}
	return s.Store.InsertSpanBlocks(ctx, blocks)
}

func (s *faultyStore) Find(ctx context.Context, handles []record.Handle) ([]*record.Record, error) {
	if s.hung.Load() && s.finds.Add(1) > 1 {
		<-ctx.Done()
	}
	if s.down.Load() || s.hung.Load() {
		return nil, errOutage
	}
	return s.Store.Find(ctx, handles)
}

// A rig is a ledger on real NATS and ClickHouse, with real verifiers and a source that the test sets.
type rig struct {
	*ledger.Ledger
	t           *testing.T
	nc          *nats.Conn
	store       *faultyStore
	clock       *clockwork.FakeClock
	verifier    ledger.Verifier
	contentKey  record.ContentKey
	memory      int
	spanBacklog int
	stop        func()

	url    string
	bodies sync.Map // by path
	reads  atomic.Int64
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newRig(t *testing.T, options ...func(*rig)) *rig {
	t.Parallel()
	return startRig(t, options...)
}

func startRig(t *testing.T, options ...func(*rig)) *rig {
	g := &rig{t: t, nc: testkit.NATS(t), clock: clockwork.NewFakeClock()}
	g.store = &faultyStore{Store: must.Get(store.Open(t.Context(), testkit.ClickHouse(t)))}
	t.Cleanup(func() { g.store.Close() })
	source := httptest.NewServer(http.HandlerFunc(g.answer))
	t.Cleanup(source.Close)
	g.url, g.verifier = source.URL, worker.Queue{NATS: g.nc}

	log := slog.New(slog.DiscardHandler)
	evidence := bus.NewServer(t.Context(), g.nc, log)
	t.Cleanup(evidence.Close)
	check(blob.Serve(evidence, g.store))
	verifier := verifiers.New(verifiers.Config{Clock: g.clock})
	t.Cleanup(verifier.Close)
	t.Cleanup(must.Get(worker.Start(t.Context(), g.nc, verifier, log)).Stop)
	for _, option := range options {
		option(g)
	}
	g.restart()
	for _, token := range []readback.Token{agent, other} {
		_, _, err := g.CreateToken(t.Context(), token.Name, token.Role)
		check(err)
	}
	g.apply("job", atOnce)
	return g
}

func (g *rig) answer(w http.ResponseWriter, r *http.Request) {
	body, _ := g.bodies.LoadOrStore(r.URL.Path[1:], done)
	g.reads.Add(1)
	switch body {
	case hang:
		<-r.Context().Done()
	case "":
		w.WriteHeader(http.StatusUnauthorized)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body.(string))
	}
}

var firstKey = must.Get(receipts.LoadSigner(must.Get(receipts.NewKey())))

func (g *rig) newLedger(name string, store ledger.Store) *ledger.Ledger {
	return must.Get(ledger.New(ledger.Config{
		Server: name, NATS: g.nc, Store: store, Verifier: g.verifier, Signer: firstKey, ContentKey: g.contentKey,
		Clock: g.clock, MaxMemory: g.memory, MaxSpanBacklog: g.spanBacklog, Log: slog.New(slog.NewTextHandler(g.t.Output(), nil)),
	}))
}

func (g *rig) run(l *ledger.Ledger) (stop func()) {
	ctx, cancel := context.WithCancel(g.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := l.Run(ctx); err != nil {
			g.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	g.t.Cleanup(stop)
	return stop
}

func (g *rig) restart() {
	if g.stop != nil {
		g.stop()
	}
	g.Ledger = g.newLedger("first", g.store)
	g.stop = g.run(g.Ledger)
	g.eventually("a writer", g.Indexed)
}

func (g *rig) eventually(what string, holds func() bool) {
	g.t.Helper()
	must.Eventually(g.t, what, func() bool { return holds() })
}

// apply adds a contract whose source is the body stored under the run's param `at`.
func (g *rig) apply(name, settings string, moreChecks ...string) {
	text := fmt.Sprintf(`name: %s
%sparams: {at: string}
forbid: ["delete_*"]
effects: optional
sources: {job: {http: {url: "%s/{at}"}}}
checks:
  - {name: done, expect: "job.state == 'done'", pending: "job.state == 'pending'"}
`, name, settings, g.url)
	for _, expect := range moreChecks {
		text += fmt.Sprintf("  - {name: %q, expect: %[1]q}\n", expect)
	}
	must.Get(g.ApplyContract(g.t.Context(), agent, must.Get(rungs.Format.Parse("", []byte(text)))))
}

func opening(contract, key string) readback.Opening {
	return readback.Opening{Contract: contract, Key: key, Params: fmt.Appendf(nil, `{"at":%q}`, key)}
}

// open does the work straight after the opening, unless the test has set the source itself.
func (g *rig) open(o readback.Opening) (*record.Record, error) {
	if _, set := g.bodies.LoadOrStore(o.Key, toDo); !set {
		defer g.bodies.Store(o.Key, done)
	}
	return g.Open(g.t.Context(), agent, o)
}

func (g *rig) claim(o readback.Opening) (*record.Record, error) {
	return g.Claim(g.t.Context(), agent, readback.ClaimRequest{Opening: o, Status: readback.StatusDone})
}

func (g *rig) get(r *record.Record) *record.Record {
	return must.Get(g.Record(g.t.Context(), agent, r.ID, 0))
}

// want waits for the run to finish, with exactly these receipts.
func (g *rig) want(r *record.Record, verdicts ...readback.Verdict) *record.Record {
	g.t.Helper()
	r = must.Get(g.Record(g.t.Context(), agent, r.ID, patience))
	var got []readback.Verdict
	for _, receipt := range r.Receipts {
		got = append(got, receipt.Verdict)
	}
	if fmt.Sprint(got) != fmt.Sprint(verdicts) || *r.Verdict != got[len(got)-1] {
		g.t.Fatalf("run %s has receipts %v, want %v; checks %+v", r.Key, got, verdicts, r.Checks)
	}
	return r
}

// status gives a check of a call's refusal.
func (g *rig) status(want int) func(*record.Record, error) {
	return func(_ *record.Record, err error) {
		g.t.Helper()
		if p, ok := errors.AsType[*readback.Problem](err); !ok || p.Status != want {
			g.t.Fatalf("got %v, want status %d", err, want)
		}
	}
}

func (g *rig) evict(r *record.Record) {
	g.eventually("eviction", func() bool { return g.Sync(g.t.Context()) == nil && !g.Holds(r.ID) })
}

// stored checks the rows, and that the log has no gap.
func (g *rig) stored(runs, leaves uint64) {
	g.t.Helper()
	g.eventually("the projection", func() bool { return g.Sync(g.t.Context()) == nil })
	if stats := must.Get(g.store.Stats(g.t.Context())); stats.Runs != runs || stats.Receipts != leaves {
		g.t.Fatalf("stored %+v, want %d runs and %d receipts", stats, runs, leaves)
	}
	numbered := map[uint64]bool{}
	for _, r := range must.Get(g.store.Records(g.t.Context(), must.Get(g.store.Search(g.t.Context(), rpc.RunFilter{Limit: int(runs)}, "")))) {
		for _, receipt := range r.Receipts {
			numbered[receipt.Leaf] = true
		}
	}
	for leaf := range leaves {
		if !numbered[leaf] {
			g.t.Fatalf("no receipt is leaf %d", leaf)
		}
	}
}

// advance moves the clock once the ledger is waiting on it.
func (g *rig) advance(d time.Duration) {
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	check(g.clock.BlockUntilContext(ctx, 1))
	g.clock.Advance(d)
}

// holdsBack checks that the ledger comes to wait on the clock, and not to the run's verdict.
func (g *rig) holdsBack(r *record.Record) {
	g.t.Helper()
	ctx, cancel := context.WithCancel(g.t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		_, _ = g.Record(ctx, agent, r.ID, patience)
		cancel()
	})
	if g.clock.BlockUntilContext(ctx, 1) != nil {
		g.t.Fatalf("run %s was judged without waiting", r.Key)
	}
}

// waitingAfter checks that the ledger is waiting on the clock, having read so many times.
func (g *rig) waitingAfter(reads int64) {
	g.t.Helper()
	g.advance(0)
	if got := g.reads.Load(); got != reads {
		g.t.Fatalf("%d reads, want %d", got, reads)
	}
}

func (g *rig) see(r *record.Record, sender readback.Token, effect string) {
	must.Get(g.Observe(g.t.Context(), []prov.Sighting{{TraceID: r.TraceID, SpanID: "00000000000000a1", Sender: sender.Name, Effect: effect}}))
}
