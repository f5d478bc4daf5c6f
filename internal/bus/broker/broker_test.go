package broker_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
)

const patience = 30 * time.Second

// tokens are keyed by their secret.
var tokens = map[string]readback.Token{
	"ann-secret":      {Name: "ann", Role: readback.RoleAgent},
	"bob-secret":      {Name: "bob", Role: readback.RoleAgent},
	"opener-secret":   {Name: "opener", Role: readback.RoleOpener},
	"admin-secret":    {Name: "admin", Role: readback.RoleAdmin},
	"reviewer-secret": {Name: "reviewer", Role: readback.RoleReviewer},
	"readback-secret": {Name: "readback", Role: readback.RoleWorker}, // named like the start of the service's user
	"gone-secret":     {Name: "gone", Role: readback.RoleAgent, RevokedAt: time.Unix(1, 0)},
	"*-secret":        {Name: "*", Role: readback.RoleAgent},
	"ann.x-secret":    {Name: "ann.x", Role: readback.RoleAgent},
}

func authenticate(_ context.Context, secret string) (readback.Token, error) {
	token, ok := tokens[secret]
	if !ok {
		return token, errors.New("unknown token")
	}
	return token, nil
}

func newIssuer(t *testing.T) (pair nkeys.KeyPair, public string) {
	t.Helper()
	pair, err := nkeys.CreateAccount()
	must.OK(t, err)
	public, err = pair.PublicKey()
	must.OK(t, err)
	return pair, public
}

// site is a server with its responder running.
type site struct {
	server  *server.Server
	service *nats.Conn
}

func newSite(t *testing.T, s *server.Server, service *nats.Conn, issuer nkeys.KeyPair) site {
	t.Helper()
	t.Cleanup(service.Close)
	stop, err := broker.Authorize(service, issuer, authenticate, nil)
	must.OK(t, err)
	t.Cleanup(stop)
	return site{s, service}
}

func embedded(t *testing.T) (site, *broker.Broker) {
	t.Helper()
	b, issuer := testkit.Broker(t)
	service, err := b.Connect()
	must.OK(t, err)
	return newSite(t, b.Server(), service, issuer), b
}

// outside starts a server as an operator would: from a file.
func outside(t *testing.T) site {
	t.Helper()
	const password = `a "pass\word" with $HOME, # and é`
	issuer, public := newIssuer(t)
	dir := t.TempDir()
	file := filepath.Join(dir, "nats.conf")
	must.OK(t, os.WriteFile(file, []byte("listen: 127.0.0.1:-1\n"+broker.ServerConfig(public, password)), 0o600))
	options, err := server.ProcessConfigFile(file)
	must.OK(t, err)
	options.StoreDir, options.NoSigs = dir, true
	s, err := server.NewServer(options)
	must.OK(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	service, err := nats.Connect(s.ClientURL(), nats.UserInfo(broker.ServiceUser, password), nats.Timeout(patience))
	must.OK(t, err)
	return newSite(t, s, service, issuer)
}

func onBothServers(t *testing.T, test func(*testing.T, site)) {
	t.Run("embedded", func(t *testing.T) {
		s, _ := embedded(t)
		test(t, s)
	})
	t.Run("outside", func(t *testing.T) { test(t, outside(t)) })
}

func (s site) dial(opts ...nats.Option) (*nats.Conn, error) {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	return nats.Connect(s.server.ClientURL(), append(opts, quiet, nats.Timeout(patience), nats.NoReconnect())...)
}

func (s site) login(t *testing.T, name string) *nats.Conn {
	t.Helper()
	nc, err := s.dial(nats.UserInfo(name, name+"-secret"), nats.CustomInboxPrefix(rpc.SubjectInbox.For(name)))
	must.OK(t, err)
	t.Cleanup(nc.Close)
	return nc
}

// delivers reports whether sending msg from one connection puts anything on a subscription of the other.
func delivers(t *testing.T, from *nats.Conn, msg *nats.Msg, to *nats.Conn, pattern string) bool {
	t.Helper()
	sub, err := to.SubscribeSync(pattern)
	must.OK(t, err)
	must.OK(t, to.Flush())
	must.OK(t, from.PublishMsg(msg))
	must.OK(t, from.Flush())
	must.OK(t, to.Flush())
	pending, _, err := sub.Pending()
	must.OK(t, errors.Join(err, sub.Unsubscribe()))
	return pending > 0
}

func TestJetStreamSyncsEveryWriteAndTakesLargeMessages(t *testing.T) {
	onBothServers(t, func(t *testing.T, s site) {
		if !s.server.JetStreamConfig().SyncAlways {
			t.Error("JetStream does not sync every write")
		}
		if got := s.service.MaxPayload(); got != 8<<20 {
			t.Errorf("max_payload is %d", got)
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		js, err := jetstream.New(s.service)
		must.OK(t, err)
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "J", Subjects: []string{"readback.internal.j"}})
		must.OK(t, err)
		_, err = js.Publish(ctx, "readback.internal.j", make([]byte, broker.MaxPayload-1024))
		must.OK(t, err)
	})
}

