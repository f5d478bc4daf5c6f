package verifiers_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers"
)

const (
	auth, throttled, badStatus, redirected = readback.ReasonAuth, readback.ReasonThrottled, readback.ReasonBadStatus, readback.ReasonRedirected
	wrongType, incomplete, tooLarge        = readback.ReasonWrongType, readback.ReasonIncomplete, readback.ReasonTooLarge

	data     = `items: body.data`
	byCursor = data + `, next: {param: c, value: body.c}`
	linkOn   = `Link: </2>; rel="next"`
	signIn   = `<!doctype html><form><input type="password"></form>`
)

func TestHTTP(t *testing.T) {
	echoPost := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, `[%q,%q,%s]`, r.Method, r.Header.Get("Content-Type"), body)
	}
	const post, posted = `method: POST, body: {query: q}`, `["POST","application/json",{"query":"q"}]`
	for name, tc := range map[string]struct {
		keys string
		site site
		want outcome
	}{
		"exact integers":     {"", site{"/": ok(`[9007199254740993]`)}, value(`[9007199254740993]`)},
		"empty list":         {"", site{"/": ok(`[]`)}, value(`[]`)},
		"byte order mark":    {"", site{"/": ok("\uFEFF[1]\r\n")}, value(`[1]`)},
		"script guard":       {"", site{"/": ok(`while(1);[1]`)}, value(`[1]`)},
		"JSON typed as HTML": {"", site{"/": ok(`[1]`, "Content-Type: text/html")}, value(`[1]`)},
		"POST":               {post, site{"/": echoPost}, value(posted)},

		"link":                 {"", site{"/": ok(`[1]`, `Link: <$SELF/other/path?p=2>; rel="next"`), "/other/path?p=2": ok(`[2]`)}, value(`[1,2]`)},
		"link in any case":     {"", site{"/": ok(`[1]`, `link: <?p=2>;REL=Next`), "/?p=2": ok(`[2]`)}, value(`[1,2]`)},
		"link in second line":  {"", site{"/": ok(`[1]`, `Link: </9>; rel="last"`, linkOn), "/2": ok(`[2]`)}, value(`[1,2]`)},
		"link with commas":     {"", site{"/": ok(`[1]`, `Link: </x>; title="a, b; rel=next"; rel=prev, </2?f=a,b;c>; rel="last next"`), "/2?f=a,b;c": ok(`[2]`)}, value(`[1,2]`)},
		"link marked as empty": {"", site{"/": ok(`[1]`, linkOn+`; results="false"`)}, value(`[1]`)},
		"link malformed":       {"", site{"/": ok(`[1]`, `Link: /2; rel="next"`)}, outcome{incomplete, "malformed"}},
		"links disagree":       {"", site{"/": ok(`[1]`, linkOn, `Link: </3>; rel=next`)}, outcome{incomplete, "one next page"}},
		"link after next ends": {byCursor, site{"/": ok(`{"data":[1],"c":null}`, linkOn), "/2": ok(`{"data":[2],"c":null}`)}, value(`[1,2]`)},
		"pages of objects":     {"", site{"/": ok(`{"data":[1]}`, linkOn)}, outcome{wrongType, "not a list"}},
		"next by url":          {data + `, next: {url: body.next}`, site{"/": ok(`{"data":[1],"next":"2"}`), "/2": ok(`{"data":[2],"next":""}`)}, value(`[1,2]`)},
		"empty middle page":    {byCursor, site{"/": ok(`{"data":[1],"c":"a"}`), "/?c=a": ok(`{"data":[],"c":7}`), "/?c=7": ok(`{"data":[2],"c":null}`)}, value(`[1,2]`)},
		"cursor loop":          {byCursor, site{"/": ok(`{"data":[1],"c":"a"}`), "/?c=a": ok(`{"data":[2],"c":"a"}`)}, outcome{incomplete, "loop"}},
		"link loop":            {"", site{"/": ok(`[]`, linkOn), "/2": ok(`[]`, `Link: </>; rel=next`)}, outcome{incomplete, "loop"}},
		"page ignored":         {"", site{"/": ok(`[1]`, linkOn), "/2": ok(`[1]`)}, outcome{incomplete, "loop"}},
		"pages overlap":        {"", site{"/": ok(`[{"id":1},{"id":2}]`, linkOn), "/2": ok(`[{"id":2}]`)}, outcome{incomplete, "overlap"}},
		"twins in one page":    {"", site{"/": ok(`[{"id":1},{"id":1}]`, linkOn), "/2": ok(`[]`)}, value(`[{"id":1},{"id":1}]`)},
		"later page fails":     {"", site{"/": ok(`[1]`, linkOn), "/2": reply(500, "")}, outcome{badStatus, "page 2: the source answered 500"}},
		"total met":            {data + `, total: body.n`, site{"/": ok(`{"data":[1],"n":2}`, linkOn), "/2": ok(`{"data":[2],"n":2}`)}, value(`[1,2]`)},
		"total missed":         {data + `, total: body.n`, site{"/": ok(`{"data":[1],"n":2}`)}, outcome{incomplete, "counts 2 items, but 1"}},
		"total missed, paged":  {data + `, total: body.n`, site{"/": ok(`{"data":[1],"n":3}`, linkOn), "/2": ok(`{"data":[2],"n":3}`)}, outcome{incomplete, "counts 3 items, but 2"}},
		"total moves":          {data + `, total: body.n`, site{"/": ok(`{"data":[1],"n":3}`, linkOn), "/2": ok(`{"data":[2],"n":2}`)}, outcome{incomplete, "from 3 to 2"}},
		"own total falls":      {data, site{"/": ok(`{"data":[1,2],"total":4}`, linkOn), "/2": ok(`{"data":[4],"total":3}`)}, outcome{incomplete, "from 4 to 3"}},
		"own count falls":      {"", site{"/": ok(`[1,2]`, linkOn, "X-Total-Count: 4"), "/2": ok(`[4]`, "X-Total-Count: 3")}, outcome{incomplete, "from 4 to 3"}},
		"own total is passed":  {data, site{"/": ok(`{"data":[1],"count":2}`, linkOn), "/2": ok(`{"data":[2,3]}`)}, outcome{incomplete, "counts 2 items, but 3"}},
		"count of each page":   {data, site{"/": ok(`{"data":[1,2],"count":2}`, linkOn), "/2": ok(`{"data":[3],"count":1}`)}, value(`[1,2,3]`)},
		"uuid on two pages":    {"", site{"/": ok(`[{"uuid":"a"},{"uuid":"b","seen":1}]`, linkOn), "/2": ok(`[{"uuid":"b","seen":2}]`)}, outcome{incomplete, "overlap"}},
		"row on two pages":     {"", site{"/": ok(`[{"ref":"a"},{"ref":"b"}]`, linkOn), "/2": ok(`[{"ref":"b"}]`)}, outcome{incomplete, "overlap"}},
		"next ends too soon":   {byCursor, site{"/": ok(`{"data":[1],"c":null,"has_more":true}`)}, outcome{incomplete, "body.has_more"}},
		"marker in a header":   {"", site{"/": ok(`[1]`, "X-Next-Page: 2")}, outcome{incomplete, "X-Next-Page"}},
		"part of a range":      {"", site{"/": ok(`[1]`, "Content-Range: 0-0/2")}, outcome{incomplete, "Content-Range"}},
		"whole range":          {"", site{"/": ok(`[1]`, "Content-Range: 0-0/1")}, value(`[1]`)},
		"row with a cut list":  {"", site{"/": ok(`[{"lines":{"data":[1],"has_more":true}}]`)}, outcome{incomplete, "list of its own"}},
		"a record's own next":  {"", site{"/": ok(`{"id":1,"next":"Tuesday"}`)}, value(`{"id":1,"next":"Tuesday"}`)},

		"404":                {"", site{"/": reply(404, `{"message":"Not Found"}`)}, outcome{badStatus, "absent_on: [404]"}},
		"absent":             {"absent_on: [404]", site{"/": reply(404, "")}, value(`null`)},
		"absent on page 2":   {"absent_on: [404]", site{"/": ok(`[1]`, linkOn), "/2": reply(404, "")}, outcome{badStatus, "page 2"}},
		"absent, or sign in": {"absent_on: [404]", site{"/": reply(404, signIn)}, outcome{auth, "renew"}},
		"absent, in words":   {"absent_on: [404]", site{"/": reply(404, `{"message":"Not Found"}`)}, value(`null`)},
		"a proxy's page":     {"absent_on: [404]", site{"/": reply(404, "<html><h1>404 Not Found</h1></html>")}, outcome{badStatus, "proxy"}},
		"a router's text":    {"absent_on: [404]", site{"/": reply(404, "404 page not found")}, outcome{badStatus, "proxy"}},
		"a gateway's JSON":   {"absent_on: [404]", site{"/": reply(404, `{"message":"no Route matched with those values"}`)}, outcome{badStatus, "proxy"}},
		"401":                {"", site{"/": reply(401, `{"message":"expired"}`)}, outcome{auth, `"expired"`}},
		"403":                {"", site{"/": reply(403, "", "X-RateLimit-Remaining: 12")}, outcome{auth, "permission"}},
		"403, quota spent":   {"", site{"/": reply(403, "", "X-RateLimit-Remaining: 0")}, outcome{throttled, "403"}},
		"403 in words":       {"", site{"/": reply(403, "403 Forbidden (Rate Limit Exceeded)")}, outcome{throttled, "403"}},
		"429":                {"", site{"/": reply(429, "")}, outcome{throttled, "429"}},
		"202":                {"", site{"/": reply(202, `[]`)}, outcome{incomplete, "not ready"}},
		"204":                {"", site{"/": reply(204, "")}, outcome{badStatus, "204"}},
		"206":                {"", site{"/": reply(206, `[1]`)}, outcome{incomplete, "206"}},
		"304":                {"", site{"/": reply(304, "")}, outcome{badStatus, "304"}},
		"terminal escapes":   {"", site{"/": reply(500, "a\x1b\r\nb\xff")}, outcome{badStatus, "said: a b"}},

		"sign-in page":        {"", site{"/": ok(signIn)}, outcome{auth, "sign-in page"}},
		"other HTML":          {"", site{"/": ok(`<h1>Maintenance</h1>`)}, outcome{wrongType, "HTML"}},
		"null":                {data, site{"/": ok(`{"data":null}`)}, outcome{wrongType, "null"}},
		"no body":             {"", site{"/": ok(``)}, outcome{wrongType, "empty body"}},
		"text":                {"", site{"/": ok(`hello`)}, outcome{wrongType, ""}},
		"two documents":       {"", site{"/": ok(`[1] [2]`)}, outcome{wrongType, ""}},
		"short of its length": {"", site{"/": ok(`[1]`, "Content-Length: 9")}, outcome{incomplete, "broke off"}},
		"JSON cut off":        {"", site{"/": ok(`[{"id":1},`)}, outcome{incomplete, ""}},
		"nested 200 deep":     {"", site{"/": ok(nested(200))}, value(nested(200))},
		"nested 201 deep":     {"", site{"/": ok(nested(201))}, outcome{tooLarge, "200"}},
		"announced too large": {"", site{"/": ok(`[`, "Content-Length: 33554433")}, outcome{tooLarge, "32 MiB"}},
		"errors beside data":  {data, site{"/": ok(`{"data":[],"errors":[{"message":"shard down"}]}`)}, outcome{badStatus, "shard down"}},
		"errors alone":        {"", site{"/": ok(`{"errors":[{"type":"RATE_LIMITED"}]}`)}, outcome{throttled, "RATE_LIMITED"}},
		"not ok":              {"", site{"/": ok(`{"ok":false,"error":"invalid_auth"}`)}, outcome{auth, "invalid_auth"}},
		"no errors":           {data, site{"/": ok(`{"data":[1],"errors":[]}`)}, value(`[1]`)},
		"a job's own errors":  {"", site{"/": ok(`{"errors":["x"],"id":1}`)}, value(`{"errors":["x"],"id":1}`)},
		"search gave up":      {"items: body.items", site{"/": ok(`{"items":[],"incomplete_results":true}`)}, outcome{incomplete, "incomplete_results"}},

		"redirect":            {"", site{"/": reply(301, "", "Location: /v2/"), "/v2/": ok(`[1]`, "Link: <b>; rel=next"), "/v2/b": ok(`[2]`)}, value(`[1,2]`)},
		"redirect of a POST":  {post, site{"/": reply(301, "", "Location: /2"), "/2": echoPost}, value(posted)},
		"redirect to sign in": {"", site{"/": reply(302, "", "Location: /users/sign_in"), "/users/sign_in": ok(`[]`)}, outcome{auth, "/users/sign_in"}},
		"redirect loop":       {"", site{"/": reply(302, "", "Location: /")}, outcome{redirected, "10 times"}},
		"redirect to nowhere": {"", site{"/": reply(302, "")}, outcome{redirected, "Location"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tc.want.check(t, readSingle(t, serve(t, tc.site)+"/", tc.keys))
		})
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestUnfollowedMarkers(t *testing.T) {
	for fields, marker := range map[string]string{
		`"has_more":true`:                                                "body.has_more",
		`"nextPageToken":"a"`:                                            "body.nextPageToken",
		`"@odata.nextLink":"/2"`:                                         "body.@odata.nextLink",
		`"next":"/2"`:                                                    "body.next",
		`"isLast":false`:                                                 "body.isLast",
		`"offset":"itr1/rec2"`:                                           "body.offset",
		`"_links":{"next":{"href":"/2"}}`:                                "body._links.next",
		`"meta":{"pagination":{"next":"/2"}}`:                            "body.meta.pagination.next",
		`"response_metadata":{"next_cursor":"a"}`:                        "body.response_metadata.next_cursor",
		`"repo":{"prs":{"pageInfo":{"hasNextPage":true}}}`:               "body.repo.prs.pageInfo.hasNextPage",
		`"page":1,"total_pages":2`:                                       "body.total_pages",
		`"startAt":0,"maxResults":1,"total":2`:                           "body.total",
		`"incomplete_results":false,"next_page":2`:                       "body.next_page",
		`"links":[{"rel":"self","href":"/"},{"rel":"next","href":"/2"}]`: "body.links",
		`"link":[{"relation":"next","url":"/2"}]`:                        "body.link",
		`"links":[{"rel":["Next"],"href":"/2"}]`:                         "body.links",
		`"links":{"rel":"next","href":"/2"}`:                             "body.links",
		`"meta":{"links":[{"rel":"nextPage","uri":"/2"}]}`:               "body.meta.links",
		`"first":true,"last":false`:                                      "body.last",
		`"_links":{"last":{"href":"/9"},"next":"/2"}`:                    "body._links.next",
		`"partial":true`:                                                 "body.partial",
		`"has_more":false,"truncated":true`:                              "body.truncated",

		`"links":[{"rel":"prev","href":"/next"},{"rel":"next","href":null}]`: "",
		`"last":true,"partial":false`:                                        "",
		`"refund":{"partial":true,"last":false}`:                             "",

		`"has_more":false`:                                 "",
		`"next":null,"next_cursor":"","next_page":0`:       "",
		`"_links":{"next":{"href":null}}`:                  "",
		`"meta":{"has_more":false},"links":{"next":"/2"}`:  "",
		`"pageInfo":{"hasNextPage":false,"endCursor":"a"}`: "",
		`"nextSyncToken":"a","@odata.deltaLink":"/d"`:      "",
		`"page":1,"total_pages":1`:                         "",
		`"offset":"0","limit":10,"total":1`:                "",
	} {
		t.Run(fields, func(t *testing.T) {
			want := value(`[1]`)
			if marker != "" {
				want = outcome{incomplete, marker + " says"}
			}
			want.check(t, readSingle(t, serve(t, ok(`{"data":[1],`+fields+`}`)), data))
		})
	}
}

func TestNoRequestLeavesTheOrigin(t *testing.T) {
	other := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other origin got %s", r.URL) }))
	const headers = `headers: {X-Key: "${secret:KEY}"}, `
	outcome{redirected, other + "/x"}.check(t, readSingle(t, serve(t, reply(307, "", "Location: "+other+"/x")), headers))
	outcome{auth, "sign in"}.check(t, readSingle(t, serve(t, reply(302, "", "Location: "+other+"/oauth/authorize")), headers))
	outcome{incomplete, "another origin"}.check(t, readSingle(t, serve(t, ok(`[1]`, "Link: <"+other+">; rel=next")), headers))
	schemeless := strings.TrimPrefix(other, "http:")
	outcome{incomplete, "another origin"}.check(t, readSingle(t, serve(t, ok(`{"data":[1],"n":"`+schemeless+`"}`)), headers+data+`, next: {url: body.n}`))
}

func TestRetryAt(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	theirs := now.Add(-time.Hour)
	reset := theirs.Add(time.Minute)
	for _, tc := range []struct {
		status  int
		headers []string
		want    time.Duration
	}{
		{429, []string{"Retry-After: 2.5"}, 2500 * time.Millisecond},
		{503, []string{"Retry-After: " + reset.Format(http.TimeFormat)}, time.Minute},
		{403, []string{"x-ratelimit-remaining: 0", fmt.Sprint("x-ratelimit-reset: ", reset.Unix())}, time.Minute},
		{429, []string{fmt.Sprint("x-ratelimit-reset: ", reset.UnixMilli())}, time.Minute},
		{429, []string{"RateLimit-Reset: 7"}, 7 * time.Second},
		{429, []string{"Retry-After: 1", "x-ratelimit-remaining: 0", "x-ratelimit-reset: 9"}, time.Second},
		{429, []string{"Retry-After: 1e30"}, 24 * time.Hour},
		{500, []string{"x-ratelimit-remaining: 5", "x-ratelimit-reset: 9"}, 0},
		{429, []string{"Retry-After: NaN"}, 0},
		{429, []string{"Retry-After: -3"}, 0},
	} {
		url := serve(t, reply(tc.status, "", append(tc.headers, "Date: "+theirs.Format(http.TimeFormat))...))
		got := newVerifier(t, verifiers.Config{Clock: clockwork.NewFakeClockAt(now)}).Read(t.Context(), single(t, url, ""), noFacts)[0]
		var want time.Time
		if tc.want != 0 {
			want = now.Add(tc.want)
		}
		if !got.RetryAt.Equal(want) || !got.ReadAt.Equal(now) {
			t.Errorf("%d %q: read at %s, retry at %s; want %s and %s", tc.status, tc.headers, got.ReadAt, got.RetryAt, now, want)
		}
	}
}

// numbered serves pages from 1 to last, linked by ?p=.
func numbered(last int, page func(w http.ResponseWriter, n int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.URL.Query().Get("p"))
		if n = max(n, 1); n < last {
			w.Header().Set("Link", fmt.Sprintf("<?p=%d>; rel=next", n+1))
		}
		page(w, n)
	}
}

