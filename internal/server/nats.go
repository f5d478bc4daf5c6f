package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/secrets"
)

const (
	// clusterReplicas is the fewest copies that outlive the loss of a node.
	clusterReplicas = 3
	maxReplicas     = 5
	dialTimeout     = 10 * time.Second
	// admitTries outlasts an election, during which NATS refuses even a good token.
	admitTries = 5
)

func newIssuer() ([]byte, error) {
	pair, err := nkeys.CreateAccount()
	if err != nil {
		return nil, err
	}
	return pair.Seed()
}

func newNATSPassword() ([]byte, error) { return []byte(rand.Text()), nil }

func keysOf(data datadir.Dir) datadir.Dir { return datadir.Dir(data.Path(datadir.Keys)) }

// issuer is the key with which the servers that have these keys tell NATS who may connect.
func issuer(keys datadir.Dir) (pair nkeys.KeyPair, public string, err error) {
	name := path.Base(datadir.NATSIssuer)
	seed, err := keys.ReadOrCreate(name, newIssuer)
	if err != nil {
		return nil, "", err
	}
	if pair, err = nkeys.ParseDecoratedNKey(seed); err != nil {
		return nil, "", fmt.Errorf("%s: %w", keys.Path(name), err)
	}
	public, err = pair.PublicKey()
	return pair, public, err
}

func natsPassword(keys datadir.Dir) (string, error) {
	password, err := keys.ReadOrCreate(path.Base(datadir.NATSPassword), newNATSPassword)
	return strings.TrimSpace(string(password)), err
}

// NATSConfig gives the configuration that an outside NATS server needs, to work with the keys in a data folder.
func NATSConfig(data string) (string, error) {
	dir, err := datadir.Open(data)
	if err != nil {
		return "", err
	}
	return natsConfig(keysOf(dir))
}

// SharedNATSConfig is NATSConfig for a folder of keys alone, as in [Config.Keys]. It makes those that are missing.
func SharedNATSConfig(keys string) (string, error) {
	if err := makeKeys(datadir.Dir(keys)); err != nil {
		return "", err
	}
	return natsConfig(datadir.Dir(keys))
}

func natsConfig(keys datadir.Dir) (string, error) {
	_, public, err := issuer(keys)
	if err != nil {
		return "", err
	}
	password, err := natsPassword(keys)
	return broker.ServerConfig(public, password), err
}

func (s *Server) startNATS() (err error) {
	switch n := s.config.Replicas; {
	case n < 0 || n > maxReplicas:
		return fmt.Errorf("--replicas must be from 1 to %d, and %d is not", maxReplicas, n)
	case s.config.NATS == "" && (n > 1 || s.config.Trust.NATSCert+s.config.Trust.NATSKey != ""):
		return errors.New("--replicas, --nats-cert and --nats-key are for an outside NATS; name that with --nats")
	}
	if s.config.NATS == "" {
		if err := s.embedNATS(); err != nil {
			return err
		}
	}
	if s.nats, err = s.connectNATS("readback"); err != nil {
		return err
	}
	if s.config.Replicas == 0 && s.nats.ConnectedClusterName() != "" {
		s.config.Replicas = clusterReplicas
	}
	return s.checkSync()
}

// connectNATS opens one of the server's own connections, until Close.
func (s *Server) connectNATS(name string) (nc *nats.Conn, err error) {
	options := []nats.Option{
		nats.Name(name), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond),
		// Replies from JetStream go where no token's inbox can be.
		nats.CustomInboxPrefix("readback.internal.inbox"),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.config.Log.Warn("NATS", "cause", err) }),
	}
	if s.broker != nil {
		nc, err = s.broker.Connect(options...)
	} else {
		nc, err = s.dialNATS(options)
	}
	if err != nil {
		return nil, err
	}
	s.onClose(nc.Close)
	// Workers and agents follow when their logins expire, as no server is left at that node to renew them.
	s.spawn(func(ctx context.Context) error {
		broker.StayWithMajority(ctx, nc, broker.AskMajorityEvery, s.config.Log)
		return nil
	})
	return nc, nil
}

// checkSync refuses an outside NATS that is known to acknowledge what a power cut would lose.
func (s *Server) checkSync() error {
	if s.broker != nil {
		return nil
	}
	nodes, err := broker.Unsynced(s.ctx, s.nats)
	switch {
	case errors.Is(err, broker.ErrUnknowable):
		s.config.Log.Warn("see for yourself that every NATS node has `sync_interval: always`; with all that `readback nats-config` prints, it is checked", "cause", err)
		return nil
	case len(nodes) > 0:
		return fmt.Errorf("NATS does not sync each write on %s, so a power cut would lose acknowledged claims; "+
			"set `sync_interval: always` in the last jetstream block, as each replaces the one before", strings.Join(nodes, ", "))
	}
	return err
}

