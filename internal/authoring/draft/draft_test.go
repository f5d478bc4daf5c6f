package draft_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers"
)

type object = map[string]any

// A request is what a stand-in sees: the query, and a list of some length to take a page of.
type request struct {
	url.Values
	rows   int
	header http.Header
}

func (r request) number(name string, otherwise int) int {
	n, err := strconv.Atoi(strings.TrimPrefix(r.Get(name), "r"))
	if err != nil {
		return otherwise
	}
	return n
}

// page gives rows from a place on, and the place after them. more is false at the list's end.
func (r request) page(from, size int) (rows []object, end int, more bool) {
	rows = []object{}
	for end = from; end < min(from+size, r.rows); end++ {
		rows = append(rows, object{"id": fmt.Sprint("r", end+1), "amount": end})
	}
	return rows, end, end < r.rows
}

func ifMore(more bool, value any) any {
	if more {
		return value
	}
	return nil
}

// site serves a list whose length can be changed.
func site(t *testing.T, rows int, reply func(request) any) (address string, length *atomic.Int64) {
	length = new(atomic.Int64)
	length.Store(int64(rows))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("a draft sent %s", r.Method)
		}
		body := reply(request{r.URL.Query(), int(length.Load()), w.Header()})
		if status, refused := body.(int); refused {
			w.WriteHeader(status)
		}
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/refunds", length
}

func drafted(t *testing.T, r draft.Request) (draft.Draft, error) {
	t.Helper()
	d, err := draft.Open(verifiers.Config{}, r)
	if err != nil {
		return draft.Draft{}, err
	}
	defer d.Close()
	return d.Draft(t.Context())
}

// counts judges a draft, as it was printed, with a check on its number of rows.
func counts(t *testing.T, d draft.Draft, rows int) readback.Verdict {
	t.Helper()
	text := fmt.Sprintf("%sname: n\nchecks: [{name: count, expect: size(%s) == %d}]\n", d.Text(), d.Evidence.Name, rows)
	c, facts, err := draft.Compile(nil, []byte(text), nil)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	v := verifiers.New(verifiers.Config{})
	defer v.Close()
	return c.Judge(facts, v.Read(t.Context(), c, facts)).Verdict
}

const unusualSize = 7

// styles are ways of paging, as public APIs document them, with the line that each should get.
var styles = map[string]struct {
	line  string
	reply func(request) any
}{
	"a cursor": {`param: cursor, value: "body.?next_cursor"`, func(r request) any {
		rows, end, more := r.page(r.number("cursor", 0), min(r.number("limit", unusualSize), 100))
		return object{"refunds": rows, "next_cursor": ifMore(more, fmt.Sprint("r", end))}
	}},
	"a token that the last page lacks": {"param: pageToken", func(r request) any {
		rows, end, more := r.page(r.number("pageToken", 0), r.number("maxResults", unusualSize))
		if !more {
			return object{"items": rows}
		}
		return object{"items": rows, "nextPageToken": fmt.Sprint("r", end)}
	}},
	"a cursor that the last page keeps": {"body.page_info.has_next_page ? body.page_info.end_cursor : null", func(r request) any {
		rows, end, more := r.page(r.number("after", 0), r.number("first", unusualSize))
		return object{"nodes": rows, "page_info": object{"has_next_page": more, "end_cursor": fmt.Sprint("r", end)}}
	}},
	"a cursor in a header": {"x-next-cursor", func(r request) any {
		rows, end, more := r.page(r.number("cursor", 0), r.number("limit", unusualSize))
		if more {
			r.header.Set("X-Next-Cursor", fmt.Sprint("r", end))
		}
		return rows
	}},
	"a cursor of an unknown name": {"param: bm", func(r request) any {
		rows, end, more := r.page(r.number("bm", 0), r.number("limit", unusualSize))
		return object{"data": rows, "bm": ifMore(more, fmt.Sprint("r", end))}
	}},
	"an address": {"url: 'body.?links.?next'", func(r request) any {
		size := r.number("page_size", unusualSize)
		rows, end, more := r.page(r.number("at", 0), size)
		return object{"results": rows, "count": r.rows, "links": object{"next": ifMore(more, fmt.Sprintf("?at=%d&page_size=%d", end, size))}}
	}},
	"a Link header": {"Link header", func(r request) any {
		size := r.number("per_page", unusualSize)
		rows, end, more := r.page(r.number("at", 0), size)
		if more {
			r.header.Set("Link", fmt.Sprintf(`<?at=%d&per_page=%d>; rel="next"`, end, size))
		}
		return rows
	}},
	"the last row's id": {"body.has_more ? body.data[size(body.data) - 1].id", func(r request) any {
		for name := range r.Values {
			if name != "limit" && name != "starting_after" {
				return http.StatusBadRequest
			}
		}
		rows, _, more := r.page(r.number("starting_after", 0), r.number("limit", unusualSize))
		return object{"object": "list", "data": rows, "has_more": more}
	}},
	"pages from 1, and no marker": {"? page.number + 1 :", func(r request) any {
		rows, _, _ := r.page(max(r.number("page", 1)-1, 0)*unusualSize, unusualSize)
		return rows
	}},
	"pages from 0, and no marker": {"? page.number :", func(r request) any {
		rows, _, _ := r.page(r.number("page", 0)*unusualSize, unusualSize)
		return rows
	}},
	"pages that are counted by a size that is not given": {"page.number + 1", func(r request) any {
		size := r.number("limit", unusualSize)
		rows, _, _ := r.page(max(r.number("page", 1)-1, 0)*size, min(size, 9))
		return rows
	}},
	"an offset and a total": {"total: body.meta.total", func(r request) any {
		rows, _, _ := r.page(r.number("offset", 0), r.number("limit", unusualSize))
		return object{"data": rows, "meta": object{"total": r.rows, "count": len(rows)}}
	}},
	"an offset, and a count of the page": {"size(body.refunds) > 0 ? page.offset", func(r request) any {
		rows, _, _ := r.page(r.number("skip", 0), unusualSize)
		return object{"refunds": rows, "refunds_count": len(rows)}
	}},
}

