package dashboards_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/service/sessions"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/testkit/standin/openid"
)

// behindRealProvider starts a server whose public address the provider knows beforehand. Its emailClaims are what the scope email releases.
func behindRealProvider(t *testing.T, emailClaims []string, accounts map[string]map[string]any) (*servertest.Server, func(account string) *pagetest.Page) {
	t.Helper()
	front := httptest.NewUnstartedServer(nil)
	t.Cleanup(front.Close)
	public := "http://" + front.Listener.Addr().String()
	issuer := openid.StartReal(t, public+"/sign-in/oidc/callback", map[string][]string{"email": emailClaims, "profile": {"groups"}}, accounts)
	s := servertest.Start(t, func(c *server.Config) {
		c.PublicURL, c.OIDC = public, sessions.OIDC{
			Issuer: issuer, ClientID: openid.ClientID, ClientSecret: openid.ClientSecret, Scopes: []string{"profile", "email"},
			NameClaim: "email", RoleClaim: "groups", Admins: []string{"leads"}, Reviewers: []string{"staff"},
		}
	})
	behind, _ := url.Parse(s.URL)
	front.Config.Handler = httputil.NewSingleHostReverseProxy(behind)
	front.Start()
	return s, func(account string) *pagetest.Page {
		t.Helper()
		page := pagetest.Open(t, client.API{URL: public}, "/lineage")
		page.AllowStatus(http.StatusForbidden)
		page.Click(page.Link("single sign-on"))
		page.Must(page.GetByLabel("Account").Fill(account))
		page.Click(page.Button("Sign in"))
		return page
	}
}

const signedInText = "Walk down to every run"

func TestSingleSignOnWithARealProvider(t *testing.T) {
	t.Parallel()
	s, signIn := behindRealProvider(t, []string{"email", "email_verified"}, map[string]map[string]any{
		"lead":       {"email": "lead@example.com", "email_verified": true, "groups": []string{"leads"}},
		"staff":      {"email": "staff/1@example.com", "email_verified": true, "groups": []string{"other", "staff"}},
		"outsider":   {"email": "outsider@example.com", "email_verified": true, "groups": []string{"other"}},
		"unverified": {"email": "lead@example.com", "email_verified": false, "groups": []string{"staff"}},
		"unstated":   {"email": "lead@example.com", "groups": []string{"staff"}},
	})
	signIn("outsider").Sees("no role here")
	signIn("unverified").Sees("not verified")
	signIn("unstated").Sees("not verified")
	staff, idle, lead := signIn("staff"), signIn("staff"), signIn("lead")
	for _, page := range []*pagetest.Page{staff, idle, lead} {
		page.Sees(signedInText)
	}

	const name = "oidc:staff/1@example.com"
	lead.Go("/tokens")
	lead.Sees("People who use single sign-on", name, "oidc:lead@example.com")
	if text := lead.Text(); strings.Contains(text, "outsider") {
		t.Errorf("someone who was refused is listed:\n%s", text)
	}
	lead.Click(lead.Link("Cut off " + name))
	lead.Audit("person-cut-off")
	lead.Click(lead.Button("Cut off"))
	lead.Sees(name + " is cut off")
	lead.Audit("tokens-people")
	staff.Go("/lineage")
	staff.Sees("Continue with single sign-on")
	staff.Click(staff.Link("single sign-on"))
	staff.Sees("An admin has cut you off")
	if _, err := (client.API{URL: s.URL, Token: "rb_oidc:lead@example.com_"}).Bytes(t.Context(), http.MethodGet, "/v1/runs", nil); err == nil {
		t.Error("a person's name serves as a token")
	}

	lead.Click(lead.Button("Let in " + name))
	lead.Sees("can sign in again")
	idle.Go("/lineage")
	idle.Sees("Continue with single sign-on")
	staff.Click(staff.Link("single sign-on"))
	staff.Sees(signedInText)

	for _, path := range []string{"/v1/tokens/oidc:lead@example.com", "/v1/tokens/oidc:lead@example.com/revocation"} {
		if _, err := s.Admin.Bytes(t.Context(), http.MethodDelete, path, nil); err != nil {
			t.Fatal(err)
		}
		lead.Go("/lineage")
		lead.Sees("Continue with single sign-on")
	}
	lead.Click(lead.Link("single sign-on"))
	lead.Sees(signedInText)
	if _, err := s.Admin.Bytes(t.Context(), http.MethodDelete, "/v1/tokens/admin/revocation", nil); err == nil {
		t.Error("a token can be let back in")
	}
}

// Entra ID has no email_verified, in its metadata or anywhere else.
func TestSingleSignOnWithAProviderThatNeverVerifies(t *testing.T) {
	t.Parallel()
	_, signIn := behindRealProvider(t, []string{"email", "xms_edov"}, map[string]map[string]any{
		"member": {"email": "member@example.com", "groups": []string{"staff"}},
		"guest":  {"email": "member@example.com", "xms_edov": false, "groups": []string{"staff"}},
	})
	signIn("member").Sees(signedInText)
	signIn("guest").Sees("not verified")
}
