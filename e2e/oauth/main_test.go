// The system's roots give way to those that a test sets.
//go:debug x509usefallbackroots=1

// Package oauth tests how assistants connect to /mcp.
package oauth

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/assistant"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A site has the contracts refund and other. The order "paid" has its refund.
type site struct {
	*servertest.Server
	clock *clockwork.FakeClock
}

func newSite(t *testing.T) *site {
	s := &site{clock: clockwork.NewFakeClockAt(time.Now())}
	s.Server = servertest.Start(t, func(c *server.Config) { c.Clock = s.clock })
	w := world.New()
	w.Put(world.NewRequest("paid", 1200))
	source := httptest.NewServer(w)
	t.Cleanup(source.Close)
	refund := string(world.RefundContract(source.URL, 0, 0)) + "already_true: accept\n"
	s.Apply(t, []byte(refund))
	s.Apply(t, []byte(strings.Replace(refund, "name: refund", "name: other", 1)))
	return s
}

func TestOAuth(t *testing.T) {
	s := newSite(t)
	t.Run("strangers store nothing", s.strangersStoreNothing)
	t.Run("the TypeScript SDK connects through Chromium", s.typeScriptConnects)
	t.Run("the Go SDK connects by a document", s.goConnects)
	t.Run("discovery names the address that was used", s.discovery)
	t.Run("a foreign origin is refused", s.foreignOrigins)
	t.Run("a bad registration is refused", s.badRegistrations)
	t.Run("a bad request reaches neither consent nor the assistant", s.badRequests)
	t.Run("a person gives no more than they have", s.limitsOfConsent)
	t.Run("a code is good once, for its own client", s.codes)
	t.Run("a confidential client needs its secret", s.confidentialClients)
	t.Run("a token is good only at /mcp", s.audience)
	t.Run("a connection can be ended", s.endings)
	t.Run("a connection outlasts a restart, but not its time", s.lifetime)
}

// connect gives an assistant that the person has let list contracts as a reviewer, and its tokens.
func (s *site) connect(t *testing.T, person client.API) (*assistant.Assistant, assistant.Reply) {
	t.Helper()
	a := assistant.New(t, s.Admin)
	return a, want(t, a.Redeem(a.Code(pagetest.Visit(t, person), "reviewer", "refund", "list_contracts"), nil), 200, "access_token")
}

func want(t *testing.T, reply assistant.Reply, status int, text string) assistant.Reply {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Body, text) {
		t.Errorf("got %d %.400s, want %d with %q", reply.Status, reply.Body, status, text)
	}
	return reply
}

func connections(t *testing.T, as client.API) []readback.Token {
	return must.Get(client.Get[rpc.TokenList](t.Context(), as, "/v1/connections")).Tokens
}
