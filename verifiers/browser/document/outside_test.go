package document_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/outside"
)

func TestPagesBehindNginx(t *testing.T) {
	t.Parallel()
	var made atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, _, _ := strings.Cut(r.URL.Path[1:], "/")
		page := strings.Repeat("<li class=r>re_1</li>", int(made.Load()))
		w.Header().Set("Content-Type", "text/html")
		if route != "silent" {
			w.Header().Set("Cache-Control", "max-age=60")
		}
		switch route {
		case "app":
			page = `<ul id=list></ul><script>fetch('/page` + r.URL.Path + `').then(r => r.text()).then(rows => list.innerHTML = location.search ? '' : rows)</script>`
		case "padded":
			page = `<ul id=list></ul><script src="/rows.js` + r.URL.Path + `"></script>`
		case "rows.js":
			w.Header().Set("Content-Type", "text/javascript")
			page = "list.innerHTML = '" + page + "'"
		case "strict":
			if r.URL.RawQuery != "" {
				w.WriteHeader(http.StatusBadRequest)
			}
		}
		_, _ = io.WriteString(w, page)
	}))
	t.Cleanup(origin.Close)
	cache := outside.NginxCache(t, origin.URL, "proxy_cache_valid 200 1m;")
	blind := outside.NginxCache(t, origin.URL, "proxy_cache_key $uri; add_header X-Cache-Status $upstream_cache_status;")
	onBothRungs(t, func(t *testing.T, r reader) {
		for i, c := range []struct {
			site, route, beside, want string
			fresh                     readback.Freshness
			scripted                  bool
		}{
			{cache, "page", "", "declared 2", readback.FreshAskedAgain, false},
			{cache, "silent", "", "declared 2", readback.FreshAskedAgain, false},
			{cache, "app", "", "declared 2", readback.FreshAskedAgain, true},
			{cache, "padded", "", "declared 2", readback.FreshAskedAgain, true},
			{cache, "page", ", max_age: 5m", "declared 1", readback.FreshMaxAge, false},
			{cache, "strict", "", "stale", "", false},
			{blind, "page", "", "stale", "", false},
			{blind, "app", "", "stale", "", true},
		} {
			if c.scripted && !r.render {
				continue
			}
			// The agent refunds, looks, and refunds again.
			path := fmt.Sprintf("/%s/%t-%d", c.route, r.render, i)
			made.Store(1)
			for _, looked := range []string{path, "/page" + path, "/rows.js" + path} {
				look(t, c.site+looked)
			}
			made.Store(2)
			if e := r.read(t, c.site+path, refunds, unpaged+c.beside); outcomeOf(e) != c.want || e.Fresh != c.fresh {
				t.Errorf("%s: got %s, %q (%s), want %s, %q", path, outcomeOf(e), e.Fresh, e.Detail, c.want, c.fresh)
			}
		}
		// Readback's own read at opening must not fill the cache for its next one.
		for count := range int64(2) {
			made.Store(count + 1)
			if e := r.read(t, fmt.Sprintf("%s/page/%t", cache, r.render), refunds, unpaged); int64(e.Items) != count+1 {
				t.Errorf("read %d gave %s", count+1, outcomeOf(e))
			}
		}
	})
}

func look(t *testing.T, url string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
}

func TestGiteasIssues(t *testing.T) {
	t.Parallel()
	gitea := outside.StartGitea(t)
	for repository, issues := range map[string]int{"few": 2, "many": 21} {
		gitea.Call(t, http.MethodPost, "/user/repos", map[string]any{"name": repository})
		for i := range issues {
			gitea.Call(t, http.MethodPost, "/repos/"+outside.GiteaOwner+"/"+repository+"/issues", map[string]any{"title": fmt.Sprint("Issue ", i)})
		}
	}
	const issues = `items: {css: "#issue-list > .flex-item"}, fields: {title: {css: .issue-title}}`
	onBothRungs(t, func(t *testing.T, r reader) {
		// Without a browser, nothing shows what the page's scripts would add.
		onePage := map[bool]string{true: "paged 2", false: "unproven 2"}[r.render]
		for _, c := range []struct{ repository, keys, beside, want string }{
			{"few", `, next: {role: link, name: Next}`, "", onePage},
			{"few", "", unpaged, "declared 2"},
			{"few", `, total: {css: ".issue-list-toolbar-left a.active"}`, "", "counted 2"},
			{"many", "", unpaged, "incomplete"},
			{"many", `, next: {role: link, name: Next}`, "", "paged 21"},
		} {
			if e := r.read(t, gitea.URL+"/"+outside.GiteaOwner+"/"+c.repository+"/issues", issues+c.keys, c.beside); outcomeOf(e) != c.want {
				t.Errorf("%+v: got %s (%s%s)", c, outcomeOf(e), e.Detail, e.Unproven)
			}
		}
	})
}

func TestMailpitsInbox(t *testing.T) {
	t.Parallel()
	mailpit := outside.StartMailpit(t)
	for i := range 56 {
		mailpit.Send(t, fmt.Sprintf("to%d@shop.example", i), fmt.Sprint("Receipt ", i))
	}
	keys := `items: {css: a.message}, fields: {subject: {css: .subject b}}, origins: ["ws` + strings.TrimPrefix(mailpit.URL, "http") + `"]`
	onBothRungs(t, func(t *testing.T, r reader) {
		for _, c := range []struct{ path, keys, beside, want string }{
			{"/", "", "unpaged: [socket]", "incomplete"},
			{"/", `, next: {css: "button:has(.bi-caret-right-fill)"}`, "", "paged 56"},
			{"/search?q=to7@", "", "unpaged: [socket]", "declared 1"},
		} {
			if !r.render {
				c.want = "incomplete" // It is all drawn by a script.
				c.keys = ""
			}
			if e := r.read(t, mailpit.URL+c.path, keys+c.keys, c.beside); outcomeOf(e) != c.want {
				t.Errorf("%+v: got %s (%s%s)", c, outcomeOf(e), e.Detail, e.Unproven)
			}
		}
	})
}
