// Package openid stands in for an OpenID Connect provider, on loopback. It has the
// authorization code flow of OpenID Connect Core, and insists on PKCE (RFC 7636).
package openid

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"
)

// The one client that the provider knows.
const (
	ClientID     = "readback"
	ClientSecret = "sample-client-secret"
)

const keyID = "only"

// Provider signs in whoever comes, with the claims that it was last given.
type Provider struct {
	*httptest.Server

	key, unpublished *rsa.PrivateKey

	mu     sync.Mutex
	claims map[string]any
	forge  bool
	codes  map[string]url.Values
}

// Start serves a provider until the test ends.
func Start(tb testing.TB) *Provider {
	tb.Helper()
	newKey := func() *rsa.PrivateKey {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			tb.Fatal(err)
		}
		return key
	}
	p := &Provider{key: newKey(), unpublished: newKey(), codes: map[string]url.Values{}}
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: keyID, Algorithm: oidc.RS256}}}
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("GET /auth", p.authorize)
	mux.HandleFunc("POST /token", p.token)
	p.Server = httptest.NewServer(mux)
	tb.Cleanup(p.Close)
	discovery.SetIssuer(p.URL)
	return p
}

// Vouch sets the next ID tokens' claims, over the standard ones. With nil, the person declines.
// With forge, they are signed by a key that the provider does not publish.
func (p *Provider) Vouch(claims map[string]any, forge bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims, p.forge = claims, forge
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := r.URL.Query()
	if q.Get("client_id") != ClientID || q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256" ||
		!slices.Contains(strings.Fields(q.Get("scope")), oidc.ScopeOpenID) {
		http.Error(w, "invalid_request", http.StatusBadRequest)
		return
	}
	answer := url.Values{"state": {q.Get("state")}}
	if p.claims == nil {
		answer.Set("error", "access_denied")
	} else {
		answer.Set("code", rand.Text())
		p.codes[answer.Get("code")] = q
	}
	http.Redirect(w, r, q.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked := p.codes[r.PostFormValue("code")]
	delete(p.codes, r.PostFormValue("code"))
	id, secret, _ := r.BasicAuth()
	if id != ClientID || secret != ClientSecret || asked.Get("redirect_uri") != r.PostFormValue("redirect_uri") ||
		asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
		reply(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
		return
	}
	claims := map[string]any{"iss": p.URL, "aud": ClientID, "nonce": asked.Get("nonce"), "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, p.claims)
	payload, err := json.Marshal(claims)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	key := p.key
	if p.forge {
		key = p.unpublished
	}
	reply(w, http.StatusOK, map[string]string{
		"access_token": rand.Text(), "token_type": "Bearer", "id_token": oidctest.SignIDToken(key, keyID, oidc.RS256, string(payload)),
	})
}

func reply(w http.ResponseWriter, status int, body map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only when the client has left
}
