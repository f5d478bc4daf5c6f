package oauth

import (
	"bufio"
	"context"
	"crypto/x509"
	_ "embed"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/assistant"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
	"github.com/readback/readback/internal/testkit/pagetest"
)

//go:embed testdata/client.mjs
var typeScriptClient string

func (s *site) typeScriptConnects(t *testing.T) {
	node := npm.Node(t, npm.Install(t, "@modelcontextprotocol/sdk@1.32.3"), typeScriptClient)
	node.Env, node.Stderr = append(os.Environ(), "SERVER="+s.URL), t.Output()
	lines := bufio.NewScanner(must.Get(node.StdoutPipe()))
	must.OK(t, node.Start())
	if !lines.Scan() {
		t.Fatalf("the client asked for no consent: %v", node.Wait())
	}

	page := pagetest.Open(t, client.API{URL: s.URL}, lines.Text())
	page.Must(page.Locator("[name=token]").Fill(s.AdminToken))
	page.Click(page.Button("Sign in"))
	page.Sees("Connect “<b>Desk</b> Helper”?", "whichever program listens at 127.0.0.1", "submit_claim")
	page.Must(page.GetByLabel("Reviewing").Check())
	if text := page.Text(); strings.Contains(text, "submit_claim") || !strings.Contains(text, "review_run") {
		t.Errorf("for reviewing, the page offers %s", text)
	}
	page.Must(page.GetByLabel("Doing work").Check())
	page.Must(page.Locator("[name=agent][value=explain_run]").Uncheck())
	page.AllowStatus(http.StatusUnprocessableEntity)
	page.Click(page.Button("Connect"))
	page.Sees("Pick at least one tool and one contract")
	page.Must(page.GetByLabel("refund").Check())
	page.Audit("consent")
	page.Click(page.Button("Connect"))
	page.Sees("Back at the assistant")

	lines.Scan()
	must.OK(t, node.Wait())
	agent := s.Finished(t, readback.RunID(lines.Text())).Agent
	page.Go("/connections")
	page.Sees("<b>Desk</b> Helper", agent, "submit_claim")
	page.Audit("connections")
	page.Click(page.Button("End " + agent))
	page.Sees("has ended")
	if list := connections(t, s.Admin); !slices.ContainsFunc(list, func(c readback.Token) bool { return c.Name == agent && !c.RevokedAt.IsZero() }) {
		t.Errorf("the connections are %+v", list)
	}
}

var trustTestServers sync.Once

func (s *site) goConnects(t *testing.T) {
	publisher := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, more := "https://"+r.Host+r.URL.Path, ""
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/client.json", http.StatusFound)
			return
		case "/borrowed":
			id = "https://" + r.Host + "/client.json"
		case "/signing":
			more = `"token_endpoint_auth_method": "private_key_jwt", `
		case "/large":
			more = strings.Repeat(" ", 1<<16)
		}
		fmt.Fprintf(w, `{%s"client_id": %q, "client_name": "Documented", "redirect_uris": [%q]}`, more, id, assistant.Redirect)
	}))
	defer publisher.Close()
	trustTestServers.Do(func() {
		roots := x509.NewCertPool()
		roots.AddCert(publisher.Certificate())
		x509.SetFallbackRoots(roots)
	})

	person := pagetest.Visit(t, s.Token(t, "reader", readback.RoleReviewer))
	handler := must.Get(auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		ClientIDMetadataDocumentConfig: &auth.ClientIDMetadataDocumentConfig{URL: publisher.URL + "/client.json"},
		RedirectURL:                    assistant.Redirect,
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			path := strings.TrimPrefix(args.URL, s.URL)
			if page := person.Get(path).Body; !strings.Contains(page, "Documented") || !strings.Contains(page, "comes from <strong>127.0.0.1") {
				t.Errorf("the consent page is %s", page)
			}
			back, err := url.Parse(person.Post(path, url.Values{
				"answer": {"allow"}, "role": {"reviewer"}, "reviewer": {"search_runs"}, "contract": {"refund"},
			}).Header.Get("Location"))
			return &auth.AuthorizationResult{Code: back.Query().Get("code"), State: back.Query().Get("state"), Iss: back.Query().Get("iss")}, err
		},
	}))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: s.URL + "/mcp", OAuthHandler: handler}, nil)
	must.OK(t, err)
	defer session.Close()
	if tools := must.Get(session.ListTools(t.Context(), nil)).Tools; len(tools) != 1 || tools[0].Name != "search_runs" {
		t.Errorf("the tools are %+v", tools)
	}

	a := assistant.New(t, s.Admin)
	for path, cause := range map[string]string{
		"/moved": "status 302", "/borrowed": "another client_id", "/signing": "token_endpoint_auth_method none", "/large": "at most 32 KiB",
		"": "needs a plain path", "/a/../client.json": "needs a plain path",
	} {
		reply := person.Get(a.ConsentPath(url.Values{"client_id": {publisher.URL + path}}))
		if reply.Status != http.StatusBadRequest || !strings.Contains(html.UnescapeString(reply.Body), cause) {
			t.Errorf("the document %q gave %d, want 400 with %q", path, reply.Status, cause)
		}
	}
}
