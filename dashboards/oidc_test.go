package dashboards_test

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/service/sessions"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/testkit/standin/openid"
)

func oidcSettings(issuer string) sessions.OIDC {
	return sessions.OIDC{
		Issuer: issuer, ClientID: openid.ClientID, ClientSecret: openid.ClientSecret,
		NameClaim: "email", RoleClaim: "realm.roles", Admins: []string{"leads"}, Reviewers: []string{"staff"},
	}
}

func TestSignInByOIDC(t *testing.T) {
	type claims = map[string]any
	provider := openid.Start(t)
	s := servertest.Start(t, func(c *server.Config) { c.OIDC = oidcSettings(provider.URL) })
	roles := func(value any) claims { return claims{"realm": claims{"roles": value}} }
	usual := claims{"sub": "1", "email": "a@example.com", "email_verified": true, "realm": claims{"roles": []string{"other", "staff"}}}
	// answer goes to the provider, and gives the path to which that sends the visitor back.
	answer := func(t *testing.T, v *pagetest.Visitor) string {
		t.Helper()
		there := v.Get("/sign-in/oidc?next=/runs").Header.Get("Location")
		back := pagetest.Visit(t, client.API{URL: provider.URL}).Get(strings.TrimPrefix(there, provider.URL))
		return strings.TrimPrefix(back.Header.Get("Location"), s.URL)
	}

	for name, c := range map[string]struct {
		claims  claims
		forge   bool
		role    readback.Role
		refusal string
	}{
		"a reviewer":       {role: readback.RoleReviewer},
		"both roles":       {claims: roles([]string{"staff", "leads"}), role: readback.RoleAdmin},
		"one value":        {claims: roles("leads"), role: readback.RoleAdmin},
		"no role":          {claims: roles([]any{"Leads", "admin", claims{}}), refusal: "no role here"},
		"no claim":         {claims: claims{"realm": nil}, refusal: "no role here"},
		"unverified email": {claims: claims{"email_verified": false}, refusal: "not verified"},
		"no name":          {claims: claims{"email": ""}, refusal: "no usable name"},
		"another nonce":    {claims: claims{"nonce": "other"}, refusal: "not accepted"},
		"another audience": {claims: claims{"aud": "other"}, refusal: "not accepted"},
		"another issuer":   {claims: claims{"iss": provider.URL + "/other"}, refusal: "not accepted"},
		"expired":          {claims: claims{"exp": 1}, refusal: "not accepted"},
		"another key":      {forge: true, refusal: "not accepted"},
	} {
		t.Run(name, func(t *testing.T) {
			all := maps.Clone(usual)
			maps.Copy(all, c.claims)
			provider.Vouch(all, c.forge)
			v := strangerAt(t, s)
			reply := v.Get(answer(t, v))
			if c.refusal != "" {
				if !strings.Contains(reply.Body, c.refusal) || isSignedIn(v) {
					t.Errorf("got %d, signed in %t: %s", reply.Status, isSignedIn(v), reply.Body)
				}
			} else if body := v.Get("/nowhere").Body; reply.Header.Get("Location") != "/runs" ||
				!strings.Contains(body, ">oidc:a@example.com<") || !strings.Contains(body, ">"+string(c.role)+"<") {
				t.Errorf("got %d, %v, and then %s", reply.Status, reply.Header, body)
			}
		})
	}

	t.Run("an answer serves only the browser that asked", func(t *testing.T) {
		provider.Vouch(usual, false)
		back := answer(t, strangerAt(t, s))
		idle, busy, swapping := strangerAt(t, s), strangerAt(t, s), strangerAt(t, s)
		answer(t, busy)
		for _, v := range []*pagetest.Visitor{idle, busy} {
			if reply := v.Get(back); !strings.Contains(reply.Body, "did not begin in this browser") || isSignedIn(v) {
				t.Errorf("got %d: %s", reply.Status, reply.Body)
			}
		}
		code, _, _ := strings.Cut(back, "&state=")
		_, state, _ := strings.Cut(answer(t, swapping), "&state=")
		if reply := swapping.Get(code + "&state=" + state); !strings.Contains(reply.Body, "not accepted") || isSignedIn(swapping) {
			t.Errorf("another's code gave %d", reply.Status)
		}
	})

	t.Run("declining", func(t *testing.T) {
		provider.Vouch(nil, false)
		v := strangerAt(t, s)
		if reply := v.Get(answer(t, v)); !strings.Contains(reply.Body, "access_denied") || isSignedIn(v) {
			t.Errorf("got %d: %s", reply.Status, reply.Body)
		}
	})

	t.Run("no token can have a person's name", func(t *testing.T) {
		if _, err := s.Admin.CreateToken(t.Context(), "oidc:a", readback.RoleAgent); err == nil {
			t.Error("it was made")
		}
	})

	t.Run("in a browser", func(t *testing.T) {
		provider.Vouch(usual, false)
		page := pagetest.Open(t, client.API{URL: s.URL}, "/nowhere")
		page.AllowStatus(http.StatusNotFound)
		page.Audit("sign-in-oidc")
		page.Click(page.Link("single sign-on"))
		page.Sees("There is no page at /nowhere")
	})

	t.Run("with the provider down, tokens still work", func(t *testing.T) {
		provider.Close()
		s.Restart(t)
		v := strangerAt(t, s)
		if reply := v.Get("/sign-in/oidc"); reply.Status != http.StatusBadGateway {
			t.Errorf("got %d", reply.Status)
		}
		if v.Post("/sign-in", url.Values{"token": {s.AdminToken}}); !isSignedIn(v) {
			t.Error("the admin is not signed in")
		}
	})
}

func TestSignInSettingsAreChecked(t *testing.T) {
	for want, spoil := range map[string]func(*sessions.OIDC){
		"need --oidc-issuer": func(o *sessions.OIDC) { o.Issuer = "" },
		"an https URL":       func(o *sessions.OIDC) { o.Issuer = "http://id.example" },
		"--oidc-client-id":   func(o *sessions.OIDC) { o.ClientID = "" },
		"nobody could":       func(o *sessions.OIDC) { o.Admins, o.Reviewers = nil, nil },
		"may not be empty":   func(o *sessions.OIDC) { o.Admins = []string{""} },
	} {
		settings := oidcSettings("https://id.example")
		spoil(&settings)
		if err := settings.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
