package verifiers_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers"
)

var orderFacts = contract.Facts{Key: "k", Params: []byte(`{"order":"A-17"}`)}

// trialOf is a contract with the source s and one check. http and source are further keys of each.
type trialOf struct{ url, http, source, expect string }

func (c trialOf) judge(tb testing.TB, v *verifiers.Verifier) readback.Judgement {
	tb.Helper()
	parsed := parse(tb, "params: {order: string}\nsources: {s: {http: {url: %q, %s}, %s}}\nchecks: [{name: c, expect: %q}]",
		c.url, c.http, c.source, cmp.Or(c.expect, "size(s) == 1"))
	return parsed.Judge(orderFacts, v.Read(tb.Context(), parsed, orderFacts))
}

// ending words a judgement as its verdict and, if that is VERIFIED, how its list is whole.
func ending(j readback.Judgement) string {
	if j.Verdict == readback.Verified {
		return strings.TrimSpace("VERIFIED " + string(j.Sources[0].Whole))
	}
	return j.Verdict.String() + " " + j.Checks[0].Detail
}

func rowsOf(n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id":%d}`, i)
	}
	return "[" + strings.Join(rows, ",") + "]"
}

type shape struct {
	// body has ROW for a list of one row. headers are separated by "|".
	body, headers, query string
	trialOf
	// want is how ending starts, and then, after "…", something that it holds.
	want string
}

func (s shape) try(t *testing.T, v *verifiers.Verifier) {
	t.Helper()
	s.url = serve(t, ok(strings.ReplaceAll(s.body, "ROW", rowsOf(1)), strings.FieldsFunc(s.headers, func(r rune) bool { return r == '|' })...)) + "/" + s.query
	start, part, _ := strings.Cut(s.want, "…")
	if got := ending(s.judge(t, v)); !strings.HasPrefix(got, start) || !strings.Contains(got, part) {
		t.Errorf("%s %s %+v\n got %s\nwant %s", s.body, s.headers, s.trialOf, got, s.want)
	}
}

var inData = trialOf{http: data}

