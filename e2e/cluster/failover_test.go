package cluster

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/receipts/audit"
)

var failovers = flag.Int("failovers", 0, "how many failovers of each kind TestFailoverTime measures")

const (
	journal     = "READBACK_JOURNAL"
	vaultStream = "KV_readback-vault"
	// claimEvery paces the load. It is also the error of a measured time.
	claimEvery = 50 * time.Millisecond
)

// A load is one agent that claims through the Go SDK, each time once the last claim is acknowledged. Every other claim is false.
type load struct {
	stop func()

	mu     sync.Mutex
	claims []acknowledged
}

type acknowledged struct {
	id       readback.RunID
	want     readback.Verdict
	sent, at time.Time
}

func (s *site) startLoad(t *testing.T) *load {
	agent := get(client.Connect(s.nodes.URL(), "load", s.token(t, "load", readback.RoleAgent),
		nats.RootCAs(s.ca.Cert), nats.ClientCert(s.trust.NATSCert, s.trust.NATSKey), nats.Timeout(patience)))(t)
	t.Cleanup(func() { _ = agent.Close() })
	done := make(chan struct{})
	var sending sync.WaitGroup
	l := &load{stop: sync.OnceFunc(func() { close(done); sending.Wait() })}
	t.Cleanup(l.stop)
	sending.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			case <-time.After(claimEvery):
			}
			request, a := world.NewRequest(fmt.Sprint("load-", i), 100), acknowledged{want: readback.Refuted, sent: time.Now()}
			if i%2 == 0 {
				s.world.Put(request)
				a.want = readback.Verified
			} else {
				s.world.Put(world.NewRequest(request.Order, 99))
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			run, err := agent.Claim(ctx, client.Opening{Contract: "refund", Key: request.Order, Params: request}, readback.StatusDone, nil)
			if cancel(); err != nil {
				t.Error(err)
				return
			}
			a.id, a.at = run.ID(), time.Now()
			l.mu.Lock()
			l.claims = append(l.claims, a)
			l.mu.Unlock()
		}
	})
	return l
}

// across kills a process while claims flow. It gives the time until one that was sent afterwards is acknowledged.
func (l *load) across(t *testing.T, kill func()) time.Duration {
	l.flowing(t)
	killed := time.Now()
	kill()
	return l.flowing(t).Sub(killed)
}

func (l *load) flowing(t *testing.T) (at time.Time) {
	since := time.Now()
	must.Eventually(t, "a claim is acknowledged", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if i := slices.IndexFunc(l.claims, func(a acknowledged) bool { return a.sent.After(since) }); i >= 0 {
			at = l.claims[i].at
		}
		return !at.IsZero()
	})
	return at
}

func (s *site) killWriter(t *testing.T, l *load) time.Duration {
	writer, _ := s.roles(t)
	defer s.start(writer)
	return l.across(t, writer.Kill)
}

func (s *site) killJournalLeader(t *testing.T, l *load) time.Duration {
	leader := s.nodes.Named(s.stream(t, journal).Cluster.Leader)
	defer leader.Start(s.t)
	return l.across(t, leader.Kill)
}

func (s *site) failoversLoseNothing(t *testing.T) {
	l := s.startLoad(t)

	writer, follower := s.roles(t)
	opened := get(writer.admin.Open(t.Context(), s.claimOn("late", false).Opening))(t)
	s.world.Put(world.NewRequest("late", 100))
	waited := make(chan readback.Run, 1)
	go func() {
		run, err := follower.admin.Run(t.Context(), opened.ID, patience)
		if waited <- run; err != nil {
			t.Error("a wait did not outlast the writer:", err)
		}
	}()
	s.killWriter(t, l)
	get(writer.admin.Claim(t.Context(), readback.ClaimRequest{Run: opened.ID, Status: readback.StatusDone}, 0))(t)
	if run := <-waited; run.Verdict == nil || *run.Verdict != readback.Verified {
		t.Errorf("the wait ended with %+v", run)
	}

	// A rotated token has no other copy, so the vault must not turn it away during an election.
	leader := s.stream(t, journal).Cluster.Leader
	must.Eventually(t, "the journal's leader leads the vault too", func() bool {
		if s.stream(t, vaultStream).Cluster.Leader == leader {
			return true
		}
		_, _ = s.js.Conn().Request("$JS.API.STREAM.LEADER.STEPDOWN."+vaultStream, fmt.Appendf(nil, `{"placement": {"preferred": %q}}`, leader), time.Second)
		return false
	})
	secrets := get(secrets.OpenBucket(t.Context(), s.js.Conn(), datadir.Dir(follower.Data), 0))(t)
	l.across(t, func() {
		s.nodes.Named(leader).Kill()
		get(secrets.Put(t.Context(), "oauth2/pay", []byte("rotated"), 0))(t)
	})
	if data, _, err := secrets.Get(t.Context(), "oauth2/pay"); string(data) != "rotated" {
		t.Errorf("the vault gave %q, %v", data, err)
	}
	l.stop()
	s.recount(t, l)

	// A server can join while that node is still down.
	get(s.withKey(t, "").start(t.Context(), slog.New(slog.DiscardHandler)))(t).Close()
}

// recount finds each acknowledged claim with its one right receipt, in one sound log, and each false one told of once.
func (s *site) recount(t *testing.T, l *load) {
	admin := s.servers[0].admin
	must.Eventually(t, "both servers are ready", func() bool {
		return !slices.ContainsFunc(s.servers, func(m *member) bool {
			_, err := m.admin.Bytes(t.Context(), http.MethodGet, "/readyz", nil)
			return err != nil
		})
	})
	for i, a := range l.claims {
		wantVerdict(t, s.servers[i/2%2], a.id, a.want)
	}
	told := map[readback.RunID]int{}
	for _, n := range s.inbox.Collect(t, admin, delivery.RunRefuted) {
		told[n.Data.Run]++
	}
	for _, a := range l.claims {
		if (a.want == readback.Refuted) != (told[a.id] == 1) {
			t.Errorf("run %s is %s, and was told of %d times", a.id, a.want, told[a.id])
		}
	}
	var log bytes.Buffer
	must.OK(t, audit.Export(t.Context(), admin, &log, func(_, _ uint64) {}))
	found := get(audit.Audit{Key: get(admin.Bytes(t.Context(), http.MethodGet, "/v1/public-key", nil))(t)}.Check(t.Context(), &log))(t)
	stats := get(client.Get[rpc.Stats](t.Context(), s.servers[1].admin, "/v1/stats"))(t)
	if stats.Runs != stats.Receipts || stats.Receipts != uint64(found.Receipts) {
		t.Errorf("the store counts %+v, and the audit %+v", stats, found)
	}
	for _, m := range s.servers {
		must.OK(t, m.Ended())
	}
}

func TestFailoverTime(t *testing.T) {
	if *failovers == 0 {
		t.Skip("a measurement; give -failovers")
	}
	s := newSite(t)
	l := s.startLoad(t)
	for _, kind := range []struct {
		name string
		kill func(*testing.T, *load) time.Duration
	}{{"writer", s.killWriter}, {"journal's leader", s.killJournalLeader}} {
		t.Run(kind.name, func(t *testing.T) {
			var times []time.Duration
			for range *failovers {
				times = append(times, kind.kill(t, l).Round(10*time.Millisecond))
			}
			slices.Sort(times)
			t.Logf("from kill -9 to the next acknowledged claim: %v", times)
		})
	}
	l.stop()
	s.recount(t, l)
	t.Logf("%d acknowledged claims, each with one right receipt", len(l.claims))
}