// A source that was drafted on a list of one length must read the list at any other.
func TestADraftReadsTheListWhenItHasGrown(t *testing.T) {
	t.Parallel()
	for name, style := range styles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(17, uint64(len(name))))
			for _, rows := range []int{2, unusualSize, 23, 2 + random.IntN(40)} {
				address, length := site(t, rows, style.reply)
				d, err := drafted(t, draft.Request{URL: address})
				must.OK(t, err)
				if d.Doubt != "" || !strings.Contains(d.Text(), style.line) || !strings.Contains(d.YAML, "key: item.id") || strings.Contains(d.YAML, "unpaged") {
					t.Fatalf("with %d rows, want %s in\n%s", rows, style.line, d.Text())
				}
				for _, later := range []int{rows, 1, 2 * unusualSize, 30 + random.IntN(100)} {
					if length.Store(int64(later)); counts(t, d, later) != readback.Verified {
						t.Errorf("drafted on %d rows, it does not read %d:\n%s", rows, later, d.Text())
					}
				}
			}
		})
	}
}

func TestOneRowIsEnoughWhereTheAddressCountsPages(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"pages from 0, and no marker", "pages from 1, and no marker", "an offset and a total", "an offset, and a count of the page"} {
		address, length := site(t, 1, styles[name].reply)
		d, err := drafted(t, draft.Request{URL: address})
		must.OK(t, err)
		if length.Store(23); counts(t, d, 23) != readback.Verified {
			t.Errorf("%s:\n%s", name, d.Text())
		}
	}
}