func TestAFirstPageNeverPassesForTheList(t *testing.T) {
	v := newVerifier(t, verifiers.Config{})
	for fields, advice := range map[string]string{
		`"cursor":"b7"`:                       "`next: {param: NAME, value: \"body.cursor\"}`",
		`"meta":{"cursors":{"after":"b7"}}`:   "body.meta.cursors.after",
		`"exceededTransferLimit":true`:        "body.exceededTransferLimit",
		`"result_info":{"total_count":2}`:     "body.result_info.total_count",
		`"errors":[{"code":7}],"count":1`:     "errors",
		`"warnings":["cut"],"total":1`:        "body.warnings",
		`"weiter":"/2"`:                       "`next: {url: body.weiter}`; if it has none, add `unpaged: [weiter]`",
		`"zq":1`:                              "body.zq",
		`"zq":{"id":7}`:                       "body.zq",
		`"zq":[7]`:                            "body.zq",
		`"paging":{"id":7}`:                   "body.paging.id",
		`"last":"r1"`:                         "body.last",
		`"status":"partial"`:                  "body.status",
		`"done":false`:                        "body.done",
		`"limit":1`:                           "body.limit",
		`"data_count":2`:                      "`total: body.data_count`",
		`"has_more":false,"previous":"/1"`:    "body.previous",
		`"has_more":false,"page":2`:           "body.page",
		`"has_more":false,"rowsOmitted":true`: "body.rowsOmitted",
		`"end_of_list":false`:                 "body.end_of_list",
		`"meta":{"complete":false}`:           "body.meta.complete",
		`"zq":{"done":false}`:                 "body.zq",
		`"page":0,"size":1`:                   "`unpaged: [size]`",
		`"page":1,"pagelen":10,"size":2`:      "`total: body.size`",
		`"limit":1,"total":1,"cursor":"b7"`:   "body.cursor",
		`"lastBatch":false`:                   "body.lastBatch",
		`"type":"partial_list"`:               "body.type",
		`"url":"/refunds?after=0"`:            "body.url",
		`"after":"A-17"`:                      "body.after",
		`"next":null,"zq":"b7"`:               "body.zq",
		`"total":1,"scroll_id":"b7"`:          "body.scroll_id",
	} {
		shape{body: `{"data":ROW,` + fields + `}`, trialOf: inData, want: "UNKNOWN…" + advice}.try(t, v)
		shape{body: `{"data":ROW,` + fields + `}`, trialOf: trialOf{expect: "size(s.data) == 1"}, want: "UNKNOWN"}.try(t, v)
	}
	const connection = `{"data":{"nodes":[{"refunds":{"nodes":ROW,"pageInfo":{"endCursor":"a","hasNextPage":%t}}}],"zq":7}}`
	throughList := trialOf{http: `items: "body.data.nodes[0].refunds.nodes"`}
	for _, s := range []shape{
		{body: "ROW", headers: "X-After-Cursor: b7", want: "UNKNOWN…x-after-cursor"},
		{body: "ROW", headers: "X-Zq: b7", want: "UNKNOWN…`unpaged: [x-zq]`"},
		{body: "ROW", headers: "X-HasMore: true", want: "UNKNOWN…x-hasmore"},
		{body: "ROW", headers: `Link: </2>; rel="older"`, want: "UNKNOWN…link"},
		{body: "ROW", headers: "X-Api-Zq: b7", want: "UNKNOWN…`unpaged: [x-api-zq]`"},
		{body: "ROW", headers: "X-Resume-Id: b7", want: "UNKNOWN…x-resume-id"},
		{body: "ROW", headers: `Link: </?page=1>; rel="first", </?page=2>; rel="last"`, want: "UNKNOWN…link"},
		{body: `[ROW,"b7"]`, trialOf: trialOf{http: `items: "body[0]"`}, want: "UNKNOWN…body[1]"},
		{body: `{"r":{"data":ROW,"total":1},"cursor":"b7"}`, trialOf: trialOf{http: "items: body.r.data"}, want: "UNKNOWN…body.cursor"},
		{body: `{"r":{"data":ROW,"has_more":false},"rows_capped":true}`, trialOf: trialOf{http: "items: body.r.data"}, want: "UNKNOWN…body.rows_capped"},
		{body: `[ROW,"b7"]`, trialOf: trialOf{expect: "size(s[0]) == 1"}, want: "UNKNOWN…s[1]"},
		{body: `[{"page":1,"pages":2},ROW]`, trialOf: trialOf{http: `items: "body[1]"`}, want: "UNKNOWN…body[0].pages"},
		{body: `[{"data":ROW},"b7"]`, trialOf: trialOf{http: `items: "body[0].data"`}, want: "UNKNOWN…body[1]"},
		{body: `{"by":{"a":1},"zq":7}`, trialOf: trialOf{expect: "size(s.by) == 1"}, want: "UNKNOWN…s.zq"},
		{body: `{"by":{"a":1},"zq":7}`, trialOf: trialOf{expect: "s.by.all(k, s.by[k] == 1)"}, want: "UNKNOWN…s.zq"},
		{body: `{"by":{"a":1},"zq":7}`, trialOf: trialOf{http: "items: body.by", expect: "size(dyn(s)) == 1"}, want: "UNKNOWN…body.zq"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: `items: "{'n': size(body.data)}"`, expect: "s.n == 1"}, want: "UNKNOWN…(unproven)"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: `items: "body.data[size(body.data) - 1]"`, expect: "s.id == 0"}, want: "UNKNOWN…(unproven)"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: `items: "body.data.sortBy(r, r.id)"`, expect: "s[0].id == 0"}, want: "UNKNOWN…(unproven)"},
		{body: `[{"lines":ROW,"zq":7}]`, trialOf: trialOf{http: `items: "body.map(r, {'n': size(r.lines)})"`, expect: "s[0].n == 1"}, want: "UNKNOWN…(unproven)"},
		{body: "ROW", headers: "Content-Range: 0-0/*", want: "UNKNOWN…content-range"},
		{body: `{"id":1,"refunds":ROW}`, headers: "X-Zq: b7", trialOf: trialOf{expect: "size(s.refunds) == 1"}, want: "UNKNOWN…x-zq"},
		{body: "ROW", query: "?per_page=1", want: "UNKNOWN…as many as the request asks for"},
		{body: "ROW", query: "?page%5Bsize%5D=1", trialOf: trialOf{source: "unpaged: true"}, want: "UNKNOWN…as many as"},
		{body: "ROW", trialOf: trialOf{http: `method: POST, body: {query: "{r(first: 1){id}}"}`}, want: "UNKNOWN…as many as"},
		{body: rowsOf(30), trialOf: trialOf{expect: "size(s) == 30"}, want: "UNKNOWN…usual page size"},
		{body: fmt.Sprintf(connection, true), trialOf: throughList, want: "UNKNOWN…hasNextPage"},
		{body: fmt.Sprintf(connection, false), trialOf: throughList, want: "VERIFIED paged"},
		{body: `{"nodes":[{"refunds":ROW}],"zq":7}`, trialOf: trialOf{http: `items: "body.nodes[0].refunds"`}, want: "UNKNOWN…body.zq"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: `items: "body.data.filter(r, r.id == 0)"`}, want: "UNKNOWN…body.zq"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: data + ", total: size(body.data)"}, want: "UNKNOWN…body.zq"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: data + ", total: '1'"}, want: "UNKNOWN…body.zq"},
		{body: `{"zq":"b7"}`, trialOf: trialOf{http: `items: "body.?data.orValue([])"`, source: "allow_empty: true", expect: "size(s) == 0"}, want: "UNKNOWN…body.zq"},
		{body: `{"by":{"a":{"id":1}},"zq":7}`, trialOf: trialOf{http: `items: "body.by.map(k, body.by[k])"`}, want: "UNKNOWN…body.zq"},
		{body: `[{"lines":ROW,"zq":7}]`, trialOf: trialOf{expect: "size(s[0].lines) == 1"}, want: "UNKNOWN…`unpaged: [zq]`"},
		{body: `[{"lines":ROW,"zq":7}]`, trialOf: trialOf{http: `items: "body.map(r, r.lines).flatten()"`}, want: "UNKNOWN…zq"},
		{body: `[{"lines":ROW,"zq":7}]`, trialOf: trialOf{http: `items: "body.map(r, {'l': r.lines})"`, expect: "size(s[0].l) == 1"}, want: "UNKNOWN…zq"},
		{body: `{"data":ROW,"cursor":"b7"}`, trialOf: trialOf{http: data + ", next: {param: c, value: 'body.?curser'}"}, want: "UNKNOWN…body.cursor"},

		{body: `{"data":ROW,"region":"eu","zq":7}`, trialOf: trialOf{http: data, source: "unpaged: [region]"}, want: "UNKNOWN…`unpaged: [region, zq]`"},
		{body: `{"data":ROW,"cursor":"b7"}`, trialOf: trialOf{http: data, source: "unpaged: [cursor]"}, want: "UNKNOWN…body.cursor"},
		{body: `{"data":ROW,"cursor":"b7"}`, trialOf: trialOf{http: data, source: "unpaged: true"}, want: "UNKNOWN…body.cursor"},
		{body: `{"id":1,"guests":ROW,"guestsOmitted":true}`, trialOf: trialOf{source: "unpaged: true", expect: "size(s.guests) == 1"}, want: "UNKNOWN…guestsOmitted"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: data, source: "unpaged: false"}, want: "UNKNOWN…body.zq"},
	} {
		s.try(t, v)
	}
}

