//go:build linux

package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

// A site is one installation, with the source that it reads and the load on it.
type site struct {
	t       *testing.T
	logs    string
	source  *source
	load    *load
	members []*member

	servers []*member
	urls    []string
	natsURL string
	admin   string // the token
	// disk holds ClickHouse's files and, in the embedded layout, all others.
	disk *disk
	// engine finds the process that runs ClickHouse now.
	engine     func() (*os.Process, error)
	engineTurn turn

	// The rest is the cluster's.
	worker    *member
	nodes     []node
	relay     *relay
	jetStream jetstream.JetStream
}

func newSite(t *testing.T, logs string) *site {
	must.BeLong(t)
	return &site{t: t, logs: folder(t, logs), source: startSource(t), disk: newDisk(t)}
}

func (s *site) startEmbedded() {
	settings := serverSettings{
		Data: filepath.Join(s.disk.dir, "data"), NATSListen: freeAddress(s.t), EngineLibrary: testkit.EngineLibrary(s.t),
	}
	s.natsURL = "nats://" + settings.NATSListen
	only := s.startServer("server", settings)
	s.engine = func() (*os.Process, error) {
		return engineOf(only.process.Load().PID(), filepath.Join(settings.Data, "clickhouse"))
	}
}

func (s *site) startCluster() {
	t, ctx := s.t, s.t.Context()
	data := folder(t, t.TempDir(), "server-1")
	config, err := server.NATSConfig(data)
	must.OK(t, err)
	s.joinNodes(config)
	must.OK(t, together(s.members, func(m *member) error { return m.start(ctx) }))
	settings := serverSettings{Data: data, NATS: s.natsURL, Replicas: len(s.nodes), ClickHouse: s.startEngine()}

	password, err := os.ReadFile(filepath.Join(data, "keys", "nats-password"))
	must.OK(t, err)
	s.jetStream, err = jetstream.New(s.connect(nats.UserInfo(broker.ServiceUser, string(password))))
	must.OK(t, err)

	s.startServer("server-1", settings)
	settings.Data = filepath.Join(t.TempDir(), "server-2")
	must.OK(t, os.CopyFS(filepath.Join(settings.Data, "keys"), os.DirFS(filepath.Join(data, "keys"))))
	s.startServer("server-2", settings)
	s.worker = join(s, "worker", workerRole, workerSettings{NATS: s.natsURL, Token: s.token("worker", readback.RoleWorker).Secret})
	must.OK(t, s.worker.start(ctx))
}

func (s *site) startServer(name string, settings serverSettings) *member {
	settings.Listen = freeAddress(s.t)
	m := join(s, name, serverRole, settings)
	must.OK(s.t, m.start(s.t.Context()))
	s.servers, s.urls = append(s.servers, m), append(s.urls, "http://"+settings.Listen)
	if s.admin == "" {
		token, err := os.ReadFile(filepath.Join(settings.Data, datadir.AdminToken))
		must.OK(s.t, err)
		s.admin = strings.TrimSpace(string(token))
	}
	return m
}

// client calls one of the servers, which take turns as n grows.
func (s *site) client(n int, token string) client.API {
	return client.API{URL: s.urls[n%len(s.urls)], Token: token}
}

// token names each try anew, as the secret of one whose reply was lost cannot be had.
func (s *site) token(name string, role readback.Role) rpc.NewToken {
	token, err := resend(s.t.Context(), nil, func(ctx context.Context, try int) (rpc.NewToken, error) {
		return s.client(try, s.admin).CreateToken(ctx, fmt.Sprint(name, "-", try), role)
	})
	must.OK(s.t, err)
	return token
}

// connect gives a connection that comes back whatever happens.
func (s *site) connect(options ...nats.Option) *nats.Conn {
	nc, err := nats.Connect(s.natsURL, append(options,
		nats.MaxReconnects(-1), nats.ReconnectWait(resendAfter), nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	must.OK(s.t, err)
	s.t.Cleanup(nc.Close)
	return nc
}

// writer is the server that holds the lease or, while NATS cannot tell, the first.
func (s *site) writer(ctx context.Context) *member {
	if s.jetStream == nil {
		return s.servers[0]
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if kv, err := s.jetStream.KeyValue(ctx, "readback"); err == nil {
		if lease, err := kv.Get(ctx, "writer"); err == nil && strings.Contains(string(lease.Value()), s.servers[1].name) {
			return s.servers[1]
		}
	}
	return s.servers[0]
}

func together[T any](items []T, do func(T) error) error {
	var all errgroup.Group
	for _, item := range items {
		all.Go(func() error { return do(item) })
	}
	return all.Wait()
}

func freeAddress(t *testing.T) string { return cluster.FreeAddresses(t, 1)[0] }
