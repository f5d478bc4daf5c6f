package sessions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

const (
	// CallbackPath is where the provider sends people back to.
	CallbackPath    = "/sign-in/oidc/callback"
	providerTimeout = 10 * time.Second
)

// OIDC says which provider vouches for people, and which of them get in. The zero value has no provider.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for besides openid.
	Scopes []string
	// NameClaim and RoleClaim name claims of the ID token or, failing that, of UserInfo. A dot reaches into an object.
	NameClaim, RoleClaim string
	// Admins and Reviewers are the values of RoleClaim that give each role.
	Admins, Reviewers []string
}

// Check refuses settings under which nobody could sign in, or not safely.
func (o OIDC) Check() error {
	roles := slices.Concat(o.Admins, o.Reviewers)
	if o.Issuer == "" {
		if o.ClientID != "" || o.ClientSecret != "" || len(roles) > 0 {
			return errors.New("the --oidc flags need --oidc-issuer")
		}
		return nil
	}
	switch {
	case !privateOnTheWire(o.Issuer):
		return errors.New("--oidc-issuer must be an https URL, or an http one on loopback")
	case o.ClientID == "":
		return errors.New("--oidc-issuer needs --oidc-client-id")
	case len(roles) == 0:
		return errors.New("--oidc-issuer needs --oidc-admin or --oidc-reviewer, or nobody could sign in")
	case slices.Contains(roles, "") || o.NameClaim == "" || o.RoleClaim == "":
		return errors.New("--oidc-admin, --oidc-reviewer, --oidc-name-claim and --oidc-role-claim may not be empty")
	}
	return nil
}

func privateOnTheWire(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address, which is not loopback
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}

// person is what a provider said of someone. The role is worked out at each
// request, so that a change of the server's settings reaches open sessions.
type person struct {
	Issuer string   `json:"issuer"`
	Name   string   `json:"name"`
	Groups []string `json:"groups"`
}

func (o OIDC) token(p person) (readback.Token, error) {
	in := func(groups []string) bool {
		return p.Issuer == o.Issuer && slices.ContainsFunc(p.Groups, func(g string) bool { return slices.Contains(groups, g) })
	}
	switch {
	case in(o.Admins):
		return authority.Person(p.Name, readback.RoleAdmin), nil
	case in(o.Reviewers):
		return authority.Person(p.Name, readback.RoleReviewer), nil
	}
	return readback.Token{}, readback.Problemf(http.StatusForbidden, "your account's %q claim gives it no role here; ask an admin for one", o.RoleClaim)
}

// provider is discovered at the first sign-in, so that its being down keeps no server from starting.
type provider struct {
	OIDC
	found atomic.Pointer[oidc.Provider]
}

func providerContext(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

func (s *Store) oauthClient(ctx context.Context) (*oauth2.Config, error) {
	p := &s.provider
	if p.found.Load() == nil {
		found, err := oidc.NewProvider(ctx, p.Issuer)
		if err != nil {
			return nil, s.providerFault(http.StatusBadGateway, "the provider could not be reached", err)
		}
		p.found.Store(found)
	}
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: p.found.Load().Endpoint(),
		RedirectURL: s.URL + CallbackPath, Scopes: append([]string{oidc.ScopeOpenID}, p.Scopes...),
	}, nil
}

// providerFault keeps the cause from the visitor, who is not yet known.
func (s *Store) providerFault(status int, what string, cause error) error {
	s.Log.Warn("a sign-in by OIDC failed", "step", what, "cause", cause)
	return readback.Problemf(status, "%s; the server's log says why", what)
}

// BeginOIDC gives the provider's address to send a person to. Their browser must keep the attempt
// for [Store.ByOIDC]: that ties the answer to it, and costs the server nothing.
func (s *Store) BeginOIDC(ctx context.Context) (address string, attempt url.Values, _ error) {
	client, err := s.oauthClient(providerContext(ctx))
	if err != nil {
		return "", nil, err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	attempt = url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}}
	return client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), attempt, nil
}

// ByOIDC identifies whom the provider vouches for. The answer is the query with which it sent them back.
func (s *Store) ByOIDC(ctx context.Context, attempt, answer url.Values) (Identity, error) {
	if state := attempt.Get("state"); state == "" || state != answer.Get("state") {
		return Identity{}, readback.Problemf(http.StatusUnauthorized, "that sign-in took too long, or did not begin in this browser at %s; try again", s.URL)
	}
	if code := answer.Get("error"); code != "" {
		return Identity{}, readback.Problemf(http.StatusUnauthorized, "the provider refused the sign-in: %.100s", code)
	}
	ctx = providerContext(ctx)
	client, err := s.oauthClient(ctx)
	if err != nil {
		return Identity{}, err
	}
	said, err := s.provider.redeem(ctx, client, answer.Get("code"), attempt)
	if err != nil {
		return Identity{}, s.providerFault(http.StatusUnauthorized, "the provider's answer was not accepted", err)
	}
	p, err := s.provider.person(said)
	if err != nil {
		return Identity{}, err
	}
	return s.identify(ctx, holder{Person: &p})
}

func (p *provider) redeem(ctx context.Context, client *oauth2.Config, code string, attempt url.Values) (claims, error) {
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(attempt.Get("verifier")))
	if err != nil {
		return claims{}, fmt.Errorf("exchanging the code: %w", err)
	}
	raw, _ := token.Extra("id_token").(string)
	found := p.found.Load()
	id, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return claims{}, err
	}
	if id.Nonce == "" || id.Nonce != attempt.Get("nonce") {
		return claims{}, errors.New("the ID token has another sign-in's nonce")
	}
	var metadata struct {
		Claims []string `json:"claims_supported"`
	}
	var signed, told map[string]any
	if err := errors.Join(found.Claims(&metadata), id.Claims(&signed)); err != nil {
		return claims{}, err
	}
	c := claims{sets: []map[string]any{signed}, verifies: slices.Contains(metadata.Claims, "email_verified")}
	if !p.lacks(c) || found.UserInfoEndpoint() == "" {
		return c, nil
	}
	info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return claims{}, fmt.Errorf("reading UserInfo: %w", err)
	}
	if info.Subject != id.Subject {
		return claims{}, errors.New("UserInfo is about someone other than the ID token is")
	}
	err = info.Claims(&told)
	c.sets = append(c.sets, told)
	return c, err
}