func TestOrdinaryWholeRepliesNeedNoNewKey(t *testing.T) {
	v := newVerifier(t, verifiers.Config{})
	for fields, basis := range map[string]string{
		`"object":"list","url":"/v1/refunds","has_more":false`:                     "paged",
		`"has_more":false,"first_id":"a","last_id":"a"`:                            "paged",
		`"pageInfo":{"hasNextPage":false,"hasPreviousPage":false,"endCursor":"a"}`: "paged",
		`"meta":{"page":1,"per_page":20,"total_pages":1}`:                          "paged",
		`"summary":"Work","timeZone":"UTC","nextSyncToken":"a"`:                    "paged",
		`"totalSize":1,"done":true`:                                                "counted",
		`"total":1,"limit":100,"offset":0,"region":"eu"`:                           "counted",
		`"success":true,"errors":[],"result_info":{"count":1,"total_count":1}`:     "counted",
		`"count":1,"next":null,"previous":null`:                                    "plain",
		`"ok":true,"response_metadata":{"next_cursor":""}`:                         "plain",
		`"request_id":"r","status":"ok","links":{"self":"/","next":null}`:          "plain",
		`"@odata.context":"https://a.example/$metadata"`:                           "plain",
		`"order":"A-17"`: "plain",
		`"size":20,"number":0,"totalElements":1,"totalPages":1,"last":true,"pageable":{"pageSize":20}`: "paged",
		`"page":{"size":20,"totalElements":1,"totalPages":1,"number":0}`:                               "paged",
		`"total":1,"page":1,"size":50`:                                       "counted",
		`"total":1,"limit":1,"offset":0`:                                     "counted",
		`"pageInfo":{"hasNextPage":false},"extensions":{"cost":{"asked":3}}`: "paged",
		`"kind":"PodList","metadata":{"resourceVersion":"12"}`:               "plain",
	} {
		shape{body: `{"data":ROW,` + fields + `}`, trialOf: inData, want: "VERIFIED " + basis}.try(t, v)
		shape{body: `{"data":ROW,` + fields + `}`, trialOf: trialOf{expect: "size(s.data) == 1"}, want: "VERIFIED " + basis}.try(t, v)
	}
	const usual = "X-RateLimit-Limit: 60|X-RateLimit-Remaining: 59|X-RateLimit-Reset-After: 1|X-GitHub-Request-Id: a|ETag: b|Vary: Accept|Accept-Ranges: bytes|" +
		"Last-Modified: x|Stripe-Version: 1|X-Powered-By: Express|X-Runtime: 0.1|Strict-Transport-Security: max-age=1|X-XSS-Protection: 0|CF-Ray: a|" +
		"Access-Control-Expose-Headers: Link|X-Content-Type-Options: nosniff|Alt-Svc: h3|Set-Cookie: a=b|Server-Timing: db|X-Amzn-Trace-Id: a|Keep-Alive: 5"
	for _, s := range []shape{
		{body: "ROW", headers: usual, query: "?per_page=100&page=1", want: "VERIFIED plain"},
		{body: "ROW", headers: "X-Matched-Path: /a|X-Vercel-Id: a|X-Amzn-RequestId: a|X-Amz-Cf-Pop: a|X-Frame-Options: DENY|Report-To: a|Origin-Agent-Cluster: ?1", want: "VERIFIED plain"},
		{body: "ROW", headers: `Link: </?c=a>; rel="first", </?c=a>; rel="last"`, want: "VERIFIED plain"},
		{body: `[{"page":1,"pages":1},ROW]`, trialOf: trialOf{http: `items: "body[1]"`}, want: "VERIFIED paged"},
		{body: `[ROW,null]`, trialOf: trialOf{http: `items: "body[0]"`}, want: "VERIFIED plain"},
		{body: `[ROW,"eu"]`, trialOf: trialOf{http: `items: "body[0]"`, source: `unpaged: ["[1]"]`}, want: "VERIFIED declared"},
		{body: `{"id":"o","state":"paid","metadata":{"a":1}}`, trialOf: trialOf{expect: "size(s.metadata) == 1"}, want: "VERIFIED"},
		{body: `{"a":1}`, trialOf: trialOf{expect: "size(dyn(s)) == 1"}, want: "VERIFIED plain"},
		{body: `{"by":{"a":1},"ok":true}`, trialOf: trialOf{expect: "size(s.by) == 1"}, want: "VERIFIED"},
		{body: `{"data":ROW,"jsonapi":{"version":"1.1"}}`, trialOf: trialOf{http: `items: "{'n': size(body.data)}"`, expect: "s.n == 1"}, want: "VERIFIED plain"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: `items: "body.data.map(r, {'n': r.id})"`, expect: "s.exists(r, r.n == 0)"}, want: "VERIFIED"},
		{body: "ROW", headers: "X-Total-Count: 1", query: "?limit=2", want: "VERIFIED counted"},
		{body: "ROW", headers: "Content-Range: 0-0/1", want: "VERIFIED counted"},
		{body: "ROW", headers: "X-Total: 1|X-Page: 1|X-Per-Page: 20|X-Total-Pages: 1|X-Next-Page: |X-Prev-Page: ", want: "VERIFIED paged"},
		{body: `{"id":"o","currency":"usd","refunds":ROW}`, trialOf: trialOf{expect: "size(s.refunds) == 1"}, want: "VERIFIED plain"},
		{body: `{"id":"o","state":"paid","tags":["a"]}`, trialOf: trialOf{expect: "s.state == 'paid' && 'a' in s.tags"}, want: "VERIFIED"},
		{body: `{"id":"o","zq":7,"refunds":{"data":ROW,"has_more":false}}`, trialOf: trialOf{expect: "size(s.refunds.data) == 1"}, want: "VERIFIED paged"},
		{body: `{"edges":[{"cursor":"a","node":{"id":1,"labels":["x"],"state":"open"}}]}`, trialOf: trialOf{http: `items: "body.edges.map(e, e.node)"`}, want: "VERIFIED plain"},
		{body: `{"kind":"list"}`, trialOf: trialOf{http: `items: "body.?data.orValue([])"`, source: "allow_empty: true", expect: "size(s) == 0"}, want: "VERIFIED plain"},
		{body: `{"data":ROW,"zq":7}`, trialOf: trialOf{http: data + ", next: {param: c, value: 'body.?c'}"}, want: "VERIFIED paged"},
		{body: `{"data":ROW,"zq":1}`, trialOf: trialOf{http: data + ", total: body.zq"}, want: "VERIFIED counted"},

		{body: `{"data":ROW,"meta":{"region":"eu"}}`, trialOf: trialOf{http: data, source: "unpaged: [meta.region]"}, want: "VERIFIED declared"},
		{body: `{"data":ROW,"meta":{"region":"eu"}}`, trialOf: trialOf{http: data, source: "unpaged: meta"}, want: "VERIFIED declared"},
		{body: `{"data":ROW,"total":4200}`, trialOf: trialOf{http: data, source: "unpaged: [total]"}, want: "VERIFIED declared"},
		{body: "ROW", headers: "X-Zq: b7", trialOf: trialOf{source: "unpaged: [X-Zq]"}, want: "VERIFIED declared"},
		{body: rowsOf(30), trialOf: trialOf{source: "unpaged: true", expect: "size(s) == 30"}, want: "VERIFIED declared"},
		{body: `[{"id":1,"total":4200,"lines":ROW}]`, trialOf: trialOf{source: "unpaged: true", expect: "size(s[0].lines) == 1"}, want: "VERIFIED plain"},
	} {
		s.try(t, v)
	}
}

