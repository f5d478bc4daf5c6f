package verifiers_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/verifiers"
)

func wantEnding(t *testing.T, v *verifiers.Verifier, c trialOf, start, part string) {
	t.Helper()
	if got := ending(c.judge(t, v)); !strings.HasPrefix(got, start) || !strings.Contains(got, part) {
		t.Errorf("%+v\n got %s\nwant %s… %s", c, got, start, part)
	}
}

func TestBehindNginx(t *testing.T) {
	const hitHeader, ignoreQuery = "add_header X-Cache-Status $upstream_cache_status always;", "proxy_cache_key $uri;"
	const overrule = "proxy_ignore_headers Cache-Control; proxy_cache_valid 60s;"
	for name, c := range map[string]struct {
		control, directives, source string
		strict                      bool
		// once and twice are the endings after one refund and after two.
		once, twice string
		fresh       readback.Freshness
	}{
		"the origin allows a copy":        {control: "max-age=60", once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshAskedAgain},
		"nginx keeps one unasked":         {directives: "proxy_cache_valid 60s;", once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshAskedAgain},
		"the origin forbids a copy":       {control: "no-store", once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshAskedAgain},
		"nginx keeps a forbidden copy":    {control: "no-store", directives: overrule, once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshAskedAgain},
		"a strict origin, and no copy":    {strict: true, once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshAskedAgain},
		"a strict origin, and a copy":     {directives: "proxy_cache_valid 60s;", strict: true, once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshAskedAgain},
		"no query at all is taken":        {directives: "if ($args) { return 400; }", once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshDirect},
		"a strict origin allows a copy":   {control: "max-age=60", strict: true, once: "UNKNOWN needs s, which is unresolved (stale)", twice: "UNKNOWN"},
		"every address is a hit":          {control: "max-age=60", directives: hitHeader + ignoreQuery, once: "UNKNOWN needs s, which is unresolved (stale)", twice: "UNKNOWN"},
		"every address is a silent hit":   {control: "max-age=60", directives: ignoreQuery, once: "UNKNOWN needs s, which is unresolved (stale)", twice: "UNKNOWN"},
		"max_age accepts the copy":        {control: "max-age=60", source: "max_age: 1m", once: "REFUTED", twice: "REFUTED", fresh: readback.FreshMaxAge},
		"max_age is less than its length": {control: "max-age=60", source: "max_age: 5s", once: "VERIFIED", twice: "REFUTED", fresh: readback.FreshAskedAgain},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var refunds, requests atomic.Int64
			origin := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if c.strict && len(r.URL.Query()) > 0 {
					http.Error(w, "unknown parameter", http.StatusBadRequest)
					return
				}
				if c.control != "" {
					w.Header().Set("Cache-Control", c.control)
				}
				w.Header().Set("X-Request-Id", fmt.Sprint(requests.Add(1)))
				_, _ = io.WriteString(w, rowsOf(int(refunds.Load())))
			}))
			v, trial := newVerifier(t, verifiers.Config{}), trialOf{url: outside.NginxCache(t, origin, c.directives) + "/refunds", source: c.source}
			trial.judge(t, v) // the read at opening fills the cache
			refunds.Add(1)
			wantEnding(t, v, trial, c.once, "")
			refunds.Add(1)
			wantEnding(t, v, trial, c.twice, "")
			if got := trial.judge(t, v).Sources[0].Fresh; got != c.fresh {
				t.Errorf("fresh is %q, want %q", got, c.fresh)
			}
		})
	}
}