func TestLimits(t *testing.T) {
	own := func(w http.ResponseWriter, n int) { _, _ = fmt.Fprintf(w, "[%d]", n) }
	if got := readSingle(t, serve(t, numbered(1000, own)), ""); !got.Resolved || got.Pages != 1000 || got.Items != 1000 {
		t.Errorf("1,000 pages gave %d pages and %d items: %s", got.Pages, got.Items, got.Detail)
	}
	outcome{tooLarge, "1000 pages"}.check(t, readSingle(t, serve(t, numbered(1001, own)), ""))

	zipped := func(padding int) http.HandlerFunc {
		var packed bytes.Buffer
		z, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, _ = z.Write(append([]byte("[1]"), bytes.Repeat([]byte(" "), padding)...))
		_ = z.Close()
		return ok(packed.String(), "Content-Encoding: gzip")
	}
	value(`[1]`).check(t, readSingle(t, serve(t, zipped(10)), `headers: {Accept-Encoding: br}`))
	outcome{tooLarge, "32 MiB"}.check(t, readSingle(t, serve(t, zipped(32<<20-2)), ""))
}

func TestUnreachable(t *testing.T) {
	// The certificate is signed by nobody whom the system trusts.
	untrusted := httptest.NewUnstartedServer(ok(`[1]`))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	outcome{readback.ReasonUnreachable, "certificate"}.check(t, readSingle(t, untrusted.URL+"/?key=${secret:KEY}", ""))

	v := newVerifier(t, verifiers.Config{})
	v.SetPageTimeout(20 * time.Millisecond)
	hung := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	outcome{readback.ReasonUnreachable, "within 20ms"}.check(t, v.Read(t.Context(), single(t, hung, ""), noFacts)[0])
}

