// Package server puts Readback's parts together as one running process.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"
	"golang.org/x/net/netutil"

	"github.com/readback/readback"
	"github.com/readback/readback/api"
	"github.com/readback/readback/dashboards"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/service/sessions"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/worker"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

// Default addresses.
const (
	DefaultListen     = "127.0.0.1:8420"
	DefaultNATSListen = "127.0.0.1:4222"
)

// DefaultNATSLifetime is how long a revoked token can keep its subscriptions on an outside NATS.
const DefaultNATSLifetime = 2 * time.Minute

// longSilence is how long a start waits for NATS before it says so.
const longSilence = 2 * time.Second

// Config is a server's settings.
type Config struct {
	Data   string
	Listen string
	// Name is what the lease and the journal call this server, and no other. The default is its host and folder.
	Name string

	// Keys is a folder of keys that several servers share. They are copied into Data.
	Keys string

	// TLSCert and TLSKey are files that secure Listen and NATSListen.
	TLSCert, TLSKey string
	// Trust is for the connections to an outside NATS and ClickHouse.
	Trust certs.Client

	// NATS is the URLs of an outside server or cluster, with commas between. Without it, one is embedded on NATSListen.
	NATS       string
	NATSListen string
	// Replicas is the copies of each stream and bucket. Zero means three on a cluster.
	Replicas int
	// NewJournalAfter is the position at which to go on when the journal is lost. Zero refuses to.
	NewJournalAfter uint64
	// NATSLifetime is how long a token's login to an outside server lasts. Zero means the default.
	NATSLifetime time.Duration

	// ClickHouse is an outside server. Without it, one is embedded, from EngineLibrary or the user's cache.
	ClickHouse    *clickhouse.Options
	EngineLibrary string

	// Verifiers gets its Vault and DataDir from the server. With NoVerifiers, only workers read sources.
	Verifiers      verifiers.Config
	NoVerifiers    bool
	KeepAttributes []string
	// Limits bound the requests in hand.
	Limits admission.Limits
	// Pace is the calls a second that a busy token gets while quiet ones are at work. Zero means the default.
	Pace uint32
	// MaxMemory is the ledger's cap. Zero means its default.
	MaxMemory int
	// Retention is how long a run keeps its content after its newest receipt. Zero means for good.
	Retention time.Duration

	// Webhooks are URLs that get each notification. Without a WebhookSecret, one is made in the data folder.
	Webhooks      []string
	WebhookSecret string
	// Notify has slack://, ntfy:// and smtp:// URLs that get them too.
	Notify []string
	// PublicURL is where their links lead. Without it, they lead to the address that is listened on.
	PublicURL string
	// OpenLineage is the URL of a consumer that gets every run's events, with OpenLineageKey as its bearer token.
	OpenLineage, OpenLineageKey string
	// Destinations follow the log besides those.
	Destinations []delivery.Destination

	// OIDC lets people sign in to the dashboard through a provider.
	OIDC sessions.OIDC

	// ShutdownGrace is how long Close lets work in progress go on. Zero means the default.
	ShutdownGrace time.Duration

	Clock clockwork.Clock // nil means real time
	Log   *slog.Logger
	// Progress shows the engine's download.
	Progress io.Writer
}

// Server is a running Readback.
type Server struct {
	// URL is where the HTTP API is, and NATSURL where agents connect, if they can.
	URL, NATSURL string
	Dir          datadir.Dir
	AdminToken   string
	Service      *service.Service
	API          *api.Server
	Dashboard    *dashboards.Dashboard

	config   Config
	ctx      context.Context
	fail     context.CancelCauseFunc
	listener net.Listener
	broker   *broker.Broker // nil with an outside NATS
	nats     *nats.Conn
	queue    worker.Queue
	evidence *bus.Server
	closers  []func()
	closed   sync.Once

	certificate *certs.Server // nil without TLS
	restoredAs  string        // empty unless this is a restored folder's first start

	destinations []delivery.Destination
	channels     []delivery.Channel
	clickHouse   *clickhouse.Options
}

