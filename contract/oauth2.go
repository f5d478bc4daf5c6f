package contract

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

type oauth2Spec struct {
	TokenURL     string            `json:"token_url"`
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret,omitempty"`
	RefreshToken string            `json:"refresh_token,omitempty"`
	Scopes       []string          `json:"scopes,omitempty"`
	Params       map[string]string `json:"params,omitempty"`
}

// OAuth2 says how an http source gets its access token. No part of it varies with the run.
type OAuth2 struct {
	spec                                 *oauth2Spec
	clientID, clientSecret, refreshToken template
}

// Grant is an OAuth2 with its secrets filled in.
type Grant struct {
	TokenURL, ClientID, ClientSecret string
	// RefreshToken is the one that the operator gave. Without it, the grant is client credentials.
	RefreshToken string
	Scopes       []string
	Params       url.Values
}

var grantParams = []string{"grant_type", "client_id", "client_secret", "refresh_token", "scope"}

func (sc *sourceCompiler) oauth2(spec *oauth2Spec, headers []header, names *templateNames, p place) *OAuth2 {
	u, err := url.Parse(spec.TokenURL)
	switch {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(spec.TokenURL, "{}"):
		sc.refuse(p.at("token_url"), "must be an http or https URL, with no variable, secret or user in it")
	case spec.ClientID == "":
		sc.refuse(p, "has no client_id")
	case spec.ClientSecret == "" && spec.RefreshToken == "":
		sc.refuse(p, "needs a client_secret, a refresh_token or both")
	case slices.ContainsFunc(headers, func(h header) bool { return h.name == "Authorization" }):
		sc.refuse(p, "sets the Authorization header, so remove that from headers")
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Params)) {
		if slices.Contains(grantParams, name) || textMarks.MatchString(spec.Params[name]) {
			sc.refuse(p.at("params").at(name), "cannot be set here; params holds further plain values, such as audience")
		}
	}
	credential := func(key, text string, mayBePlain bool) template {
		if !secretReference.MatchString(text) && text != "" && (!mayBePlain || textMarks.MatchString(text)) {
			sc.refuse(p.at(key), "must be written as ${secret:NAME}, as the contract is stored and shown")
		}
		parts, _ := parseText(text, names) // what it would refuse is refused above
		return parts
	}
	return &OAuth2{
		spec:         spec,
		clientID:     credential("client_id", spec.ClientID, true),
		clientSecret: credential("client_secret", spec.ClientSecret, false),
		refreshToken: credential("refresh_token", spec.RefreshToken, false),
	}
}

// Grant fills in the secrets, which hold the value of each of Source.Secrets.
func (o *OAuth2) Grant(secrets map[string]string) Grant {
	fill := func(t template) string {
		text, _ := t.expand(bindings{secrets: secrets}) // only variables can fail
		return text
	}
	params := url.Values{}
	for name, value := range o.spec.Params {
		params.Set(name, value)
	}
	return Grant{
		TokenURL: o.spec.TokenURL, ClientID: fill(o.clientID), ClientSecret: fill(o.clientSecret),
		RefreshToken: fill(o.refreshToken), Scopes: o.spec.Scopes, Params: params,
	}
}