func TestReadsAreFreshAndShareAConnection(t *testing.T) {
	var connections, requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cache-Control") != "no-cache" || r.Header.Get("Cookie") != "" {
			t.Errorf("headers = %v", r.Header)
		}
		ok(fmt.Sprintf("[%d]", requests.Add(1)), "Cache-Control: private, max-age=600", "Set-Cookie: a=b")(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	v, c := newVerifier(t, verifiers.Config{}), single(t, server.URL, "")
	for i := 1; i <= 50; i++ {
		value(fmt.Sprintf("[%d]", i)).check(t, v.Read(t.Context(), c, noFacts)[0])
	}
	// net/http may drop a connection when the machine is too busy to confirm a write in time.
	if n := connections.Load(); n > 10 {
		t.Errorf("50 reads took %d connections", n)
	}
}

// However a list is cut into pages, it is read whole; and if any page is spoilt, none of it counts.
func TestPagingIsAllOrNothing(t *testing.T) {
	var current atomic.Pointer[http.HandlerFunc]
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load())(w, r) }))
	v, c := newVerifier(t, verifiers.Config{}), single(t, url, "")
	rapid.Check(t, func(rt *rapid.T) {
		all, pages := []int{}, [][]byte{}
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 6).Draw(rt, "sizes") {
			for range size {
				all = append(all, len(all))
			}
			page, _ := json.Marshal(all[len(all)-size:])
			pages = append(pages, page)
		}
		spoilt := rapid.IntRange(0, 2*len(pages)).Draw(rt, "spoilt")
		status := rapid.SampledFrom([]int{200, 202, 206, 401, 403, 404, 429, 500}).Draw(rt, "status")
		if spoilt < len(pages) && status == 200 {
			pages[spoilt] = pages[spoilt][:rapid.IntRange(0, len(pages[spoilt])-1).Draw(rt, "cut")]
		}
		current.Store(new(numbered(len(pages), func(w http.ResponseWriter, n int) {
			if n-1 == spoilt {
				w.WriteHeader(status)
			}
			_, _ = w.Write(pages[n-1])
		})))
		want, _ := json.Marshal(all)
		if spoilt < len(pages) {
			want = nil
		}
		if got := v.Read(t.Context(), c, noFacts)[0]; got.Resolved != (want != nil) || !bytes.Equal(got.Value, want) {
			rt.Fatalf("got %+v, want %s", got, want)
		}
	})
}