func (s *Server) embedNATS() error {
	_, public, err := issuer(keysOf(s.Dir))
	if err != nil {
		return err
	}
	s.broker, err = broker.Start(broker.Config{Dir: s.Dir.Path(datadir.NATS), Listen: s.config.NATSListen, Issuer: public, TLS: s.listenerTLS(), Log: s.config.Log})
	if err != nil {
		return err
	}
	s.onClose(s.broker.Close)
	s.Service.Disconnect, s.Service.Clients = s.broker.Disconnect, s.broker.Clients
	return nil
}

// dialNATS logs in as the URL says, or else as the user that NATSConfig sets up.
func (s *Server) dialNATS(options []nats.Option) (*nats.Conn, error) {
	password, err := natsPassword(keysOf(s.Dir))
	if err != nil {
		return nil, err
	}
	nc, err := s.dial(s.config.NATS, append(options, broker.Lasting, nats.UserInfo(broker.ServiceUser, password))...)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("NATS refused this server's password, %s; %s", datadir.NATSPassword, shareKeys)
	case err != nil:
		return nil, fmt.Errorf("connecting to NATS: %w (`readback nats-config` prints what the server needs)", err)
	}
	return nc, nil
}

func (s *Server) dial(urls string, options ...nats.Option) (*nats.Conn, error) {
	return s.config.Trust.DialNATS(urls, append(options, nats.Timeout(dialTimeout))...)
}

func (s *Server) serveAgents() error {
	pair, public, err := issuer(keysOf(s.Dir))
	if err != nil {
		return err
	}
	var lifetime time.Duration
	if s.broker == nil {
		lifetime = cmp.Or(s.config.NATSLifetime, DefaultNATSLifetime)
	}
	stop, err := broker.AuthorizeFor(lifetime, s.nats, pair, s.Service.AdmitToNATS, s.config.Log)
	if err != nil {
		return err
	}
	s.onClose(stop)
	if s.broker != nil {
		s.NATSURL = s.broker.URL()
	} else if s.NATSURL, err = s.checkedNATS(public); err != nil {
		if !errors.Is(err, errUntrusted) {
			return err
		}
		s.config.Log.Warn("agents can use HTTP only, and must be kept off this NATS server; `readback nats-config` prints what it needs to admit them", "cause", err)
		return nil
	}
	// The vault answers in the clear, so only on a NATS that is known to keep strangers out.
	vault := bus.NewServer(s.ctx, s.nats, s.config.Log)
	s.onClose(vault.Close)
	if err := secrets.Serve(vault, s.Service.Vault); err != nil {
		return err
	}
	calls, err := s.connectNATS("readback calls")
	if err != nil {
		return err
	}
	spans, err := s.connectNATS("readback spans")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.ctx)
	wait, err := s.API.ServeNATS(ctx, calls, spans)
	s.onClose(func() {
		if cancel(); wait != nil {
			wait()
		}
	})
	return err
}

var errUntrusted = errors.New("NATS does not leave it to Readback who may connect")

// checkedNATS gives the outside server's URLs if it admits Readback's tokens and
// nobody else. On any other server, a subject says nothing about who sent it.
func (s *Server) checkedNATS(issuer string) (string, error) {
	admin, err := s.Service.Ledger.Authenticate(s.ctx, s.AdminToken)
	if err != nil {
		return "", err
	}
	logIn := func(options ...nats.Option) error {
		nc, err := s.dial(withoutLogins(s.config.NATS), options...)
		if err == nil {
			nc.Close()
		}
		return err
	}
	var open bool
	asked, err := broker.IssuerAskedFor(s.nats, func() { open = logIn() == nil || logIn(nats.UserInfo(admin.Name, rand.Text())) == nil })
	switch {
	case err != nil:
		return "", err
	case open:
		return "", fmt.Errorf("%w: it lets anyone in", errUntrusted)
	case asked != "" && asked != issuer:
		return "", fmt.Errorf("NATS takes another key's word on who may connect than this server's %s; %s", datadir.NATSIssuer, shareKeys)
	}
	for range admitTries {
		if err = logIn(nats.UserInfo(admin.Name, s.AdminToken)); err == nil {
			return withoutLogins(s.config.NATS), nil
		}
	}
	if asked == "" {
		err = fmt.Errorf("%w: %w", errUntrusted, err)
	}
	return "", fmt.Errorf("logging in to NATS with a token: %w", err)
}

// withoutLogins takes the user and password out of each of a list of URLs.
func withoutLogins(urls string) string {
	var public []string
	for address := range strings.SplitSeq(urls, ",") {
		scheme, rest, named := strings.Cut(strings.TrimSpace(address), "://")
		if !named {
			scheme, rest = "nats", scheme
		}
		if rest != "" {
			public = append(public, scheme+"://"+rest[strings.LastIndexByte(rest, '@')+1:])
		}
	}
	return strings.Join(public, ",")
}