func TestBadLoginsAreRefused(t *testing.T) {
	onBothServers(t, func(t *testing.T, s site) {
		for name, login := range map[string]nats.Option{
			"none":               nats.Name("anyone"),
			"no name":            nats.Token("ann-secret"),
			"no password":        nats.UserInfo("ann", ""),
			"unknown token":      nats.UserInfo("ann", "guess"),
			"another's name":     nats.UserInfo("bob", "ann-secret"),
			"the service's name": nats.UserInfo(broker.ServiceUser, "admin-secret"),
			"revoked":            nats.UserInfo("gone", "gone-secret"),
			"wildcard name":      nats.UserInfo("*", "*-secret"),
			"dotted name":        nats.UserInfo("ann.x", "ann.x-secret"),
		} {
			if nc, err := s.dial(login); !errors.Is(err, nats.ErrAuthorization) {
				t.Errorf("%s: got %v, want a refusal", name, err)
				nc.Close()
			}
		}
	})
}

func TestNobodyGetsInWithoutAResponder(t *testing.T) {
	must.BeLong(t)
	b, _ := testkit.Broker(t)
	if nc, err := nats.Connect(b.URL(), nats.UserInfo("ann", "ann-secret"), nats.Timeout(time.Second)); err == nil {
		nc.Close()
		t.Error("the client got in")
	}
}

func TestTokensPublishOnlyTheirOwnRequests(t *testing.T) {
	onBothServers(t, func(t *testing.T, s site) {
		for _, name := range []string{"ann", "opener", "reviewer", "admin"} {
			nc := s.login(t, name)
			for subject, want := range map[string]bool{
				"readback.open.NAME": true, "readback.claims.NAME": true, "readback.runs.NAME": true, "readback.spans.NAME": true,
				"readback.claims.bob": false, "readback.claims.NAME.x": false, "readback.claims.*": false,
				"readback.receipts.NAME.run": false, "readback.rejected.NAME": false, "readback.internal.journal": false,
				"_INBOX.NAME.x": false, "_INBOX.bob.x": false,
				"$JS.API.STREAM.PURGE.J": false, "$KV.lease.writer": false, server.AuthCalloutSubject: false,
			} {
				subject = strings.ReplaceAll(subject, "NAME", name)
				if got := delivers(t, nc, nats.NewMsg(subject), s.service, ">"); got != want {
					t.Errorf("%s publishing to %s: delivered is %t", name, subject, got)
				}
			}
		}
	})
}

func TestTokensHearOnlyWhatTheirRoleAllows(t *testing.T) {
	onBothServers(t, func(t *testing.T, s site) {
		for name, readsAll := range map[string]bool{"ann": false, "opener": false, "reviewer": true, "admin": true} {
			nc := s.login(t, name)
			for _, c := range []struct {
				pattern, subject string
				want             bool
			}{
				{"_INBOX.NAME.>", "_INBOX.NAME.x", true},
				{"readback.receipts.NAME.*", "readback.receipts.NAME.run", true},
				{"readback.rejected.NAME", "readback.rejected.NAME", true},
				{"readback.receipts.bob.>", "readback.receipts.bob.run", readsAll},
				{"readback.receipts.*.run", "readback.receipts.bob.run", readsAll},
				{"readback.receipts.>", "readback.receipts.bob.run", readsAll},
				{"readback.rejected.*", "readback.rejected.bob", readsAll},
				{"readback.rejected.>", "readback.rejected.bob", readsAll},
				{"_INBOX.>", "_INBOX.bob.x", false},
				{"_INBOX.*.x", "_INBOX.bob.x", false},
				{"readback.claims.NAME", "readback.claims.NAME", false},
				{"readback.claims.*", "readback.claims.bob", false},
				{"readback.internal.>", "readback.internal.journal", false},
				{"readback.*.NAME", "readback.internal.NAME", false},
				{"$KV.>", "$KV.lease.writer", false},
				{">", "readback.internal.journal", false},
			} {
				pattern, subject := strings.ReplaceAll(c.pattern, "NAME", name), strings.ReplaceAll(c.subject, "NAME", name)
				if got := delivers(t, s.service, nats.NewMsg(subject), nc, pattern); got != c.want {
					t.Errorf("%s subscribed to %s: hearing %s is %t", name, pattern, subject, got)
				}
			}
		}
	})
}