// GitHub's later pages are under another path, and name the pages before them too.
func TestPagesLinkedAsGitHubLinksThem(t *testing.T) {
	const first, later = "/repos/acme/shop/issues?per_page=2", "/repositories/7/issues?per_page=2&page="
	link := func(page int, relation string) string {
		return fmt.Sprintf(`<$SELF%s%d>; rel="%s"`, later, page, relation)
	}
	github := site{
		first:       ok(`[{"id":5,"labels":[]},{"id":4,"labels":[]}]`, "link: "+link(2, "next")+", "+link(3, "last")),
		later + "2": ok(`[{"id":3,"labels":[]},{"id":2,"labels":[]}]`, "link: "+link(1, "prev")+", "+link(3, "next")+", "+link(3, "last")+", "+link(1, "first")),
		later + "3": ok(`[{"id":1,"labels":[]}]`, "link: "+link(2, "prev")+", "+link(1, "first")),
	}
	if got := readSingle(t, serve(t, github)+first, ""); !got.Resolved || got.Pages != 3 || got.Items != 5 {
		t.Errorf("got %d pages and %d items, want 3 and 5: %s", got.Pages, got.Items, got.Detail)
	}
}

func TestRecordedGitHubPages(t *testing.T) {
	recording, err := os.ReadFile("../../shared/data/github/paginate-issues.json")
	if err != nil {
		t.Skip("the public GitHub recordings are not in ../shared/data")
	}
	var exchanges []struct {
		Path     string
		Response json.RawMessage
		Headers  struct{ Link string }
	}
	if err := json.Unmarshal(recording, &exchanges); err != nil {
		t.Fatal(err)
	}
	github := site{}
	for _, e := range exchanges {
		github[e.Path] = ok(string(e.Response), "link: "+strings.ReplaceAll(e.Headers.Link, "https://api.github.com", "$SELF"))
	}
	if got := readSingle(t, serve(t, github)+exchanges[0].Path, ""); !got.Resolved || got.Pages != 5 || got.Items != 13 {
		t.Errorf("got %d pages and %d items, want 5 and 13: %s", got.Pages, got.Items, got.Detail)
	}
}