func TestAHitIsKnownByAnyHeader(t *testing.T) {
	v := newVerifier(t, verifiers.Config{})
	for headers, want := range map[string]string{
		"X-Varnish: 7 3": "UNKNOWN…(stale)", "X-Cache-Hits: 0, 1": "UNKNOWN…(stale)", "Server-Timing: cdn-cache; desc=HIT": "UNKNOWN…(stale)",
		"X-Varnish: 7": "VERIFIED", "X-Cache-Hits: 0, 0": "VERIFIED", "Server-Timing: cdn-cache; desc=MISS": "VERIFIED",
	} {
		shape{body: "ROW", headers: headers, want: want}.try(t, v)
	}
	// This cache shows itself only by the date of its copy.
	dated := ok(rowsOf(1), "Date: Mon, 01 Jan 2024 00:00:00 GMT")
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "" {
			dated.ServeHTTP(w, r)
			return
		}
		ok(rowsOf(2)).ServeHTTP(w, r)
	}))
	wantEnding(t, v, trialOf{url: url}, "REFUTED", "")
}

// wordy draws names that no API uses, and some that are near to those that they do.
var wordy = rapid.OneOf(rapid.StringMatching(`[qxzj][a-z]{1,6}(_[qxzj][a-z]{1,4})?`), rapid.StringMatching(`(page|last|rest|seq|item)_[qxzj][a-z]{1,4}`))