func TestTraceHeadersCannotReachInternalSubjects(t *testing.T) {
	onBothServers(t, func(t *testing.T, s site) {
		const internal, control = "readback.internal.journal", "readback.internal.control"
		heard, err := s.service.SubscribeSync("readback.internal.>")
		must.OK(t, err)
		must.OK(t, s.service.Flush())

		ann := s.login(t, "ann")
		for _, subject := range []string{"readback.claims.ann", "readback.claims.bob"} {
			for _, header := range []nats.Header{
				{server.MsgTraceDest: {internal}},
				{server.MsgTraceDest: {internal}, server.MsgTraceOnly: {"true"}},
				{server.MsgTraceDest: {"readback.runs.ann", internal}},
				{server.MsgTraceDest: {internal}, "traceparent": {"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}},
				{server.JSScheduleTarget: {internal}, server.JSSchedulePattern: {"@at 2000-01-01T00:00:00Z"}},
			} {
				must.OK(t, ann.PublishMsg(&nats.Msg{Subject: subject, Header: header}))
			}
		}
		// Nobody answers this request, so the server has a "no responders" notice to send.
		must.OK(t, ann.PublishRequest("readback.claims.ann", internal, nil))
		must.OK(t, ann.Flush())

		// The service may trace anywhere. Its trace queues behind any of the agent's, and shows that tracing is on.
		must.OK(t, s.service.PublishMsg(&nats.Msg{Subject: "anything", Header: nats.Header{server.MsgTraceDest: {control}}}))
		first, err := heard.NextMsg(patience)
		must.OK(t, err)
		if first.Subject != control {
			t.Errorf("the agent put %q on %s", first.Data, first.Subject)
		}
	})
}

func TestDisconnectClosesOnlyThatTokensConnections(t *testing.T) {
	s, b := embedded(t)
	anns, bob := []*nats.Conn{s.login(t, "ann"), s.login(t, "ann")}, s.login(t, "bob")
	for _, name := range []string{"ann", "", "nobody", broker.ServiceUser} {
		b.Disconnect(name)
	}
	for _, ann := range anns {
		must.Eventually(t, "the connection is closed", ann.IsClosed)
	}
	must.OK(t, bob.Flush())
	if got := s.service.Stats().Reconnects; got != 0 || s.service.Flush() != nil {
		t.Error("the service was disconnected")
	}
}

func TestRecordsOutliveTheBroker(t *testing.T) {
	_, issuer := newIssuer(t)
	cfg := broker.Config{Dir: filepath.Join(t.TempDir(), `a "b" & c`), Listen: "127.0.0.1:0", Issuer: issuer}
	for life := range uint64(2) {
		b, err := broker.Start(cfg)
		must.OK(t, err)
		cfg.Listen = strings.TrimPrefix(b.URL(), "nats://")
		nc, err := b.Connect()
		must.OK(t, err)
		js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(patience))
		must.OK(t, err)
		_, err = js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "J"})
		must.OK(t, err)
		_, err = js.Publish(t.Context(), "J", nil, jetstream.WithExpectLastSequence(life))
		must.OK(t, err)
		nc.Close()
		b.Close()
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	defer busy.Close()
	_, issuer := newIssuer(t)
	for want, cfg := range map[string]broker.Config{
		"address already in use": {Listen: busy.Addr().String(), Issuer: issuer},
		"HOST:PORT":              {Listen: "4222", Issuer: issuer},
		"0 to 65535":             {Listen: "127.0.0.1:70000", Issuer: issuer},
		"public account nkey":    {Listen: "127.0.0.1:0", Issuer: "nonsense"},
	} {
		cfg.Dir = t.TempDir()
		if _, err := broker.Start(cfg); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTestkitConnectionHasJetStream(t *testing.T) {
	js, err := jetstream.New(testkit.NATS(t), jetstream.WithDefaultTimeout(patience))
	must.OK(t, err)
	_, err = js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "lease"})
	must.OK(t, err)
}
