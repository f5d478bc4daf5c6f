//go:build linux

package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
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
	diary   *os.File
	source  *source
	load    *load
	members []*member

	servers []*member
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
	splitTurn turn
}

func newSite(t *testing.T, logs string) *site {
	must.BeLong(t)
	s := &site{t: t, logs: folder(t, logs), source: startSource(t), disk: newDisk(t)}
	s.diary = s.openLog("faults")
	return s
}

func (s *site) note(what string) {
	_, _ = fmt.Fprintln(s.diary, time.Now().Format(time.RFC3339Nano), what) // only an aid
}

func (s *site) startEmbedded() {
	settings := serverSettings{
		Data: filepath.Join(s.disk.dir, "data"), NATSListen: cluster.FreeAddressOn(s.t, loopback.address), EngineLibrary: testkit.EngineLibrary(s.t),
	}
	s.natsURL = "nats://" + settings.NATSListen
	server := s.startServer("server", loopback, settings)
	s.engine = func() (*os.Process, error) {
		return engineOf(server.process.Load().PID(), filepath.Join(settings.Data, "clickhouse"))
	}
}

func (s *site) startCluster() {
	t, ctx := s.t, s.t.Context()
	data := folder(t, t.TempDir(), "server-1")
	config, err := server.NATSConfig(data)
	must.OK(t, err)
	password, err := os.ReadFile(filepath.Join(data, "keys", "nats-password"))
	must.OK(t, err)
	s.startNodes(config, string(password))
	settings := serverSettings{Data: data, NATS: s.natsURL, Replicas: len(s.nodes), ClickHouse: s.startEngine()}

	s.startServer("server-1", newHost(t), settings)
	settings.Data = filepath.Join(t.TempDir(), "server-2")
	must.OK(t, os.CopyFS(filepath.Join(settings.Data, "keys"), os.DirFS(filepath.Join(data, "keys"))))
	s.startServer("server-2", newHost(t), settings)
	s.worker = join(s, "worker", newHost(t), workerRole, workerSettings{NATS: s.natsURL, Token: s.token("worker", readback.RoleWorker).Secret})
	must.OK(t, s.worker.start(ctx))
}

func (s *site) startServer(name string, on *host, settings serverSettings) *member {
	settings.Listen = cluster.FreeAddressOn(s.t, on.address)
	m := join(s, name, on, serverRole, settings)
	must.OK(s.t, m.start(s.t.Context()))
	s.servers, m.url = append(s.servers, m), "http://"+settings.Listen
	if s.admin == "" {
		token, err := os.ReadFile(filepath.Join(settings.Data, datadir.AdminToken))
		must.OK(s.t, err)
		s.admin = strings.TrimSpace(string(token))
	}
	return m
}

// client calls one of the servers, which take turns as n grows.
func (s *site) client(n int, token string) client.API {
	return client.API{URL: s.servers[n%len(s.servers)].url, Token: token}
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
func (s *site) connect(url string, options ...nats.Option) *nats.Conn {
	nc, err := nats.Connect(url, append(options,
		nats.MaxReconnects(-1), nats.ReconnectWait(resendAfter), nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	must.OK(s.t, err)
	s.t.Cleanup(nc.Close)
	return nc
}

// writer is the server that holds the lease or, while NATS cannot tell, the first.
func (s *site) writer(ctx context.Context) *member {
	if m, _ := s.leaseHolder(ctx); m != nil {
		return m
	}
	return s.servers[0]
}

func (s *site) otherServer(m *member) *member {
	if m == s.servers[0] {
		return s.servers[1]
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
