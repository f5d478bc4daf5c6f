package httpapi

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
)

type oauth2Spec struct {
	TokenURL     string            `json:"token_url" required:"true" about:"The token endpoint."`
	ClientID     string            `json:"client_id" required:"true" about:"The client's id, as text or ${secret:NAME}."`
	ClientSecret string            `json:"client_secret,omitempty" about:"The client's secret, as ${secret:NAME}."`
	RefreshToken string            `json:"refresh_token,omitempty" about:"The first refresh token, as ${secret:NAME}. Without it, client credentials are used."`
	Scopes       []string          `json:"scopes,omitempty" about:"The scopes to ask for."`
	Params       map[string]string `json:"params,omitempty" about:"Further fields of the token request, such as audience."`
}

// credentials say how an http source gets its access token. No part of it varies with the run.
type credentials struct {
	spec                                 *oauth2Spec
	clientID, clientSecret, refreshToken contract.Template
}

// grant is credentials with their secrets filled in.
type grant struct {
	TokenURL, ClientID, ClientSecret string
	// RefreshToken is the one that the operator gave. Without it, the grant is client credentials.
	RefreshToken string
	Scopes       []string
	Params       url.Values
}

var grantParams = []string{"grant_type", "client_id", "client_secret", "refresh_token", "scope"}

func (spec *oauth2Spec) compile(c *contract.Compiler, p contract.Place) *credentials {
	u, err := url.Parse(spec.TokenURL)
	switch {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(spec.TokenURL, "{}"):
		c.Refuse(p.At("token_url"), "must be an http or https URL, with no variable, secret or user in it")
	case spec.ClientID == "":
		c.Refuse(p, "has no client_id")
	case spec.ClientSecret == "" && spec.RefreshToken == "":
		c.Refuse(p, "needs a client_secret, a refresh_token or both")
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Params)) {
		if slices.Contains(grantParams, name) || !contract.IsPlain(spec.Params[name]) {
			c.Refuse(p.At("params").At(name), "cannot be set here; params holds further plain values, such as audience")
		}
	}
	return &credentials{
		spec:         spec,
		clientID:     credential(c, spec.ClientID, true, p.At("client_id")),
		clientSecret: credential(c, spec.ClientSecret, false, p.At("client_secret")),
		refreshToken: credential(c, spec.RefreshToken, false, p.At("refresh_token")),
	}
}

// with fills in the secrets, which hold the value of each of Source.Secrets.
func (o *credentials) with(secrets map[string]string) grant {
	params := url.Values{}
	for name, value := range o.spec.Params {
		params.Set(name, value)
	}
	return grant{
		TokenURL: o.spec.TokenURL, ClientID: fill(o.clientID, secrets), ClientSecret: fill(o.clientSecret, secrets),
		RefreshToken: fill(o.refreshToken, secrets), Scopes: o.spec.Scopes, Params: params,
	}
}
