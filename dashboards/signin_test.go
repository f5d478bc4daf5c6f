package dashboards_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/dashboards"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func strangerAt(t *testing.T, s *servertest.Server) *pagetest.Visitor {
	t.Helper()
	return pagetest.Visit(t, client.API{URL: s.URL})
}

// isSignedIn asks for a page that does not exist, which only someone signed in is told.
func isSignedIn(v *pagetest.Visitor) bool { return v.Get("/nowhere").Status == http.StatusNotFound }

// sessionCopy signs in, and gives the cookie as a request's header.
func sessionCopy(t *testing.T, v *pagetest.Visitor, token string) string {
	t.Helper()
	cookie, err := http.ParseSetCookie(v.Post("/sign-in", url.Values{"token": {token}}).Header.Get("Set-Cookie"))
	if err != nil {
		t.Fatal(err)
	}
	return cookie.Name + "=" + cookie.Value
}

func linkPathOf(t *testing.T, s *servertest.Server) string {
	t.Helper()
	link, err := s.Dashboard.Link(t.Context(), s.AdminToken)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimPrefix(link, s.URL)
}

func eachRoute(visit func(method, path string)) {
	for _, pattern := range dashboards.Patterns() {
		method, path, _ := strings.Cut(strings.ReplaceAll(pattern, "{$}", ""), " ")
		visit(method, regexp.MustCompile(`\{.*?\}`).ReplaceAllString(path, "x"))
	}
}

