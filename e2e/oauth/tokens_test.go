package oauth

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/oauth2"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/testkit/assistant"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

// stored counts the messages that were ever put into the journal or among the sessions.
func (s *site) stored(t *testing.T) (messages uint64) {
	js := must.Get(jetstream.New(s.Service.Ledger.NATS))
	for _, stream := range []string{"READBACK_JOURNAL", "KV_readback_sessions"} {
		messages += must.Get(js.Stream(t.Context(), stream)).CachedInfo().State.LastSeq
	}
	return messages
}

func (s *site) codes(t *testing.T) {
	a, other, person := assistant.New(t, s.Admin), assistant.New(t, s.Admin), pagetest.Visit(t, s.Admin)
	code := a.Code(person, "agent", "refund", "open_run")
	for changes, refusal := range map[string]string{
		"code_verifier=" + oauth2.GenerateVerifier():                    "invalid_grant",
		"code_verifier=" + oauth2.S256ChallengeFromVerifier(a.Verifier): "invalid_grant",
		"code_verifier=":                                 "invalid_request",
		"client_id=" + other.ID:                          "invalid_grant",
		"redirect_uri=https://assistant.example/":        "invalid_grant",
		"resource=https://other.example/mcp":             "invalid_target",
		"grant_type=client_credentials":                  "unsupported_grant_type",
		"grant_type=refresh_token&refresh_token=" + code: "invalid_grant",
	} {
		want(t, a.Redeem(code, must.Get(url.ParseQuery(changes))), 400, `"error":"`+refusal)
	}
	want(t, a.ListTools(code), 401, "does not know")
	got := want(t, a.Redeem(code, url.Values{"resource": {strings.ToUpper(s.URL) + "/mcp"}}), 200, `"scope":"open_run"`)
	want(t, a.ListTools(got.Access), 200, "open_run")
	want(t, a.ListTools(got.Refresh), 401, "does not know")
	want(t, a.Refresh(got.Access), 400, "invalid_grant")
	want(t, a.Redeem(code, nil), 400, "used twice")
	want(t, a.ListTools(got.Access), 401, "has ended")

	code = a.Code(person, "agent", "refund", "open_run")
	s.clock.Advance(5 * time.Minute)
	want(t, a.Redeem(code, nil), 400, "has ended")
}

