// Package pagetest drives the dashboard in a real Chromium. The test binary's TestMain must call testkit.Main.
//
//	site := pagetest.Demo(t)
//	page := pagetest.Open(t, site.Admin, "/runs")
//	page.Click(page.Link("order-1001"))
//	page.Sees("VERIFIED")
//	page.Audit("run")
package pagetest

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/demo"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// Site is a server on which the demo has played. Tests share it: they may add to it under
// names of their own, but one that changes what is there starts its own with servertest.
type Site struct {
	*servertest.Server
	// Reviewer holds a reviewer's token with no grants.
	Reviewer client.API
	// WorldURL is where the sample world is served.
	WorldURL string
	// Runs has the run of each sample agent: honest (VERIFIED), boastful and hasty (REFUTED),
	// unlucky (UNKNOWN) and sloppy (REFUTED, read in a browser).
	Runs map[string]readback.RunID
}

var site struct {
	once sync.Once
	*Site
}

// Demo gives the shared site. Its families are veteran (PROMOTE), newcomer (HOLD) and careless (DEMOTE).
func Demo(tb testing.TB) *Site {
	tb.Helper()
	must.BeLong(tb)
	chromiumtest.Need(tb)
	site.once.Do(func() { site.Site = play(lasting{tb}) })
	if site.Site == nil {
		tb.Fatal("the demo did not play; the first test to need it says why")
	}
	return site.Site
}

func play(tb testing.TB) *Site {
	tb.Helper()
	s := &Site{Server: servertest.Start(tb), Runs: map[string]readback.RunID{}}
	s.Reviewer = s.Token(tb, "reviewer", readback.RoleReviewer)
	d, err := demo.Start(tb.Context(), s.Server.Server)
	must.OK(tb, err)
	tb.Cleanup(d.Close)
	s.WorldURL = d.WorldURL
	must.OK(tb, d.Decide(tb.Context(), io.Discard))
	_, err = d.Play(tb.Context(), io.Discard, "")
	must.OK(tb, err)
	for _, agent := range []string{"honest", "boastful", "hasty", "unlucky", "sloppy"} {
		list, err := client.Get[rpc.RunList](tb.Context(), s.Admin, "/v1/runs?agent="+agent)
		if err != nil || len(list.Runs) != 1 {
			tb.Fatalf("%s has %d runs: %v", agent, len(list.Runs), err)
		}
		s.Runs[agent] = list.Runs[0].ID
	}
	return s
}

// lasting lends a test to something that outlives it.
type lasting struct{ testing.TB }

func (lasting) Cleanup(stop func())      { testkit.AtExit(stop) }
func (lasting) Context() context.Context { return context.Background() }
func (lasting) Output() io.Writer        { return os.Stderr }

func (l lasting) TempDir() string {
	dir, err := os.MkdirTemp("", "readback-pagetest-")
	must.OK(l, err)
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Visitor asks for pages with no browser. It keeps cookies and follows no redirect.
type Visitor struct {
	*http.Client
	// Header is sent with each request.
	Header http.Header
	tb     testing.TB
	url    string
}

// Reply is a response, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Visit gives a visitor to the client's server, signed in with its token if it has one.
func Visit(tb testing.TB, as client.API) *Visitor {
	tb.Helper()
	jar, err := cookiejar.New(nil)
	must.OK(tb, err)
	v := &Visitor{tb: tb, url: as.URL, Header: http.Header{}, Client: &http.Client{
		Jar: jar, Timeout: servertest.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if as.HTTP != nil {
		v.Transport = as.HTTP.Transport
	}
	if as.Token != "" {
		if reply := v.Post("/sign-in", url.Values{"token": {as.Token}}); reply.Status != http.StatusSeeOther {
			tb.Fatalf("signing in gave %d: %s", reply.Status, reply.Body)
		}
	}
	return v
}

// Get asks for a page.
func (v *Visitor) Get(path string) Reply {
	v.tb.Helper()
	return v.Send(http.MethodGet, path, nil)
}

// Post sends a form.
func (v *Visitor) Post(path string, form url.Values) Reply {
	v.tb.Helper()
	return v.Send(http.MethodPost, path, form)
}

// Send makes any request.
func (v *Visitor) Send(method, path string, form url.Values) Reply {
	v.tb.Helper()
	request, err := http.NewRequestWithContext(v.tb.Context(), method, v.url+path, strings.NewReader(form.Encode()))
	must.OK(v.tb, err)
	request.Header = v.Header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.Do(request)
	must.OK(v.tb, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must.OK(v.tb, err)
	return Reply{response.StatusCode, response.Header, string(body)}
}