// Start returns once claims can be kept and, unless that is left to workers, verified.
// Only the start ends with ctx; the server runs until Close. It reports to ctx's recorder, or else to one of its own.
func Start(ctx context.Context, config Config) (*Server, error) {
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	config.Verifiers.Clock = config.Clock
	heapFloor()
	if telemetry.From(ctx) == nil {
		ctx = telemetry.With(ctx, telemetry.New(nil, rungs.Format.Names()...))
	}
	s := &Server{config: config, Service: &service.Service{Log: config.Log, Clock: config.Clock}}
	s.API = &api.Server{Service: s.Service}
	s.Service.Admission.Limits, s.Service.Admission.Pace.Calls, s.config.Verifiers.Pace = config.Limits, config.Pace, config.Pace
	s.ctx, s.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { s.fail(ctx.Err()) })()
	// Ports come before the engine, so that a busy one is reported before any download.
	for _, step := range []func() error{
		config.OIDC.Check, s.lockFolder, s.noteRestore, s.adoptKeys, s.loadCertificates, s.checkDestinations, s.checkOpenLineage, s.listen,
		s.startNATS, s.openVault, s.startStore, s.checkStores, s.copyRestoredLogins, s.startVerifiers, s.startLedger,
		s.checkPeers, s.followAddresses, s.serveEvidence, s.startDeliveries, s.recordActivity, s.ensureAdmin, s.serveBackups, s.serveAgents, s.openDashboard, s.reportBacklog,
		s.finishRestore, s.serveHTTP, s.drainOnClose,
	} {
		if err := step(); err != nil {
			if cause := context.Cause(s.ctx); cause != nil {
				err = cause
			}
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Wait returns nil when ctx ends, or the cause if the server can go on no longer.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// Close stops the parts in the reverse of their starting order.
func (s *Server) Close() {
	s.closed.Do(func() {
		for _, stop := range slices.Backward(s.closers) {
			stop()
		}
		s.fail(errors.New("the server was closed"))
	})
}

func (s *Server) onClose(stop func()) { s.closers = append(s.closers, stop) }

// spawn runs a part until Close. If it fails, so does the server.
func (s *Server) spawn(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			s.fail(err)
		}
	})
	s.onClose(func() {
		cancel()
		running.Wait()
	})
}

func (s *Server) lockFolder() (err error) {
	if s.Dir, err = datadir.Open(s.config.Data); err != nil {
		return err
	}
	unlock, err := s.Dir.Lock(s.ctx)
	if err == nil {
		s.onClose(unlock)
	}
	return err
}

func (s *Server) listen() (err error) {
	if s.listener, err = new(net.ListenConfig).Listen(s.ctx, "tcp", s.config.Listen); err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.onClose(func() { _ = s.listener.Close() }) // already closed if HTTP was served
	s.URL = s.httpURL()
	return nil
}

func (s *Server) openVault() error {
	if s.broker != nil {
		s.Service.Vault = secrets.Files(s.Dir)
		return nil
	}
	defer time.AfterFunc(longSilence, func() {
		s.config.Log.Warn("waiting for NATS: JetStream has no leader, or too few nodes are up for the copies that are wanted")
	}).Stop()
	bucket, err := secrets.OpenBucket(s.ctx, s.nats, s.Dir, s.config.Replicas)
	if err != nil {
		return err
	}
	if err := bucket.CheckKey(s.ctx); err != nil {
		return fmt.Errorf("%w; %s", err, shareKeys)
	}
	s.Service.Vault = bucket
	return nil
}

// serveEvidence waits for checkPeers, so that no evidence goes to the wrong store.
func (s *Server) serveEvidence() error { return blob.Serve(s.evidence, s.Service.Store) }

