package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
)

// The steps share one site, which is slow to start, and the last ones kill parts of it.
func TestCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	t.Run("everything has three copies", s.everythingHasThreeCopies)
	t.Run("agents keep to their subjects on every node", s.agentsKeepToTheirSubjects)
	t.Run("a revoked token ends on every server", s.revocationHoldsEverywhere)
	t.Run("a link and its session work once, anywhere", s.sessionsAreShared)
	t.Run("an assistant connects across servers", s.connectionsAreShared)
	t.Run("a server that is set up differently is refused", s.strangersAreRefused)
	t.Run("a worker uses and rotates a shared login", s.loginsAreShared)
	t.Run("the board shows the worst first, on any server", s.theBoardShowsTheWorstFirst)
	t.Run("nothing is lost or doubled by a failover", s.failoversLoseNothing)
}

func (s *site) everythingHasThreeCopies(t *testing.T) {
	list, found := s.js.ListStreams(t.Context()), 0
	for info := range list.Info() {
		if found++; info.Config.Replicas != 3 || info.Config.AllowDirect {
			t.Errorf("%s has %d copies; any of them may answer: %t", info.Config.Name, info.Config.Replicas, info.Config.AllowDirect)
		}
	}
	if must.OK(t, list.Err()); found < 5 {
		t.Errorf("found %d streams, want the journal and four buckets", found)
	}
	for _, step := range []struct{ asked, want int }{{1, 1}, {3, 3}, {1, 3}} {
		get(bus.OpenBucket(t.Context(), s.js, jetstream.KeyValueConfig{Bucket: "growing", Replicas: step.asked}))(t)
		if got := get(bus.OpenStream(t.Context(), s.js, bus.StreamOf("growing")))(t).CachedInfo().Config.Replicas; got != step.want {
			t.Errorf("asked for %d copies, got %d, want %d", step.asked, got, step.want)
		}
	}
}

func (s *site) agentsKeepToTheirSubjects(t *testing.T) {
	secret := s.token(t, "ann", readback.RoleAgent)
	for i, node := range s.nodes {
		for user, password := range map[string]string{"": "", "ann": secret + "X", "admin": secret} {
			if _, err := s.dial(t, node.URL, user, password); !errors.Is(err, nats.ErrAuthorization) {
				t.Errorf("%s: a wrong login as %q got %v", node.Name, user, err)
			}
		}
		refusals := make(chan error, 16)
		nc := get(s.dial(t, node.URL, "ann", secret, nats.CustomInboxPrefix(rpc.SubjectInbox.For("ann")),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))(t)
		for _, subject := range []string{
			rpc.SubjectClaims.For("admin"), "readback.internal.journal", "readback.internal.nats.settings",
			bus.SubjectVault + "get", "$JS.API.STREAM.NAMES", "$KV.readback.writer", "$SYS.REQ.USER.AUTH",
		} {
			must.OK(t, nc.Publish(subject, nil))
			get(nc.SubscribeSync(subject))(t)
			for range 2 {
				select {
				case err := <-refusals:
					wantError(t, err, subject)
				case <-time.After(patience):
					t.Fatalf("%s let an agent use %s", node.Name, subject)
				}
			}
		}
		reply := get(nc.Request(rpc.SubjectClaims.For("ann"), get(wire.Marshal(s.claimOn(node.Name, true)))(t), patience))(t)
		var run readback.Run
		must.OK(t, wire.Unmarshal(reply.Data, &run))
		wantVerdict(t, s.servers[i%2], run.ID, readback.Verified)
	}
}

func (s *site) revocationHoldsEverywhere(t *testing.T) {
	secret := s.token(t, "bob", readback.RoleAgent)
	nc := get(s.dial(t, s.nodes.URL(), "bob", secret, nats.CustomInboxPrefix(rpc.SubjectInbox.For("bob"))))(t)
	claimAt := func(m *member) error {
		_, err := client.API{URL: m.admin.URL, Token: secret, HTTP: s.https}.Claim(t.Context(), s.claimOn("bob", true), 0)
		return err
	}
	for _, m := range s.servers {
		must.OK(t, claimAt(m))
	}
	_, follower := s.roles(t)
	get(follower.admin.Bytes(t.Context(), http.MethodDelete, "/v1/tokens/bob", nil))(t)
	for _, m := range s.servers {
		wantError(t, claimAt(m), "revoked")
	}
	if reply := get(nc.Request(rpc.SubjectClaims.For("bob"), []byte("{}"), patience))(t); reply.Header.Get(rpc.HeaderStatus) != "401" {
		t.Errorf("on a connection that is still open: %s", reply.Data)
	}
	if _, err := s.dial(t, s.nodes.URL(), "bob", secret); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a new login got %v", err)
	}
}