func TestSignInGuards(t *testing.T) {
	s := servertest.Start(t)

	t.Run("only reviewers and admins open any route", func(t *testing.T) {
		for _, role := range []readback.Role{readback.RoleAgent, readback.RoleOpener, readback.RoleWorker} {
			token, v := s.Token(t, string(role), role).Token, strangerAt(t, s)
			if reply := v.Post("/sign-in", url.Values{"token": {token}}); reply.Status != http.StatusForbidden || reply.Header.Get("Set-Cookie") != "" {
				t.Errorf("signing in as %s gave %d, %v", role, reply.Status, reply.Header)
			}
			bearer := strangerAt(t, s)
			bearer.Header.Set("Authorization", "Bearer "+token)
			v.Header.Set("Cookie", "readback_session="+token)
			eachRoute(func(method, path string) {
				if reply := v.Send(method, path, nil); reply.Status != http.StatusSeeOther || !strings.HasPrefix(reply.Header.Get("Location"), "/sign-in") {
					t.Errorf("%s %s gave %s %d", method, path, role, reply.Status)
				}
				if reply := bearer.Send(method, path, nil); reply.Status != http.StatusNotFound {
					t.Errorf("%s %s gave the bearer of %s %d", method, path, role, reply.Status)
				}
			})
		}
	})

	t.Run("no form is taken from another origin", func(t *testing.T) {
		for _, header := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"https://other.example"}}} {
			v := pagetest.Visit(t, s.Admin)
			v.Header = header
			refused := func(method, path string) {
				if reply := v.Send(method, path, nil); method != http.MethodGet && (reply.Status != http.StatusForbidden || !strings.Contains(reply.Body, "another site")) {
					t.Errorf("%s %s with %v gave %d", method, path, header, reply.Status)
				}
			}
			refused(http.MethodPost, "/sign-in")
			eachRoute(func(method, path string) {
				if method != http.MethodGet {
					refused(method, path)
				}
			})
			if !isSignedIn(v) {
				t.Errorf("a form with %v signed the admin out", header)
			}
		}
	})

	t.Run("a cookie is no token for the API", func(t *testing.T) {
		if reply := pagetest.Visit(t, s.Admin).Get("/v1/runs"); reply.Status != http.StatusUnauthorized {
			t.Errorf("got %d", reply.Status)
		}
	})

	t.Run("signing out ends copies of the cookie and no other session", func(t *testing.T) {
		v, copied, other := strangerAt(t, s), strangerAt(t, s), pagetest.Visit(t, s.Admin)
		copied.Header.Set("Cookie", sessionCopy(t, v, " "+s.AdminToken+"\n"))
		if !isSignedIn(copied) {
			t.Fatal("the copy does not work to begin with")
		}
		v.Post("/sign-out", nil)
		if isSignedIn(v) || isSignedIn(copied) || !isSignedIn(other) {
			t.Errorf("signed in: itself %t, its copy %t, another %t", isSignedIn(v), isSignedIn(copied), isSignedIn(other))
		}
	})

	t.Run("revoking a token ends its sessions", func(t *testing.T) {
		v := pagetest.Visit(t, s.Token(t, "leaver", readback.RoleReviewer))
		before := isSignedIn(v)
		if _, err := s.Service.Ledger.RevokeToken(t.Context(), "leaver"); err != nil {
			t.Fatal(err)
		}
		if !before || isSignedIn(v) {
			t.Errorf("signed in: before %t, after %t", before, isSignedIn(v))
		}
	})

	t.Run("a link works once", func(t *testing.T) {
		link := linkPathOf(t, s)
		asCookie := strangerAt(t, s)
		asCookie.Send(http.MethodHead, link, nil)
		asCookie.Header.Set("Cookie", "readback_session="+link[strings.Index(link, "=")+1:])
		if isSignedIn(asCookie) {
			t.Error("its code served as a session")
		}
		var admitted, refused atomic.Int32
		var all sync.WaitGroup
		for range 8 {
			v := strangerAt(t, s)
			all.Go(func() {
				if reply := v.Get(link); isSignedIn(v) {
					admitted.Add(1)
				} else if reply.Status == http.StatusUnauthorized {
					refused.Add(1)
				}
			})
		}
		all.Wait()
		if admitted.Load() != 1 || refused.Load() != 7 {
			t.Errorf("of 8, it admitted %d and refused %d", admitted.Load(), refused.Load())
		}
	})

	t.Run("signing in leads only to our own pages", func(t *testing.T) {
		for next, want := range map[string]string{
			"/runs?q=a%20b": "/runs?q=a%20b", "": "/", "https://other.example": "/", "//other.example": "/",
			`/\other.example`: "/", "/\t/other.example": "/", `/a/../\other.example`: "/", "/.//other.example": "/other.example",
		} {
			if got := strangerAt(t, s).Post("/sign-in", url.Values{"token": {s.AdminToken}, "next": {next}}).Header.Get("Location"); got != want {
				t.Errorf("%q led to %q, want %q", next, got, want)
			}
		}
	})

	t.Run("headers", func(t *testing.T) {
		v := strangerAt(t, s)
		reply := v.Get("/sign-in")
		if policy := reply.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || reply.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("a page has %v", reply.Header)
		}
		style := v.Get(regexp.MustCompile(`/static/shell\.css[^"]*`).FindString(reply.Body))
		if style.Status != http.StatusOK || !strings.Contains(style.Header.Get("Cache-Control"), "immutable") {
			t.Errorf("the style sheet gave %d, %v", style.Status, style.Header)
		}
		for _, proto := range []string{"http", "https"} {
			v.Header.Set("X-Forwarded-Proto", proto)
			c, err := http.ParseSetCookie(v.Post("/sign-in", url.Values{"token": {s.AdminToken}}).Header.Get("Set-Cookie"))
			if err != nil || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure != (proto == "https") || strings.Contains(c.Value, s.AdminToken) {
				t.Errorf("under %s the cookie is %v: %v", proto, c, err)
			}
		}
	})

	t.Run("in a browser", func(t *testing.T) {
		page := pagetest.Open(t, client.API{URL: s.URL}, "/nowhere")
		page.AllowStatus(http.StatusUnauthorized)
		page.AllowStatus(http.StatusNotFound)
		submit := func(token string) {
			page.Must(page.GetByLabel("Token").Fill(token))
			page.Click(page.Button("Sign in"))
		}
		submit("rb_admin_WRONG")
		page.Sees("does not know that token")
		page.Audit("sign-in")
		submit(s.AdminToken)
		page.Sees("There is no page at /nowhere")
		page.Audit("not-found")
		page.Must(page.Keyboard().Press("/"))
		page.Must(page.Keyboard().Type("<b>&x\n"))
		page.Must(page.WaitForURL("**/runs?q=%3Cb%3E%26x"))
		page.Click(page.Button("Sign out"))
		page.Go("/nowhere")
		page.Sees("Sign in")
	})
}

// skewedClock runs in real time, but can be put ahead.
type skewedClock struct {
	clockwork.Clock
	ahead atomic.Int64
}

func (c *skewedClock) Now() time.Time { return c.Clock.Now().Add(time.Duration(c.ahead.Load())) }

func TestSignInOutlivesARestartButNotItsTime(t *testing.T) {
	clock := &skewedClock{Clock: clockwork.NewRealClock()}
	s := servertest.Start(t, func(c *server.Config) { c.Clock, c.PublicURL = clock, "https://readback.example" })
	cookie := sessionCopy(t, strangerAt(t, s), s.AdminToken)
	if !strings.HasPrefix(cookie, "__Host-") {
		t.Errorf("under an https address the cookie is %s", cookie)
	}
	link := strings.TrimPrefix(linkPathOf(t, s), "https://readback.example")
	s.Restart(t)
	v := strangerAt(t, s)
	v.Header.Set("Cookie", cookie)
	clock.ahead.Store(int64(16 * time.Minute))
	if reply := strangerAt(t, s).Get(link); reply.Status != http.StatusUnauthorized || !isSignedIn(v) {
		t.Errorf("after 16 minutes the link gave %d, and the session holds: %t", reply.Status, isSignedIn(v))
	}
	clock.ahead.Store(int64(12 * time.Hour))
	if isSignedIn(v) {
		t.Error("the session holds after 12 hours")
	}
}