func TestWhatCannotBeConfirmedIsSaid(t *testing.T) {
	t.Parallel()
	cut := func(beside object, size int) func(request) any {
		return func(r request) any {
			reply := object{}
			for name, value := range beside {
				reply[name] = value
			}
			reply["data"], _, _ = r.page(r.number("unguessable", 0), size)
			return reply
		}
	}
	for name, c := range map[string]struct {
		reply func(request) any
		query string
		doubt string
	}{
		"a cursor for an unknown parameter": {reply: cut(object{"zz": "r7"}, 7), doubt: "body.zz could point to further rows"},
		"a filter that brings other rows": {doubt: "body.folder", reply: func(r request) any {
			rows, _, _ := r.page(r.number("folder", 0), 7)
			return object{"data": rows, "folder": ifMore(!r.Has("folder"), "r30")}
		}},
		"a known marker, likewise":        {reply: cut(object{"next_cursor": "r7"}, 7), doubt: "body.next_cursor"},
		"a cursor that is in the address": {reply: cut(object{"zz": "abc"}, 7), query: "?tag=abc", doubt: "body.zz"},
		"a number that is in the address": {reply: cut(object{"pp": "7"}, 7), query: "?pp=7", doubt: "body.pp"},
		"an echo beside a cursor":         {reply: cut(object{"zz": "r7", "tag": "abc"}, 7), query: "?tag=abc", doubt: "body.zz"},
		"an echo, at a usual size":        {reply: cut(object{"tag": "abc"}, 20), query: "?tag=abc", doubt: "body.tag"},
		"a total that is not reached":     {reply: cut(object{"total": 40}, 7), doubt: "counts more than was read"},
		"a usual size":                    {reply: cut(nil, 20), doubt: "usual page size"},
		"no rows":                         {reply: cut(nil, 0), doubt: "empty"},
		"a total that counts the page": {doubt: "counts only the rows of its own page", reply: func(r request) any {
			r.rows = 10
			rows, _, _ := r.page(max(r.number("page", 1)-1, 0)*7, 7)
			r.header.Set("X-Total-Count", strconv.Itoa(len(rows)))
			return rows
		}},
		"pages that overlap": {doubt: "gives other rows", reply: func(r request) any {
			rows, _, _ := r.page((r.number("page", 1)-1)*5, 7)
			return rows
		}},
		"a size, and no way on": {doubt: "gives other rows", reply: func(r request) any {
			rows, _, _ := r.page(0, min(r.number("limit", 7), 7))
			return rows
		}},
	} {
		address, _ := site(t, 40, c.reply)
		d, err := drafted(t, draft.Request{URL: address + c.query})
		must.OK(t, err)
		if !strings.Contains(d.Doubt, c.doubt) || !strings.HasPrefix(d.Text(), "# NOT CONFIRMED") || strings.Contains(d.YAML, "unpaged") {
			t.Errorf("%s: want the doubt %q in\n%s", name, c.doubt, d.Text())
		}
		if rows := cmp.Or(d.Evidence.Items, 7); counts(t, d, rows) == readback.Verified {
			t.Errorf("%s: a part of the list is VERIFIED by\n%s", name, d.Text())
		}
	}
}

func TestUnpagedNamesOnlyWhatRepeatsTheAddress(t *testing.T) {
	t.Parallel()
	var marked atomic.Bool
	address, _ := site(t, 3, func(r request) any {
		rows, _, _ := r.page(0, r.rows)
		return object{"data": rows, "shop": r.Get("shop"), "zz": ifMore(marked.Load(), "r3")}
	})
	d, err := drafted(t, draft.Request{URL: address + "?shop=north"})
	must.OK(t, err)
	if d.Doubt != "" || !strings.Contains(d.YAML, "unpaged: [shop]") || counts(t, d, 3) != readback.Verified {
		t.Fatal(d.Text())
	}
	if marked.Store(true); counts(t, d, 3) != readback.Unknown {
		t.Error("a field that came later is accepted too")
	}
}

