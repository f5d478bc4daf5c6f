package oauth

import (
	"encoding/base64"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/assistant"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
)

func (s *site) discovery(t *testing.T) {
	a := assistant.New(t, s.Admin)
	byName := strings.Replace(s.URL, "127.0.0.1", "localhost", 1)
	for host, issuer := range map[string]string{"": s.URL, strings.TrimPrefix(byName, "http://"): byName, "rebound.example": s.URL} {
		challenge := a.Send("POST", "/mcp", "{}", "Host", host).Header.Get("WWW-Authenticate")
		if challenge != `Bearer resource_metadata="`+issuer+`/.well-known/oauth-protected-resource/mcp"` {
			t.Errorf("the challenge for the host %q is %s", host, challenge)
		}
		want(t, a.Send("GET", "/.well-known/oauth-protected-resource/mcp", "", "Host", host), 200, `"resource":"`+issuer+`/mcp"`)
		want(t, a.Send("GET", "/.well-known/oauth-authorization-server", "", "Host", host), 200, `"issuer":"`+issuer+`"`)
	}
}

func (s *site) foreignOrigins(t *testing.T) {
	a, got := s.connect(t, s.Admin)
	for _, token := range []string{got.Access, s.AdminToken, "none"} {
		for _, origin := range []string{"https://other.example", "null", "http://127.0.0.1:1", s.URL + ".other.example"} {
			want(t, a.ListTools(token, "Origin", origin), 403, "may not call this endpoint")
		}
		want(t, a.ListTools(token, "Origin", "http://rebound.example", "Host", "rebound.example"), 403, "may not call this endpoint")
	}
	want(t, a.Send("OPTIONS", "/mcp", "", "Origin", "https://other.example"), 403, "may not call this endpoint")
	want(t, a.ListTools(got.Access, "Origin", s.URL), 200, "list_contracts")
}

func (s *site) strangersStoreNothing(t *testing.T) {
	before := s.stored(t)
	stranger := pagetest.Visit(t, client.API{URL: s.URL})
	for range 50 {
		a := assistant.New(t, s.Admin)
		for _, method := range []string{"GET", "POST"} {
			reply := stranger.Send(method, a.ConsentPath(nil), url.Values{"answer": {"allow"}, "role": {"agent"}, "agent": {"open_run"}, "contract": {"refund"}})
			if !strings.HasPrefix(reply.Header.Get("Location"), "/sign-in") {
				t.Fatalf("%s gave a stranger %d %v", method, reply.Status, reply.Header)
			}
		}
		want(t, a.Redeem("rb_admin_GUESS", nil), 400, "invalid_grant")
		want(t, a.Refresh("rb_nobody_GUESS.GUESS"), 400, "invalid_grant")
		want(t, a.Post("/oauth/revoke", url.Values{"token": {s.AdminToken}}, nil), 200, "")
	}
	if after := s.stored(t); after != before {
		t.Errorf("the journal and the sessions went from %d messages to %d", before, after)
	}
	if s.connect(t, s.Admin); s.stored(t) < before+3 {
		t.Error("the count misses a session, a consent or a trade")
	}
}

func (s *site) badRegistrations(t *testing.T) {
	a := assistant.New(t, s.Admin)
	for _, address := range []string{
		"http://assistant.example/cb", "javascript:alert(1)", "app://cb", "https://user@assistant.example/", "https://assistant.example/#", "https:///cb",
		"http://localhost.assistant.example/", "https://аssistant.example/", "/cb", "",
	} {
		want(t, a.Register(`{"redirect_uris": ["`+address+`"]}`), 400, "invalid_redirect_uri")
	}
	for _, metadata := range []string{
		``, `[]`, `{"redirect_uris": "https://a.example"}`, `{"redirect_uris": ["https://a.example"], "token_endpoint_auth_method": "private_key_jwt"}`,
		`{"redirect_uris": ["https://a.example/` + strings.Repeat("x", 2000) + `"]}`, `{"client_name": "` + strings.Repeat("x", 1<<16) + `"}`,
	} {
		want(t, a.Register(metadata), 400, "invalid_client_metadata")
	}
	want(t, a.Register(`{"client_name": " Desk\u202e\nHelper", "redirect_uris": ["app://cb", "http://[::1]/cb"], "jwks": {}}`), 201,
		`"redirect_uris":["http://[::1]/cb"]`)
	reply := pagetest.Visit(t, s.Admin).Get(a.ConsentPath(url.Values{"redirect_uri": {"http://[::1]:4711/cb"}}))
	if reply.Status != http.StatusOK || !strings.Contains(reply.Body, "<bdi>Desk Helper</bdi>") {
		t.Errorf("any port on loopback gave %d: %s", reply.Status, reply.Body)
	}
}