// hiding draws a reply that shows the first rows of a list, and the expression that reaches them.
func hiding(t *rapid.T, shown []map[string]int) (body any, header http.Header, path string) {
	marker := rapid.SampledFrom([]any{"b7", "/2", 1, len(shown) + 1, 7.5, true, []any{"b7"}, map[string]any{"id": 7}, map[string]any{"a": map[string]any{"b": true}}}).Draw(t, "marker")
	depth := rapid.IntRange(0, 3).Draw(t, "depth")
	place := rapid.IntRange(0, depth).Draw(t, "place")
	body, header = shown, http.Header{}
	if _, isList := marker.([]any); !isList && rapid.IntRange(0, 7).Draw(t, "by position") == 0 {
		return []any{shown, marker}, header, "[0]"
	}
	for level := range depth {
		name := rapid.SampledFrom([]string{"data", "items", "refunds", "nodes"}).Draw(t, "name")
		outer := map[string]any{name: body}
		if rapid.Bool().Draw(t, "usual fields") {
			outer["request_id"], outer["error"] = "r", nil
		}
		if level == place {
			holder := outer
			if container := rapid.SampledFrom([]string{"", "meta", "links"}).Draw(t, "container"); container != "" {
				holder = map[string]any{}
				outer[container] = holder
			}
			holder[wordy.Draw(t, "field")] = marker
		}
		body, path = outer, "."+name+path
		if rapid.IntRange(0, 3).Draw(t, "in a row") == 0 {
			body, path = []any{body}, "[0]"+path
		}
	}
	if place == depth {
		header.Set(rapid.SampledFrom([]string{"X-", "X-Api-", "X-Ms-"}).Draw(t, "vendor")+strings.ReplaceAll(wordy.Draw(t, "header"), "_", "-"), fmt.Sprint(marker))
	}
	return body, header, path
}