func TestThrottlingIsNotTakenForAnAnswer(t *testing.T) {
	t.Parallel()
	address, _ := site(t, 3, func(r request) any {
		if len(r.Values) > 0 {
			return http.StatusTooManyRequests
		}
		rows, _, _ := r.page(0, r.rows)
		return rows
	})
	if d, err := drafted(t, draft.Request{URL: address}); err == nil || !strings.Contains(err.Error(), "429") {
		t.Errorf("got %v and\n%s", err, d.Text())
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	t.Parallel()
	const key, plain = "sk9-Live4Xq_81mZr-07TbW", "opensesame"
	// The server refuses a request that lacks the secret, and repeats it wherever it can.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		sent := fmt.Sprint(r.URL, r.Header, password)
		secret := map[bool]string{true: key, false: plain}[strings.Contains(sent, key)]
		if !strings.Contains(sent, secret) {
			t.Errorf("the secret was not sent: %s", sent)
		}
		if strings.Contains(r.URL.Path, "refused") {
			w.WriteHeader(http.StatusForbidden)
		}
		_ = json.NewEncoder(w).Encode(object{"data": []object{{"id": 1, secret: 1}}, "asked": secret, "next_cursor": secret})
	}))
	defer server.Close()
	for want, r := range map[string]draft.Request{
		"Authorization: 'Bearer ${secret:TOKEN}'": {URL: "/rows", Headers: []string{"Authorization: Bearer " + plain}},
		"X-Shop: '${secret:SHOP}'":                {URL: "/rows", Headers: []string{"x-shop: " + plain, "Accept: application/json"}},
		"Cookie: '${secret:COOKIE}'":              {URL: "/rows", Headers: []string{"Cookie: " + plain}},
		"token ${secret:PAY}":                     {URL: "/rows", Headers: []string{"Authorization: token ${secret:PAY}"}, Environ: []string{"READBACK_SECRET_PAY=" + plain}},
		"?q=${secret:PAY}":                        {URL: "/rows?q=" + plain, Environ: []string{"READBACK_SECRET_PAY=" + plain}},
		"?api_key=${secret:API_KEY}":              {URL: "/rows?api_key=" + plain},
		"?pw=${secret:PW}":                        {URL: "/rows?pw=" + plain},
		"?passphrase=${secret:PASSPHRASE}":        {URL: "/rows?passphrase=" + plain},
		"?key2=${secret:KEY2}":                    {URL: "/rows?key2=" + plain},
		"/token/${secret:PATH}/rows":              {URL: "/token/" + plain + "/rows"},
		"?k=${secret:K}":                          {URL: "/rows?k=" + key},
		"/${secret:PATH}/rows":                    {URL: "/" + key + "/rows"},
		"${secret:PASSWORD}":                      {URL: "ann:" + plain + "@/rows"},
	} {
		user, path, hasUser := strings.Cut(r.URL, "@")
		if r.URL = server.URL + r.URL; hasUser {
			r.URL = strings.Replace(server.URL, "//", "//"+user+"@", 1) + path
		}
		d, err := drafted(t, r)
		must.OK(t, err)
		r.URL = strings.Replace(r.URL, "rows", "refused", 1)
		_, refusal := drafted(t, r)
		all := fmt.Sprint(d.Text(), string(must.Get(json.Marshal(d))), refusal)
		if !strings.Contains(d.YAML, want) || refusal == nil || strings.Contains(all, key) || strings.Contains(all, plain) {
			t.Errorf("want %s, and no secret, in\n%s", want, all)
		}
	}
}

func TestASecretInsideAValueIsNotPrinted(t *testing.T) {
	t.Parallel()
	address, _ := site(t, 1, func(request) any { return []object{{"id": 1}} })
	for _, typed := range []string{"?db=postgres://ann:opensesame@db/shop", "?q=state:open,token:opensesame", ";jsessionid=opensesame"} {
		if d, err := drafted(t, draft.Request{URL: address + typed}); err != nil || strings.Contains(d.Text(), "opensesame") {
			t.Errorf("%s: got %v and\n%s", typed, err, d.Text())
		}
	}
	if _, err := drafted(t, draft.Request{URL: address + "#access_token=opensesame", Page: true}); err == nil || !strings.Contains(err.Error(), "could be a secret") {
		t.Errorf("in a page's fragment: %v", err)
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	address, _ := site(t, 1, func(request) any { return []object{{"id": 1}} })
	params := map[string]string{"order": "A-17", "to": "ann@shop.example"}
	for typed, want := range map[string]string{
		"/A-17/parts":                      "/{order}/parts",
		"/A-170?order=A-17":                "/A-170?order={order}",
		"{?order}":                         "{?order}",
		"?q=to:ann%40shop.example is:read": "?q=to:{to}%20is:read",
		"?state=all&page=3#top":            "?state=all\n",
	} {
		d, err := drafted(t, draft.Request{URL: address + typed, Params: params})
		if err != nil || !strings.Contains(d.YAML, "url: "+address+want) {
			t.Errorf("%s: got %v, want %s in\n%s", typed, err, want, d.Text())
		}
	}
	for want, r := range map[string]draft.Request{
		"must start with https://": {URL: "pay.example/refunds"},
		"is a shell variable":      {URL: address, Headers: []string{"Authorization: Bearer "}},
		`"Name: value"`:            {URL: address, Headers: []string{"Bearer abc"}},
		"READBACK_SECRET_PAY":      {URL: address, Headers: []string{"Authorization: ${secret:PAY}"}},
		"order":                    {URL: address + "/{order}"},
		"its lists are [body]":     {URL: address, Items: "body.data"},
		"a page takes no header":   {URL: address, Login: "shop", Headers: []string{"Accept: text/html"}},
	} {
		if _, err := drafted(t, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", r, err, want)
		}
	}
}
