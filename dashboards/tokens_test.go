package dashboards_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestRevokingATokenAndSeeingItRejected(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	agent, reviewer := s.Token(t, "refunder", readback.RoleAgent), s.Token(t, "reviewer", readback.RoleReviewer)
	s.Token(t, "planner", readback.RoleOpener)
	works := func(c client.API) bool {
		_, err := c.Bytes(t.Context(), http.MethodGet, "/v1/runs", nil)
		return err == nil
	}
	nc, err := nats.Connect(s.NATSURL, nats.UserInfo("refunder", agent.Token), nats.Name("<b>billing</b>"), nats.CustomInboxPrefix("_INBOX.refunder"), nats.NoReconnect(),
		nats.Timeout(servertest.Patience))
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	for _, body := range []string{"PRIVATE", "PRIVATE", `{"contract": "PRIVATE", "key": "k", "status": "done"}`} {
		if _, err := nc.Request("readback.claims.refunder", []byte(body), servertest.Patience); err != nil {
			t.Fatal(err)
		}
	}

	visitor := pagetest.Visit(t, reviewer)
	for _, reply := range []pagetest.Reply{visitor.Get("/tokens"), visitor.Get("/tokens/refunder/revoke"), visitor.Post("/tokens/refunder/revoke", nil)} {
		if reply.Status != http.StatusForbidden {
			t.Errorf("a reviewer got %d", reply.Status)
		}
	}

	page := pagetest.Open(t, s.Admin, "/tokens")
	page.Click(page.GetByText("1 connected"))
	page.Sees("<b>billing</b>", "never")
	page.Audit("tokens")
	page.Click(page.Link("Revoke refunder"))
	page.Sees("cannot be undone")
	page.Audit("token-revoke")
	if !works(agent) {
		t.Fatal("the token ended before the confirmation")
	}
	page.Click(page.Button("Revoke refunder"))
	page.Sees("The token refunder is revoked")
	if works(agent) || works(client.API{URL: s.URL, Token: "PRIVATE"}) {
		t.Error("a revoked or made-up token works")
	}

	page = pagetest.Open(t, reviewer, "/rejected")
	page.Sees("readback.claims.refunder", "must be a JSON object", "has been revoked", "no valid token")
	if strings.Contains(page.Text(), "PRIVATE") {
		t.Errorf("the page quotes a request: %s", page.Text())
	}
	page.Audit("rejected")
	page.Click(page.Link("refunder"))
	page.Sees("Clear", "has been revoked")
	if strings.Contains(page.Text(), "no valid token") {
		t.Error("the filter lets other senders through")
	}
}

func TestTokensShowNarrowingAndTheWayBackIn(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	s.Apply(t, []byte(`{name: refund, sources: {s: {file: {path: /none}}}, checks: [{name: there, expect: s.exists}]}`))
	narrowed := rpc.TokenRequest{Name: "narrow", Role: readback.RoleAgent, Scope: readback.Scope{Tools: []readback.Tool{readback.ToolSubmitClaim}, Contracts: []string{"refund"}}}
	if _, err := client.Post[rpc.NewToken](t.Context(), s.Admin, "/v1/tokens", narrowed); err != nil {
		t.Fatal(err)
	}
	s.Token(t, "second", readback.RoleAdmin)

	page := pagetest.Open(t, s.Admin, "/tokens")
	page.Sees("submit_claim", "refund")
	page.Audit("tokens-narrowed")
	page.Click(page.Link("Revoke second"))
	if page.Sees("cannot be undone"); strings.Contains(page.Text(), "last admin") {
		t.Error("one of two admins is called the last")
	}
	page.Click(page.Button("Revoke second"))
	page.Click(page.Link("Revoke admin"))
	page.Sees("last admin", "restart the server")
	page.Audit("token-revoke-last")
	page.Click(page.Button("Revoke admin"))
	page.Sees("Sign in", "restart the server")

	s.Restart(t)
	pagetest.Open(t, s.Admin, "/tokens").Sees("admin-2")
}