func (s *site) sessionsAreShared(t *testing.T) {
	visit := func(jar http.CookieJar, method string, m *member, path string) (status int, cookies []*http.Cookie) {
		browser := http.Client{Transport: s.https.Transport, Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		request, _ := http.NewRequestWithContext(t.Context(), method, m.admin.URL+path, nil)
		response, err := browser.Do(request)
		if err != nil {
			t.Error(err)
			return 0, nil
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode, response.Cookies()
	}
	link := string(get(os.ReadFile(filepath.Join(s.servers[0].Data, linkFile)))(t))
	sessions := make(chan *http.Cookie, 8)
	var visitors sync.WaitGroup
	for i := range cap(sessions) {
		visitors.Go(func() {
			if status, cookies := visit(nil, http.MethodGet, s.servers[i%2], link); status == http.StatusSeeOther {
				sessions <- cookies[0]
			} else if status != http.StatusUnauthorized {
				t.Errorf("a used link got %d", status)
			}
		})
	}
	if visitors.Wait(); len(sessions) != 1 {
		t.Fatalf("the link signed %d in", len(sessions))
	}
	session := <-sessions
	if !session.Secure || !strings.HasPrefix(session.Name, "__Host-") {
		t.Errorf("the cookie is %v", session)
	}
	holding := func() http.CookieJar {
		jar := get(cookiejar.New(nil))(t)
		jar.SetCookies(get(http.NewRequestWithContext(t.Context(), http.MethodGet, s.servers[0].admin.URL, nil))(t).URL, []*http.Cookie{session})
		return jar
	}
	for _, want := range []int{http.StatusOK, http.StatusSeeOther} {
		for _, m := range s.servers {
			if status, _ := visit(holding(), http.MethodGet, m, "/"); status != want {
				t.Errorf("got %d, want %d", status, want)
			}
		}
		visit(holding(), http.MethodPost, s.servers[1], "/sign-out")
	}
}

// withKey gives a third server the site's keys, but for one.
func (s *site) withKey(t *testing.T, name string) settings {
	f := s.servers[0].settings
	f.Data, f.Listen, f.Keys = t.TempDir(), cluster.Loopback+":0", filepath.Join(t.TempDir(), "keys")
	must.OK(t, os.CopyFS(f.Keys, os.DirFS(s.servers[0].Keys)))
	if name != "" {
		must.OK(t, os.Remove(filepath.Join(f.Keys, name)))
		get(server.SharedNATSConfig(f.Keys))(t)
	}
	return f
}

func refused(t *testing.T, f settings, words string) {
	t.Helper()
	started, err := f.start(t.Context(), slog.New(slog.DiscardHandler))
	if wantError(t, err, words); err == nil {
		started.Close()
	}
}

func (s *site) strangersAreRefused(t *testing.T) {
	for _, name := range []string{"signing.pem", "content.key", "vault.key", "nats-issuer.nk", "nats-password"} {
		refused(t, s.withKey(t, name), "keys/"+name)
	}
	for words, change := range map[string]func(*settings){
		"give every server the same --keys": func(f *settings) { f.Keys = "" },
		"keys/webhook.secret":               func(f *settings) { f.WebhookSecret = "" },
		"name that with --tls-ca":           func(f *settings) { f.Trust.CA = "" },
		"connecting to NATS":                func(f *settings) { f.Trust = certs.Client{CA: f.Trust.CA} },
		"skip_verify":                       func(f *settings) { f.ClickHouse += "&skip_verify=true" },
		"the same --clickhouse":             func(f *settings) { f.ClickHouse = cluster.SecureClickHouse(t, testkit.ClickHouse(t), s.ca) },
		"unknown authority": func(f *settings) {
			f.ClickHouse = cluster.SecureClickHouse(t, testkit.ClickHouse(t), cluster.NewAuthority(t))
		},
	} {
		f := s.withKey(t, "")
		change(&f)
		refused(t, f, words)
	}
}

func (s *site) loginsAreShared(t *testing.T) {
	portal := bytes.Replace(world.PortalContract(s.worldURL, 0, time.Minute), []byte("render: true"), []byte("render: false"), 1)
	portal = bytes.Replace(portal, []byte("name: refund\n"), []byte("name: portal\n"), 1)
	contract := get(s.servers[0].admin.Apply(t.Context(), portal))(t)
	get(s.servers[1].admin.Bytes(t.Context(), http.MethodPut, "/v1/logins/portal", s.world.StorageState(s.worldURL, world.Login{Rotates: true})))(t)
	for i := range 3 {
		claim := s.claimOn(fmt.Sprint("portal-", i), true)
		claim.Contract = contract.Name
		wantVerdict(t, s.servers[i%2], get(s.servers[1-i%2].admin.Claim(t.Context(), claim, 0))(t).ID, readback.Verified)
	}
	for _, m := range s.servers {
		if list := get(client.Get[rpc.LoginList](t.Context(), m.admin, "/v1/logins"))(t); len(list.Logins) != 1 || list.Logins[0].RefreshedAt.IsZero() {
			t.Errorf("got %+v", list)
		}
	}
	refused(t, s.withKey(t, "vault.key"), "was not saved with this keys/vault.key")
}

func (s *site) stream(t *testing.T, name string) *jetstream.StreamInfo {
	var info *jetstream.StreamInfo
	must.Eventually(t, name+" has a leader and two replicas that are level with it", func() bool {
		stream, err := s.js.Stream(t.Context(), name)
		if err != nil {
			return false
		}
		info = stream.CachedInfo()
		c := info.Cluster
		return c.Leader != "" && len(c.Replicas) == 2 && c.Replicas[0].Current && c.Replicas[1].Current
	})
	return info
}
