// Package broker runs NATS with JetStream inside the server, and decides who may use it. [Start] starts the embedded
// server, [ServerConfig] configures an outside one alike, and [Authorize] admits the holders of tokens to either.
package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/crypto/bcrypt"
)

const readyTimeout = 30 * time.Second

// Config describes an embedded server.
type Config struct {
	Dir    string       // JetStream's folder, created if need be
	Listen string       // HOST:PORT; port 0 picks a free one
	Issuer string       // the public account key of the pair given to [Authorize]
	TLS    *tls.Config  // if set, no client on the network may do without
	Log    *slog.Logger // nil discards
}

// Broker is a running embedded server.
type Broker struct {
	server   atomic.Pointer[server.Server] // replaced after a failed write
	url      string
	password string
	log      *slog.Logger
	trouble  chan struct{} // the server has logged an error
	stop     context.CancelFunc
	mending  sync.WaitGroup
}

// Start returns once the server accepts connections. Until [Authorize] runs, it admits only [Broker.Connect].
func Start(cfg Config) (*Broker, error) {
	b := &Broker{password: rand.Text(), log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)), trouble: make(chan struct{}, 1)}
	if err := b.start(cfg); err != nil {
		return nil, fmt.Errorf("start NATS on %s: %w", cfg.Listen, err)
	}
	address := b.server.Load().Addr().(*net.TCPAddr).AddrPort()
	b.url, cfg.Listen = clientURL(address, cfg), address.String()
	ctx, stop := context.WithCancel(context.Background())
	b.stop = stop
	b.mending.Go(func() { b.keepWritable(ctx, cfg) })
	return b, nil
}

func (b *Broker) start(cfg Config) error {
	options, err := serverOptions(cfg, b.password)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return err
	}
	ns, err := server.NewServer(options)
	if err != nil {
		return err
	}
	log := &serverLog{log: b.log, trouble: b.trouble}
	ns.SetLogger(log, false, false)
	ns.Start()
	switch fatal := log.fatal.Load(); {
	case fatal != nil:
		err = errors.New(*fatal)
	case !ns.ReadyForConnections(readyTimeout):
		err = fmt.Errorf("not ready after %s", readyTimeout)
	default:
		err = checkRecovered(ns, cfg.Dir)
	}
	if err != nil {
		shutDown(ns)
		return err
	}
	b.server.Store(ns)
	return nil
}

func shutDown(ns *server.Server) {
	ns.Shutdown()
	ns.WaitForShutdown()
}

func clientURL(address netip.AddrPort, cfg Config) string {
	host := address.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	scheme := "nats://"
	if cfg.TLS != nil {
		scheme = "tls://"
	}
	return scheme + netip.AddrPortFrom(host, address.Port()).String()
}

func serverOptions(cfg Config, password string) (*server.Options, error) {
	host, portText, err := net.SplitHostPort(cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("want HOST:PORT: %w", err)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("the port %q is not a number from 0 to 65535", portText)
	}
	// The password is random, so the lowest cost will do. A plain one draws a warning at every start.
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		return nil, err
	}
	options := new(server.Options)
	if err := options.ProcessConfigString(ServerConfig(cfg.Issuer, string(hash))); err != nil {
		return nil, err
	}
	options.Host, options.Port = host, cmp.Or(int(port), server.RANDOM_PORT)
	options.StoreDir = cfg.Dir
	// By default the limit is a share of what is free at the start, and stays when more is freed.
	options.JetStreamMaxStore = 1 << 60
	options.NoSigs = true
	options.TLSConfig, options.TLSTimeout = cfg.TLS, authTimeoutSeconds
	return options, nil
}

// URL returns the address at which clients on this machine connect.
func (b *Broker) URL() string { return b.url }

// Connect opens an in-process connection as [ServiceUser], which may use every subject.
func (b *Broker) Connect(opts ...nats.Option) (*nats.Conn, error) {
	own := []nats.Option{nats.InProcessServer(b), nats.UserInfo(ServiceUser, b.password), nats.Timeout(readyTimeout)}
	return nats.Connect("", append(own, opts...)...)
}

// InProcessConn dials the current server, so that a connection finds its way back after a restart.
func (b *Broker) InProcessConn() (net.Conn, error) { return b.server.Load().InProcessConn() }

// Disconnect closes every connection of the token with that name. Revoke the token first, or they come back.
func (b *Broker) Disconnect(tokenName string) {
	// An empty filter would match everyone.
	if !isSubjectToken(tokenName) {
		return
	}
	list, err := b.server.Load().Connz(&server.ConnzOptions{User: tokenName, Limit: math.MaxInt32})
	if err != nil {
		b.log.Error("could not list a token's NATS connections", "token", tokenName, "error", err)
		return
	}
	for _, conn := range list.Conns {
		_ = b.server.Load().DisconnectClientByID(conn.Cid) // fails only for one that has gone meanwhile
	}
}

// Close stops the server and waits until it has let go of its port and folder.
func (b *Broker) Close() {
	b.stop()
	b.mending.Wait()
	shutDown(b.server.Load())
}
