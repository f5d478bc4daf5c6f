package verifiers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/verifiers"
)

// issuer is an RFC 6749 server whose refresh tokens work once, and an API that takes only its newest access token.
type issuer struct {
	sync.Mutex
	issued          int
	access, refresh string
	closed          bool
}

func (s *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	const asJSON = "Content-Type: application/json"
	switch id, _, _ := r.BasicAuth(); {
	case r.URL.Path != "/token" && (s.closed || r.Header.Get("Authorization") != "Bearer "+s.access):
		reply(401, "bad token "+r.Header.Get("Authorization"))(w, r)
	case r.URL.Path != "/token":
		ok(`[1]`)(w, r)
	case r.FormValue("grant_type") == "refresh_token" && r.FormValue("refresh_token") != s.refresh:
		reply(400, `{"error":"invalid_grant"}`, asJSON)(w, r)
	case r.FormValue("grant_type") == "client_credentials" && (id != "app" || r.FormValue("scope") != "read"):
		reply(401, `{"error":"invalid_client"}`, asJSON)(w, r)
	default:
		s.issued++
		s.access, s.refresh = fmt.Sprint(secretHead, "-access-", s.issued), fmt.Sprint("refresh-", s.issued)
		ok(fmt.Sprintf(`{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":3600}`, s.access, s.refresh), asJSON)(w, r)
	}
}

func (s *issuer) change(f func()) {
	s.Lock()
	defer s.Unlock()
	f()
}

func (s *issuer) hasIssued(t *testing.T, want int) {
	t.Helper()
	s.Lock()
	defer s.Unlock()
	if s.issued != want {
		t.Errorf("%d tokens were issued, want %d", s.issued, want)
	}
}

func (s *issuer) contract(t *testing.T, keys string) *contract.Contract {
	url := serve(t, s)
	return single(t, url, fmt.Sprintf(`oauth2: {token_url: "%s/token", client_id: app, %s}`, url, keys))
}

func seeded(t *testing.T, v secrets.Vault, seed string) *verifiers.Verifier {
	return newVerifier(t, verifiers.Config{Vault: v, Getenv: func(string) string { return seed }})
}

func readTogether(t *testing.T, c *contract.Contract, readers ...*verifiers.Verifier) {
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() { value(`[1]`).check(t, readers[i%len(readers)].Read(t.Context(), c, noFacts)[0]) })
	}
	group.Wait()
}

func TestOAuthClientCredentials(t *testing.T) {
	s := &issuer{}
	c, v := s.contract(t, `client_secret: "${secret:S}", scopes: [read]`), seeded(t, nil, "client-secret")
	readTogether(t, c, v)
	s.hasIssued(t, 1)
	s.change(func() { s.access = "revoked" })
	readTogether(t, c, v)
	s.hasIssued(t, 2)
	s.change(func() { s.closed = true })
	outcome{readback.ReasonAuth, "bad token Bearer [redacted]"}.check(t, v.Read(t.Context(), c, noFacts)[0])
	s.hasIssued(t, 3)
}

func TestOAuthRotationIsSharedAndANewSeedWins(t *testing.T) {
	s, store := &issuer{refresh: "first-seed"}, secrets.Files(t.TempDir())
	c := s.contract(t, `refresh_token: "${secret:R}"`)
	for round := 1; round <= 3; round++ {
		readTogether(t, c, seeded(t, store, "first-seed"), seeded(t, store, "first-seed"))
		s.hasIssued(t, round)
		s.change(func() { s.access = "revoked" })
	}
	s.change(func() { s.refresh = "second-seed" })
	outcome{readback.ReasonAuth, "invalid_grant"}.check(t, seeded(t, store, "first-seed").Read(t.Context(), c, noFacts)[0])
	readTogether(t, c, seeded(t, store, "second-seed"))
}

// fullVault refuses tokens, but not locks, while it is full.
type fullVault struct {
	secrets.Vault
	full atomic.Bool
}

func (v *fullVault) Put(ctx context.Context, name string, data []byte, revision uint64) (uint64, error) {
	if v.full.Load() && strings.Contains(string(data), "refresh-") {
		return 0, errors.New("disk full")
	}
	return v.Vault.Put(ctx, name, data, revision)
}

func TestOAuthRotationOutlivesAFailedSave(t *testing.T) {
	s, store := &issuer{refresh: "first-seed"}, &fullVault{Vault: secrets.Files(t.TempDir())}
	c, v := s.contract(t, `refresh_token: "${secret:R}"`), seeded(t, store, "first-seed")
	store.full.Store(true)
	outcome{readback.ReasonUnreachable, "disk full"}.check(t, v.Read(t.Context(), c, noFacts)[0])
	store.full.Store(false)
	readTogether(t, c, v)
	s.hasIssued(t, 1)
}

func TestOAuthSecretsFollowNoRedirect(t *testing.T) {
	var asked atomic.Int32
	url := serve(t, reply(307, ``, "Location: "+serve(t, counting(&asked, ok(`{}`)))))
	got := readSingle(t, url, fmt.Sprintf(`oauth2: {token_url: %q, client_id: app, client_secret: "${secret:KEY}"}`, url))
	outcome{readback.ReasonBadStatus, "307"}.check(t, got)
	if asked.Load() != 0 {
		t.Error("the redirect was followed")
	}
}