var listChecks = []string{
	"size(L) == N", "size(L) != N", "size(L) <= N", "size(L) >= N", "N < size(L)", "size(L) + 1 == N", "L.all(r, r.n != N)", "L.exists(r, r.n == N)",
	"!L.exists(r, r.n == N)", "L.exists_one(r, r.n == N)", "size(L.filter(r, r.n == N)) == 1", "N in L.map(r, r.n)", "L[N].n == 1", "L[?N].hasValue()",
	"L[size(L) - 1].n == N", "L.map(r, r.n) == [1, N]", "L.map(r, r.n) != [N]", "L.sortBy(r, r.n)[0].n == N", "dyn(math.greatest(L.map(r, r.n))) == N",
	"size(L.map(r, r.n).distinct()) == N", "sets.contains(L.map(r, r.n), [N])", "sets.contains([0, N], L.map(r, r.n))", "sets.intersects(L.map(r, r.n), [N])",
	"(L + [{'n': 9}])[N].n == 9", "L.first().value().n == N", "L.last().value().n == N", "L.reverse()[0].n == N", "{'l': L} == {'l': [{'n': N}]}",
	"cel.bind(k, size(L), k == N)", "size([L].flatten()) == N", "L.map(r, string(r.n)).join() == 'N'",
}

// Whatever stands for the rest of a list, a verdict on its first rows is UNKNOWN or that of the whole list.
func TestNoMarkerGivesAWrongVerdict(t *testing.T) {
	var current atomic.Pointer[http.HandlerFunc]
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load())(w, r) }))
	v := newVerifier(t, verifiers.Config{})
	answer := func(body any, header http.Header) {
		current.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for name, values := range header {
				w.Header()[name] = values
			}
			_ = json.NewEncoder(w).Encode(body)
		})))
	}
	seen := map[readback.Verdict]int{}
	rapid.Check(t, func(rt *rapid.T) {
		var all []map[string]int
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 4).Draw(rt, "rows") {
			all = append(all, map[string]int{"n": n})
		}
		body, header, path := hiding(rt, all[:rapid.IntRange(0, len(all)-1).Draw(rt, "shown")])
		inItems := rapid.Bool().Draw(rt, "items reaches the list")
		for _, check := range rapid.SliceOfN(rapid.SampledFrom(listChecks), 4, 4).Draw(rt, "checks") {
			check = strings.ReplaceAll(check, "N", fmt.Sprint(rapid.IntRange(0, 3).Draw(rt, "N")))
			answer(all, nil)
			truth := trialOf{url: url, expect: strings.ReplaceAll(check, "L", "s")}.judge(t, v).Verdict
			part := trialOf{url: url, source: "allow_empty: true", expect: strings.ReplaceAll(check, "L", "s"+path)}
			if inItems {
				part.http, part.expect = fmt.Sprintf("items: %q", "body"+path), strings.ReplaceAll(check, "L", "s")
			}
			answer(body, header)
			got := part.judge(t, v)
			if seen[got.Verdict]++; got.Verdict != readback.Unknown && got.Verdict != truth {
				rt.Fatalf("%+v on %v %v is %s, but on %v it is %s", part, body, header, ending(got), all, truth)
			}
		}
	})
	if len(seen) != 3 {
		t.Errorf("the verdicts were %v; the first rows should decide some checks each way", seen)
	}
}