func TestMailpitsSearch(t *testing.T) {
	t.Parallel()
	mailpit, v := outside.StartMailpit(t), newVerifier(t, verifiers.Config{})
	mailpit.Send(t, "buyer@shop.example", "receipt")
	for range 56 {
		mailpit.Send(t, "list@shop.example", "offer")
	}
	const items, offers = "items: body.messages", "/api/v1/search?query=subject:offer"
	for _, keys := range []string{items, items + ", total: size(body.messages)", items + ", total: body.count"} {
		wantEnding(t, v, trialOf{url: mailpit.URL + offers, http: keys, expect: "size(s) == 50"}, "UNKNOWN", "`total: body.messages_count`")
	}
	wantEnding(t, v, trialOf{url: mailpit.URL + offers, http: items, source: "unpaged: [total, unread, messages_count, messages_unread]", expect: "size(s) == 50"},
		"UNKNOWN", "messages_count")
	const counted = items + ", total: body.messages_count"
	wantEnding(t, v, trialOf{url: mailpit.URL + offers, http: counted, expect: "size(s) == 50"}, "UNKNOWN", "counts 56 items, but 50")
	wantEnding(t, v, trialOf{url: mailpit.URL + "/api/v1/search?query=subject:receipt", http: counted}, "VERIFIED counted", "")
	wantEnding(t, v, trialOf{
		url: mailpit.URL + offers, expect: "size(s) == 56",
		http: counted + `, next: {param: start, value: "body.start + body.count < body.messages_count ? body.start + body.count : null"}`,
	}, "VERIFIED counted", "")
}

func TestGiteasLists(t *testing.T) {
	t.Parallel()
	gitea, v := outside.StartGitea(t), newVerifier(t, verifiers.Config{})
	const repo = "/repos/" + outside.GiteaOwner + "/shop"
	gitea.Call(t, http.MethodPost, "/user/repos", map[string]any{"name": "shop"})
	gitea.Call(t, http.MethodPost, repo+"/labels", map[string]any{"name": "bug", "color": "#ee0000"})
	for i := range 5 {
		gitea.Call(t, http.MethodPost, repo+"/issues", map[string]any{"title": fmt.Sprint("issue ", i), "labels": []int{1}})
	}
	url := gitea.URL + "/api/v1" + repo
	wantEnding(t, v, trialOf{url: url + "/labels"}, "VERIFIED counted", "")
	wantEnding(t, v, trialOf{url: url + "/issues?limit=2", expect: "size(s) == 5"}, "VERIFIED paged", "")
	wantEnding(t, v, trialOf{url: url + "/issues?limit=2&page=3"}, "UNKNOWN", "")
	wantEnding(t, v, trialOf{url: url + "/issues/1", expect: "s.labels.exists(l, l.name == 'bug')"}, "VERIFIED", "")
	wantEnding(t, v, trialOf{url: url + "/issues/1", expect: "size(s.labels) == 1"}, "UNKNOWN", "`unpaged: [html_url, ")
	wantEnding(t, v, trialOf{url: url + "/issues/1", source: "unpaged: true", expect: "size(s.labels) == 1"}, "VERIFIED declared", "")
	wantEnding(t, v, trialOf{url: url + "/issues/9", http: "absent_on: [404]", expect: "s == null"}, "VERIFIED", "")
	// A timeline's total counts only the page that it comes with. This one has a label and 30 comments.
	for i := range 30 {
		gitea.Call(t, http.MethodPost, repo+"/issues/2/comments", map[string]any{"body": fmt.Sprint("comment ", i)})
	}
	for query, rows := range map[string]int{"?page=1": 30, "?page=1&limit=7": 7} {
		timeline, cut := url+"/issues/2/timeline"+query, fmt.Sprint("size(s) == ", rows)
		wantEnding(t, v, trialOf{url: timeline, expect: cut}, "UNKNOWN", "may count only that page")
		wantEnding(t, v, trialOf{url: timeline, http: `total: "headers['x-total-count']"`, expect: cut}, "UNKNOWN", "may count only that page")
	}
	wantEnding(t, v, trialOf{url: url + "/issues/2/timeline?page=1&limit=50", expect: "size(s) == 31"}, "VERIFIED counted", "")
	gone := outside.NginxCache(t, gitea.URL, "return 404;")
	wantEnding(t, v, trialOf{url: gone + "/api/v1" + repo + "/issues/1", http: "absent_on: [404]", expect: "s == null"}, "UNKNOWN", "proxy")
}