func (s *site) badRequests(t *testing.T) {
	a, person, before := assistant.New(t, s.Admin), pagetest.Visit(t, s.Admin), len(connections(t, s.Admin))
	madeUp := base64.RawURLEncoding.EncodeToString([]byte(`{"r": ["http://assistant.example/cb"]}`))
	for changes, cause := range map[string]string{
		"response_type=token":                                           "response_type=code",
		"code_challenge=":                                               "PKCE is required",
		"code_challenge_method=plain":                                   "S256",
		"code_challenge_method=":                                        "S256",
		"client_id=guess":                                               "register again",
		"redirect_uri=":                                                 "not one that the assistant registered",
		"redirect_uri=https://other.example/callback":                   "not one that the assistant registered",
		"redirect_uri=https://assistant.example:8443/callback":          "not one that the assistant registered",
		"redirect_uri=" + assistant.Redirect + "/../x":                  "not one that the assistant registered",
		"redirect_uri=http://assistant.example/cb&client_id=" + madeUp:  "register again",
		"resource=" + s.URL + "/mcp&resource=https://other.example/mcp": "tokens are for " + s.URL + "/mcp",
	} {
		for _, method := range []string{"GET", "POST"} {
			reply := person.Send(method, a.ConsentPath(must.Get(url.ParseQuery(changes))),
				url.Values{"answer": {"allow"}, "role": {"agent"}, "agent": {"open_run"}, "contract": {"refund"}})
			if reply.Status != http.StatusBadRequest || !strings.Contains(html.UnescapeString(reply.Body), cause) {
				t.Errorf("%s with %s gave %d, want 400 with %q", method, changes, reply.Status, cause)
			}
		}
	}
	refused := person.Post(a.ConsentPath(nil), url.Values{"answer": {"deny"}, "role": {"agent"}, "agent": {"open_run"}, "contract": {"refund"}})
	if back := refused.Header.Get("Location"); back != assistant.Redirect+"?"+(url.Values{"error": {"access_denied"}, "iss": {s.URL}, "state": {"a b&c"}}).Encode() {
		t.Errorf("a refusal leads to %s", back)
	}
	if after := len(connections(t, s.Admin)); after != before {
		t.Errorf("%d connections were made", after-before)
	}
}

func (s *site) limitsOfConsent(t *testing.T) {
	a, reviewer := assistant.New(t, s.Admin), s.Token(t, "limited", readback.RoleReviewer)
	people := map[string]*pagetest.Visitor{"admin": pagetest.Visit(t, s.Admin), "reviewer": pagetest.Visit(t, reviewer)}
	before := len(connections(t, s.Admin))
	for _, c := range []struct {
		person, form string
		want         int
	}{
		{"reviewer", "role=agent&agent=open_run&contract=refund", 403},
		{"reviewer", "role=reviewer&reviewer=submit_claim&contract=refund", 422},
		{"admin", "role=admin&admin=open_run&contract=refund", 403},
		{"admin", "role=agent&agent=review_run&contract=refund", 422},
		{"admin", "role=agent&contract=refund", 422},
		{"admin", "role=agent&agent=open_run", 422},
		{"admin", "role=agent&agent=open_run&contract=unheard-of", 404},
	} {
		if reply := people[c.person].Post(a.ConsentPath(nil), must.Get(url.ParseQuery("answer=allow&"+c.form))); reply.Status != c.want {
			t.Errorf("%s with %s gave %d, want %d", c.person, c.form, reply.Status, c.want)
		}
	}
	if after := len(connections(t, s.Admin)); after != before {
		t.Errorf("%d connections were made", after-before)
	}
	if page := people["reviewer"].Get(a.ConsentPath(nil)).Body; strings.Contains(page, "submit_claim") || !strings.Contains(page, "review_run") {
		t.Errorf("a reviewer is offered %s", page)
	}
}