func (s *site) confidentialClients(t *testing.T) {
	a := assistant.New(t, s.Admin)
	want(t, a.Register(`{"redirect_uris": ["`+assistant.Redirect+`"], "token_endpoint_auth_method": "client_secret_basic"}`), 201, "client_secret")
	code := a.Code(pagetest.Visit(t, s.Admin), "agent", "refund", "open_run")
	want(t, a.Redeem(code, url.Values{"client_secret": {""}}), 401, "invalid_client")
	want(t, a.Redeem(code, url.Values{"client_secret": {"guess"}}), 401, "invalid_client")
	got := want(t, a.Redeem(code, nil), 200, "access_token")
	want(t, a.Send("POST", "/oauth/token", "grant_type=refresh_token&refresh_token="+got.Refresh, "Content-Type", "application/x-www-form-urlencoded",
		"Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(a.ID+":"+a.Secret))), 200, "access_token")
}

func (s *site) audience(t *testing.T) {
	a, got := s.connect(t, s.Admin)
	want(t, a.ListTools(got.Access), 200, "list_contracts")
	want(t, a.Send("GET", "/v1/contracts", "", "Authorization", "Bearer "+got.Access), 401, "only at /mcp")
	if nc, err := nats.Connect(s.NATSURL, nats.UserInfo(nameOf(got), got.Access), nats.Timeout(servertest.Patience)); !errors.Is(err, nats.ErrAuthorization) {
		nc.Close()
		t.Errorf("a NATS login got %v", err)
	}
	if reply := a.Post("/sign-in", url.Values{"token": {got.Access}}, nil); reply.Status != http.StatusForbidden {
		t.Errorf("signing in gave %d", reply.Status)
	}
}

func nameOf(got assistant.Reply) string { return must.Get(secrets.TokenName(got.Access)) }

func (s *site) endings(t *testing.T) {
	ann, bob := s.Token(t, "ann", readback.RoleReviewer), s.Token(t, "bob", readback.RoleReviewer)
	bystander, kept := s.connect(t, bob)
	if _, err := ann.Bytes(t.Context(), "DELETE", "/v1/connections/"+nameOf(kept), nil); err == nil || len(connections(t, ann)) > 0 {
		t.Errorf("a reviewer sees or ends another's connection: %v", err)
	}
	if _, err := s.Admin.Bytes(t.Context(), "DELETE", "/v1/connections/bob", nil); err == nil {
		t.Error("a plain token was ended as a connection")
	}
	for _, end := range []func(*assistant.Assistant, assistant.Reply){
		func(_ *assistant.Assistant, got assistant.Reply) {
			must.Get(ann.Bytes(t.Context(), "DELETE", "/v1/connections/"+nameOf(got), nil))
		},
		func(_ *assistant.Assistant, got assistant.Reply) {
			must.Get(s.Admin.Bytes(t.Context(), "DELETE", "/v1/tokens/"+nameOf(got), nil))
		},
		func(a *assistant.Assistant, got assistant.Reply) {
			a.Post("/oauth/revoke", url.Values{"token": {got.Refresh}}, nil)
		},
		func(a *assistant.Assistant, got assistant.Reply) {
			a.Post("/oauth/revoke", url.Values{"token": {got.Access}}, nil)
		},
		func(*assistant.Assistant, assistant.Reply) {
			must.Get(s.Admin.Bytes(t.Context(), "DELETE", "/v1/tokens/ann", nil))
		},
	} {
		a, got := s.connect(t, ann)
		want(t, a.ListTools(got.Access), 200, "list_contracts")
		end(a, got)
		if challenge := want(t, a.ListTools(got.Access), 401, "has ended").Header.Get("WWW-Authenticate"); !strings.Contains(challenge, `error="invalid_token"`) {
			t.Errorf("the challenge is %s", challenge)
		}
		want(t, a.Refresh(got.Refresh), 400, "invalid_grant")
	}
	want(t, bystander.ListTools(kept.Access), 200, "list_contracts")

	// Someone who uses single sign-on connects as an admin, and comes back as a reviewer.
	ledger, ended := s.Service.Ledger, map[readback.Role]bool{}
	person := must.Get(ledger.AdmitPerson(t.Context(), authority.Person("cat", readback.RoleAdmin), s.clock.Now()))
	for _, role := range authority.ConnectionRoles(person) {
		must.Get(ledger.Connect(t.Context(), readback.Token{Name: "cats-" + string(role), Role: role, Connection: readback.Connection{By: person.Name}}, ""))
	}
	person = must.Get(ledger.AdmitPerson(t.Context(), authority.Person("cat", readback.RoleReviewer), s.clock.Now()))
	for _, token := range connections(t, s.Admin) {
		if token.Connection.By == person.Name {
			ended[token.Role] = !token.RevokedAt.IsZero()
		}
	}
	if len(ended) != 2 || !ended[readback.RoleAgent] || ended[readback.RoleReviewer] {
		t.Errorf("after a demotion, these have ended: %v", ended)
	}
}

func TestRefreshTokensRotate(t *testing.T) {
	s := newSite(t)
	a, first := s.connect(t, s.Admin)
	want(t, assistant.New(t, s.Admin).Refresh(first.Refresh), 400, "invalid_grant")
	want(t, a.Refresh(secrets.Token(nameOf(first), "GUESS.GUESS")), 400, "invalid_grant")

	replies := make([]assistant.Reply, 8)
	var processes sync.WaitGroup
	for i := range replies {
		processes.Go(func() { replies[i] = a.Refresh(first.Refresh) })
	}
	processes.Wait()
	second := replies[0]
	for _, reply := range replies {
		if reply.Status != http.StatusOK || reply.Body != second.Body || reply.Refresh == first.Refresh || reply.Access == first.Access {
			t.Fatalf("refreshing at once gave %s and %s", second.Body, reply.Body)
		}
	}
	want(t, a.ListTools(first.Access), 200, "list_contracts")
	s.clock.Advance(time.Hour)
	want(t, a.ListTools(second.Access), 401, "has expired")
	third := want(t, a.Refresh(second.Refresh), 200, `"expires_in":3600`)
	want(t, a.ListTools(third.Access), 200, "list_contracts")
	want(t, a.Refresh(first.Refresh), 400, "used twice")
	want(t, a.ListTools(third.Access), 401, "has ended")

	a, first = s.connect(t, s.Admin)
	second = a.Refresh(first.Refresh)
	s.clock.Advance(time.Minute)
	want(t, a.Refresh(first.Refresh), 400, "used twice")
	want(t, a.Refresh(second.Refresh), 400, "has ended")
}

func (s *site) lifetime(t *testing.T) {
	a, got := s.connect(t, s.Admin)
	code := a.Code(pagetest.Visit(t, s.Admin), "agent", "refund", "open_run")
	s.Restart(t)
	a.At = s.Admin
	want(t, a.Redeem(code, nil), 200, "access_token")
	want(t, a.ListTools(got.Access), 200, "list_contracts")
	s.clock.Advance(authority.ConnectionLifetime - time.Second)
	got = want(t, a.Refresh(got.Refresh), 200, "access_token")
	want(t, a.ListTools(got.Access), 200, "list_contracts")
	s.clock.Advance(time.Second)
	want(t, a.ListTools(got.Access), 401, "has ended")
	want(t, a.Refresh(got.Refresh), 400, "has ended")
	for _, token := range connections(t, s.Admin) {
		if token.RevokedAt.IsZero() {
			t.Errorf("%s is still listed as live", token.Name)
		}
	}
}
