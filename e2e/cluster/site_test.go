// Package cluster tests Readback scaled out: two servers and a worker as processes, on three NATS nodes
// and an outside ClickHouse, with TLS on every link.
package cluster

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/child"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/worker"
)

const patience = 2 * servertest.Patience

func TestMain(m *testing.M) {
	child.RunIfChild()
	testkit.Main(m)
}

// settings are a server's flags.
type settings struct {
	Data, Keys, Listen, NATS, ClickHouse, Webhook, WebhookSecret string

	TLS   cluster.Pair
	Trust certs.Client
}

func (f settings) start(ctx context.Context, log *slog.Logger) (*server.Server, error) {
	options, err := clickhouse.ParseDSN(f.ClickHouse)
	if err != nil {
		return nil, err
	}
	return server.Start(ctx, server.Config{
		Data: f.Data, Keys: f.Keys, Listen: f.Listen, NATS: f.NATS, ClickHouse: options, TLSCert: f.TLS.Cert, TLSKey: f.TLS.Key, Trust: f.Trust,
		Webhooks: []string{f.Webhook}, WebhookSecret: f.WebhookSecret, NoVerifiers: true, Log: log,
	})
}

var serverRole = child.Define("server", func(f settings, ready func()) error {
	s, err := f.start(context.Background(), slog.Default().With("server", f.Listen))
	if err != nil {
		return err
	}
	link, err := s.Dashboard.Link(context.Background(), s.AdminToken)
	if err == nil {
		err = s.Dir.Write(linkFile, []byte(strings.TrimPrefix(link, s.URL)))
	}
	if err != nil {
		return err
	}
	ready()
	return s.Wait(context.Background())
})

// linkFile has the path of the sign-in link that a server would print.
const linkFile = "link"

type workerSettings struct {
	NATS, Token string
	Trust       certs.Client
}

var workerRole = child.Define("worker", func(f workerSettings, ready func()) error {
	config := worker.Config{NATS: f.NATS, Token: f.Token, Trust: f.Trust, Log: slog.Default()}
	config.Verifiers.Getenv = world.Getenv
	if _, err := worker.Connect(context.Background(), config); err != nil {
		return err
	}
	ready()
	select {}
})

// A member is one server.
type member struct {
	*child.Process
	settings
	admin client.API
}

type site struct {
	t        *testing.T
	ca       cluster.Authority
	trust    certs.Client
	https    *http.Client
	nodes    cluster.NATS
	js       jetstream.JetStream
	servers  []*member
	world    *world.World
	worldURL string
	inbox    *servertest.Inbox
}

func newSite(t *testing.T) *site {
	must.BeLong(t)
	s := &site{t: t, ca: cluster.NewAuthority(t), world: world.New(), inbox: servertest.NewInbox(t)}
	identity := s.ca.Issue(t)
	s.trust = certs.Client{CA: s.ca.Cert, NATSCert: identity.Cert, NATSKey: identity.Key}
	s.https = get(s.trust.HTTP())(t)
	t.Cleanup(s.https.CloseIdleConnections)
	source := httptest.NewServer(s.world)
	t.Cleanup(source.Close)
	s.worldURL = source.URL

	keys := filepath.Join(t.TempDir(), "keys")
	s.nodes = cluster.StartNATS(t, get(server.SharedNATSConfig(keys))(t), &s.ca)
	shared := settings{
		Keys: keys, NATS: s.nodes.URL(), ClickHouse: cluster.SecureClickHouse(t, testkit.ClickHouse(t), s.ca),
		Webhook: s.inbox.URL, WebhookSecret: s.inbox.Secret, TLS: s.ca.Issue(t, cluster.Loopback), Trust: s.trust,
	}
	for range 2 {
		m := &member{settings: shared}
		m.Data = t.TempDir()
		s.start(m)
		s.servers = append(s.servers, m)
	}
	password := get(os.ReadFile(filepath.Join(keys, filepath.Base(datadir.NATSPassword))))(t)
	s.js = get(jetstream.New(get(s.dial(t, s.nodes.URL(), broker.ServiceUser, string(password), broker.Lasting))(t)))(t)

	get(s.servers[0].admin.Apply(t.Context(), world.RefundContract(s.worldURL, 0, time.Minute)))(t)
	edge := workerSettings{s.nodes.URL(), s.token(t, "edge", readback.RoleWorker), s.trust}
	t.Cleanup(get(workerRole.Start(t.Context(), edge, t.Output()))(t).Kill)
	return s
}

// start starts a server, or starts it again at a new address.
func (s *site) start(m *member) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	m.Listen = cluster.FreeAddresses(s.t, 1)[0]
	m.Process = get(serverRole.Start(ctx, m.settings, s.t.Output()))(s.t)
	s.t.Cleanup(m.Kill)
	m.admin = client.API{URL: "https://" + m.Listen, Token: get(datadir.Local{Dir: datadir.Dir(m.Data)}.Token())(s.t), HTTP: s.https}
}

func (s *site) token(t *testing.T, name string, role readback.Role) string {
	return get(s.servers[0].admin.CreateToken(t.Context(), name, role))(t).Secret
}

func (s *site) dial(t *testing.T, url, user, password string, options ...nats.Option) (*nats.Conn, error) {
	nc, err := s.trust.DialNATS(url, append(options, nats.UserInfo(user, password), nats.Timeout(patience))...)
	t.Cleanup(nc.Close)
	return nc, err
}

// roles tells the servers apart by the lease.
func (s *site) roles(t *testing.T) (writer, follower *member) {
	must.Eventually(t, "a server holds the lease", func() bool {
		lease := get(bus.OpenBucket(t.Context(), s.js, jetstream.KeyValueConfig{Bucket: "readback"}))(t)
		entry, err := lease.Get(t.Context(), "writer")
		for i, m := range s.servers {
			if err == nil && strings.HasSuffix(string(entry.Value()), m.Data) {
				writer, follower = m, s.servers[1-i]
			}
		}
		return writer != nil
	})
	return writer, follower
}

// claimOn is a claim that is true if the world has its refund.
func (s *site) claimOn(order string, refunded bool) readback.ClaimRequest {
	request := world.NewRequest(order, 100)
	if refunded {
		s.world.Put(request)
	}
	return readback.ClaimRequest{Opening: readback.Opening{Contract: "refund", Key: order, Params: request.Params()}, Status: readback.StatusDone}
}

func wantVerdict(t *testing.T, from *member, id readback.RunID, want readback.Verdict) {
	t.Helper()
	run := get(from.admin.Run(t.Context(), id, patience))(t)
	if run.Verdict == nil || *run.Verdict != want || len(run.Receipts) != 1 {
		t.Fatalf("want %s with one receipt, got %+v", want, run)
	}
}

func get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must.OK(t, err)
		return value
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}
