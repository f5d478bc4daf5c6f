// Package assistant is an OAuth client that takes one step at a time, so that a test can get any of them wrong.
package assistant

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
)

// Redirect is where an assistant says that it listens. No test goes there.
const Redirect = "https://assistant.example/callback"

// An Assistant is a registered client.
type Assistant struct {
	// At is the server that it calls. Its token is not used.
	At                   client.API
	ID, Secret, Verifier string
	tb                   testing.TB
}

// A Reply is any answer of the server's.
type Reply struct {
	Status  int         `json:"-"`
	Header  http.Header `json:"-"`
	Body    string      `json:"-"`
	Error   string      `json:"error"`
	Access  string      `json:"access_token"`
	Refresh string      `json:"refresh_token"`
	ID      string      `json:"client_id"`
	Secret  string      `json:"client_secret"`
}

// New registers a public client.
func New(tb testing.TB, at client.API) *Assistant {
	tb.Helper()
	a := &Assistant{At: at, Verifier: oauth2.GenerateVerifier(), tb: tb}
	if reply := a.Register(`{"client_name": "Desk Helper", "redirect_uris": ["` + Redirect + `"]}`); reply.Status != http.StatusCreated {
		tb.Fatalf("registering gave %d: %s", reply.Status, reply.Body)
	}
	return a
}

// Send makes any request. The headers are pairs of a name and a value.
func (a *Assistant) Send(method, path, body string, headers ...string) Reply {
	request := must.Get(http.NewRequestWithContext(a.tb.Context(), method, a.At.URL+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := cmp.Or(a.At.HTTP, http.DefaultClient).Do(request)
	must.OK(a.tb, err)
	defer response.Body.Close()
	data := must.Get(io.ReadAll(response.Body))
	reply := Reply{Status: response.StatusCode, Header: response.Header, Body: string(data)}
	_ = json.Unmarshal(data, &reply) // the test looks at the status
	return reply
}

// Register becomes another client.
func (a *Assistant) Register(metadata string) Reply {
	reply := a.Send(http.MethodPost, "/oauth/register", metadata, "Content-Type", "application/json")
	a.ID, a.Secret = reply.ID, reply.Secret
	return reply
}

// ConsentPath is where it sends a person, with any changes to a sound request.
func (a *Assistant) ConsentPath(changes url.Values) string {
	query := url.Values{
		"response_type": {"code"}, "client_id": {a.ID}, "redirect_uri": {Redirect}, "state": {"a b&c"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(a.Verifier)}, "code_challenge_method": {"S256"},
	}
	maps.Copy(query, changes)
	return "/connect?" + query.Encode()
}

// Code has the person allow the tools on the contract, in a role.
func (a *Assistant) Code(person *pagetest.Visitor, role, contract string, tools ...string) string {
	a.tb.Helper()
	reply := person.Post(a.ConsentPath(nil), url.Values{"answer": {"allow"}, "role": {role}, role: tools, "contract": {contract}})
	back := must.Get(url.Parse(reply.Header.Get("Location")))
	if reply.Status != http.StatusSeeOther || !back.Query().Has("code") {
		a.tb.Fatalf("consenting gave %d %s: %s", reply.Status, back, reply.Body)
	}
	return back.Query().Get("code")
}

// Post sends a form as this client.
func (a *Assistant) Post(path string, form, changes url.Values) Reply {
	form.Set("client_id", a.ID)
	form.Set("client_secret", a.Secret)
	maps.Copy(form, changes)
	return a.Send(http.MethodPost, path, form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

// Redeem trades a code, with any changes to a sound request.
func (a *Assistant) Redeem(code string, changes url.Values) Reply {
	return a.Post("/oauth/token", url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {Redirect}, "code_verifier": {a.Verifier}}, changes)
}

// Refresh trades a refresh token.
func (a *Assistant) Refresh(token string) Reply {
	return a.Post("/oauth/token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}}, nil)
}

// ListTools calls /mcp.
func (a *Assistant) ListTools(access string, headers ...string) Reply {
	return a.Send(http.MethodPost, "/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`, append(headers,
		"Authorization", "Bearer "+access, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")...)
}
