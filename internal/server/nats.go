package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/readback/readback/internal/broker"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/rpc"
	"github.com/readback/readback/internal/vault"
)

// issuer is the key with which this folder's server tells NATS who may connect.
func issuer(dir datadir.Dir) (pair nkeys.KeyPair, public string, err error) {
	seed, err := dir.ReadOrCreate(datadir.NATSIssuer, func() ([]byte, error) {
		pair, err := nkeys.CreateAccount()
		if err != nil {
			return nil, err
		}
		return pair.Seed()
	})
	if err != nil {
		return nil, "", err
	}
	if pair, err = nkeys.ParseDecoratedNKey(seed); err != nil {
		return nil, "", fmt.Errorf("%s: %w", dir.Path(datadir.NATSIssuer), err)
	}
	public, err = pair.PublicKey()
	return pair, public, err
}

func natsPassword(dir datadir.Dir) (string, error) {
	password, err := dir.ReadOrCreate(datadir.NATSPassword, func() ([]byte, error) { return []byte(rand.Text()), nil })
	return strings.TrimSpace(string(password)), err
}

// NATSConfig gives the configuration that an outside NATS server needs, to work with the keys in a data folder.
func NATSConfig(data string) (string, error) {
	dir, err := datadir.Open(data)
	if err != nil {
		return "", err
	}
	_, public, err := issuer(dir)
	if err != nil {
		return "", err
	}
	password, err := natsPassword(dir)
	return broker.ServerConfig(public, password), err
}

func (s *Server) startNATS() (err error) {
	options := []nats.Option{
		nats.Name("readback"), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond),
		// Replies from JetStream go where no token's inbox can be.
		nats.CustomInboxPrefix("readback.internal.inbox"),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.config.Log.Warn("NATS", "cause", err) }),
	}
	if s.config.NATS == "" {
		s.nats, err = s.embedNATS(options)
	} else {
		s.nats, err = s.dialNATS(options)
	}
	if err == nil {
		s.onClose(s.nats.Close)
	}
	return err
}

func (s *Server) embedNATS(options []nats.Option) (*nats.Conn, error) {
	_, public, err := issuer(s.Dir)
	if err != nil {
		return nil, err
	}
	s.broker, err = broker.Start(broker.Config{Dir: s.Dir.Path(datadir.NATS), Listen: s.config.NATSListen, Issuer: public, Log: s.config.Log})
	if err != nil {
		return nil, err
	}
	s.onClose(s.broker.Close)
	s.Service.Disconnect, s.Service.Clients = s.broker.Disconnect, s.broker.Clients
	return s.broker.Connect(options...)
}

// dialNATS logs in as the URL says, or else as the user that NATSConfig sets up.
func (s *Server) dialNATS(options []nats.Option) (*nats.Conn, error) {
	password, err := natsPassword(s.Dir)
	if err != nil {
		return nil, err
	}
	nc, err := nats.Connect(s.config.NATS, append(options, nats.UserInfo(broker.ServiceUser, password))...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w (`readback nats-config` prints what the server needs)", err)
	}
	return nc, nil
}

func (s *Server) serveAgents() error {
	pair, _, err := issuer(s.Dir)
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
	} else if s.NATSURL, err = s.checkedNATS(); err != nil {
		s.config.Log.Warn("agents can use HTTP only, and must be kept off this NATS server; `readback nats-config` prints what it needs to admit them", "cause", err)
		return nil
	}
	// The vault answers in the clear, so only on a NATS that is known to keep strangers out.
	secrets := rpc.NewServer(s.ctx, s.nats, s.config.Log)
	s.onClose(secrets.Close)
	if err := vault.Serve(secrets, s.Service.Vault); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.ctx)
	wait, err := s.Service.ServeNATS(ctx, s.nats)
	s.onClose(func() {
		if cancel(); wait != nil {
			wait()
		}
	})
	return err
}

// checkedNATS gives the outside server's URL if it admits Readback's tokens and
// nobody else. On any other server, a subject says nothing about who sent it.
func (s *Server) checkedNATS() (string, error) {
	address, err := url.Parse(s.nats.ConnectedUrl())
	if err != nil {
		return "", err
	}
	address.User = nil
	admin, err := s.Service.Ledger.Authenticate(s.ctx, s.AdminToken)
	if err != nil {
		return "", err
	}
	logIn := func(options ...nats.Option) error {
		nc, err := nats.Connect(address.String(), options...)
		if err == nil {
			nc.Close()
		}
		return err
	}
	if logIn() == nil || logIn(nats.UserInfo(admin.Name, rand.Text())) == nil {
		return "", errors.New("it lets anyone connect")
	}
	if err := logIn(nats.UserInfo(admin.Name, s.AdminToken)); err != nil {
		return "", fmt.Errorf("it does not accept Readback's tokens: %w", err)
	}
	return address.String(), nil
}