func (s *Server) startVerifiers() error {
	s.evidence = bus.NewServer(s.ctx, s.nats, s.config.Log)
	s.onClose(s.evidence.Close)
	s.queue = worker.Queue{NATS: s.nats}
	if s.broker != nil {
		s.queue.Listeners = s.broker.Listeners
	}
	s.Service.VerifiersReady = s.queue.Ready
	if s.config.NoVerifiers {
		return nil
	}
	s.config.Verifiers.Vault, s.config.Verifiers.DataDir = s.Service.Vault, string(s.Dir)
	s.config.Verifiers.CacheDir = s.Dir.Path(datadir.Cache)
	s.config.Verifiers.Own = s.ownTransports()
	verifier := verifiers.New(s.config.Verifiers)
	s.onClose(verifier.Close)
	s.Service.UnsetSecrets = verifier.UnsetSecrets
	own, err := worker.Start(s.ctx, s.nats, verifier, s.config.Log)
	if err == nil {
		s.queue.Own = own
		s.onClose(own.Stop)
	}
	return err
}

func (s *Server) startLedger() error {
	key, err := s.Dir.ReadOrCreate(datadir.SigningKey, receipts.NewKey)
	if err != nil {
		return err
	}
	signer, err := receipts.LoadSigner(key)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Dir.Path(datadir.SigningKey), err)
	}
	secret, err := s.Dir.ReadOrCreate(datadir.ContentKey, secrets.NewKey)
	if err != nil {
		return err
	}
	contentKey, err := record.LoadContentKey(secret)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Dir.Path(datadir.ContentKey), err)
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	fingerprints, err := s.fingerprints()
	if err != nil {
		return err
	}
	l, err := ledger.New(ledger.Config{
		Server: cmp.Or(s.config.Name, host+":"+string(s.Dir)), NATS: s.nats, Replicas: s.config.Replicas, Store: observedStore{s.Service.Store},
		Verifier: s.queue, Listeners: s.queue.Listeners, Signer: signer, Clock: s.config.Clock, Log: s.config.Log, MaxMemory: s.config.MaxMemory,
		ContentKey: contentKey, Fingerprints: fingerprints, Restart: s.restart(), Retention: s.config.Retention,
	})
	if err != nil {
		return err
	}
	s.Service.Ledger = l
	s.API.Spans = otlp.NewReceiver(journalledSpans{s.Service.Store, l}, l, s.config.KeepAttributes)
	s.API.Spans.Withhold = l.WithholdSpans
	s.API.Spans.Called = l.ObserveModels
	s.API.Spans.Lost = l.SpansLost
	s.API.Spans.Claim = func(ctx context.Context, by readback.Token, claim readback.ClaimRequest) (readback.Run, error) {
		s.Service.Admission.Pace.Charge(by.Holder(), admission.Work, 0)
		return service.Claim.Call(ctx, s.Service, by, service.ClaimInput{JSON: service.Body(claim)})
	}
	s.spawn(l.Run)
	s.onClose(s.projectAll)
	// Each try waits for an election, and the ledger logs why there is no writer yet.
	for l.Sync(s.ctx) != nil {
		if err := s.ctx.Err(); err != nil {
			return err
		}
	}
	return l.CheckContentKey(s.ctx)
}

func (s *Server) recordActivity() error {
	s.Service.Activity = activity.NewRecorder(s.Service.Store, s.config.Clock, s.config.Log)
	s.spawn(s.Service.Activity.Run)
	return nil
}

func (s *Server) serveHTTP() error {
	requests, endRequests := context.WithCancel(s.ctx)
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return requests },
		Handler:     s.API.Beside(s.Dashboard), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
	}
	open := newConnections(admission.MaxConnections)
	s.spawn(func(ctx context.Context) error { return open.shed(ctx, time.Second) })
	server.MaxHeaderBytes, server.ConnState = admission.MaxHeaderBytes, open.track
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // for OTLP/gRPC
	s.spawn(func(context.Context) error {
		if err := s.serveOn(server, netutil.LimitListener(s.listener, admission.MaxConnections)); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	s.onClose(func() {
		endRequests() // those that are left answer 503
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), lastReplies)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // cuts off those who are slow to send or to read
		}
	})
	return nil
}
