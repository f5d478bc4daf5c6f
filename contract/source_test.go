package contract_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

const ordersYAML = `name: orders
sources:
  lines:
    for_each: orders.map(o, o.id)
    vars: {id: item}
    key: item.sku
    require: ["headers['X-Account'] == 'ours'", "now - timestamp(body.at) < duration('1m')"]
    http:
      url: https://shop.example/orders/{id}
      absent_on: 404
      items: body.lines
      total: headers['x-total']
      next: {param: page, value: "body.more ? body.page + 1 : null"}
  orders:
    http: {url: "https://shop.example/orders"}
checks:
  - {name: shipped, expect: "lines.all(l, l.shipped) && size(before.lines) >= 0"}
`

func decode(t testing.TB, text string) expr.Value {
	t.Helper()
	v, err := expr.Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// describe gives the reason of an *Unresolved and otherwise what was made.
func describe(made string, err error) string {
	if u, ok := errors.AsType[*contract.Unresolved](err); ok {
		return string(u.Reason)
	} else if err != nil {
		return err.Error()
	}
	return made
}

// templated is a contract whose variable v is the claim's output.v.
func templated(t testing.TB, rung string) *contract.Source {
	return parse(t, "name: t\nchecks: [{name: c, expect: x == 1}]\nsources: {x: {vars: {v: claim.output.v}, http: {"+rung+"}}}").Sources()[0]
}

func request(s *contract.Source, v string, cursor expr.Value) (contract.Request, error) {
	reads, err := s.Plan(contract.Facts{Claim: &readback.Claim{Output: []byte(`{"v":` + v + `}`)}}, nil)
	if err != nil {
		return contract.Request{}, err
	}
	return reads[0].Request(map[string]string{"S": "s&3"}, cursor)
}

func TestURLs(t *testing.T) {
	for _, c := range [][3]string{
		{"/a/{v}", `"x y/é?#&"`, "/a/x%20y%2F%C3%A9%3F%23%26"},
		{"/a/{v}", `9007199254740993`, "/a/9007199254740993"},
		{"/a/{v}", `"v1..2"`, "/a/v1..2"},
		{"{/v*}{?v}", `["a","b"]`, "/a/b?v=a,b"},
		{"/a?k=1{?v*}", `[1,true]`, "/a?k=1&v=1&v=true"},
		{"/a{.v:2}{;v}{&v}", `"json"`, "/a.js;v=json?v=json"},
		{"/a b%2F?q={v}", `".."`, "/a%20b%2F?q=.."},
		{"/a?key=${secret:S}{&v}", `"${secret:S}"`, "/a?key=s%263&v=%24%7Bsecret%3AS%7D"},
		{"/a/{v}", `".."`, "incomplete"},
		{"/a/{v}/b", `"."`, "incomplete"},
		{"/a/.{v}", `"."`, "incomplete"},
		{"/a/{v}", `"x/../../y"`, "incomplete"},
		{"/a/{v}", `"%2e%2e"`, "incomplete"},
		{"/a/{v}", `"..;x"`, "incomplete"},
		{"/a{/v*}", `["b",""]`, "incomplete"},
		{"/a/{v}", `""`, "incomplete"},
		{"/a{?v}", `""`, "incomplete"},
		{"/a{?v}", `null`, "incomplete"},
		{"/a{?v*}", `[]`, "incomplete"},
		{"/a{?v*}", `{"admin":1}`, "incomplete"},
	} {
		r, err := request(templated(t, `url: "https://a.example`+c[0]+`"`), c[1], expr.Value{})
		if got := describe(strings.TrimPrefix(fmt.Sprint(r.URL), "https://a.example"), err); got != c[2] || strings.Contains(r.Location, "s%263") {
			t.Errorf("%s with %s: %s at %s, want %s", c[0], c[1], got, r.Location, c[2])
		}
	}
}

func TestHeadersAndBody(t *testing.T) {
	s := templated(t, `url: "https://a.example/q", method: POST, headers: {x-a: "${secret:S} {v}"}, next: {param: after, value: body.next},
      body: {query: "query($v: ID) {a(id: $v) {id}}", variables: {v: "{v}", after: "{after}"}, token: "${secret:S}"}`)
	const hostile = `"\",${secret:S}{after}"`
	for cursor, after := range map[string]string{`null`: ``, `7`: `"after":7,`} {
		r, err := request(s, hostile, decode(t, cursor))
		want := `{"query":"query($v: ID) {a(id: $v) {id}}","token":"s&3","variables":{` + after + `"v":` + hostile + `}}`
		if err != nil || string(r.Body) != want || r.Header.Get("X-A") != `s&3 ",${secret:S}{after}` || r.URL.RawQuery != "" || r.Method != http.MethodPost {
			t.Errorf("%+v with body %s: %v", r, r.Body, err)
		}
	}
	if _, err := request(s, `"a\r\nX-B: 1"`, expr.Value{}); describe("sent", err) != "incomplete" {
		t.Errorf("a line break in a header: %v", err)
	}
}

func TestCursorReplacesItsParam(t *testing.T) {
	s := templated(t, `url: "https://a.example/?page=1&n=5", next: {param: page, value: body.next}`)
	if r, err := request(s, `1`, decode(t, `"a&b"`)); err != nil || r.URL.RawQuery != "n=5&page=a%26b" {
		t.Errorf("%+v: %v", r, err)
	}
}

func planLines(t *testing.T, orders string) (*contract.Contract, []*contract.Read) {
	t.Helper()
	c := parse(t, ordersYAML)
	first, second := c.Sources()[0], c.Sources()[1]
	if first.Name != "orders" || !first.AtOpening || !cmp.Equal(second.Needs, []string{"orders"}) || !c.ReadsAtOpening() {
		t.Fatalf("%+v, %+v", first, second)
	}
	reads, err := second.Plan(contract.Facts{}, []readback.Evidence{read("orders", orders)})
	if err != nil {
		t.Fatal(err)
	}
	return c, reads
}

func TestPage(t *testing.T) {
	_, reads := planLines(t, `[{"id":1}]`)
	const fresh = `{"at":"2026-03-01T12:00:00Z",`
	for _, c := range [][3]string{
		{"ours", fresh + `"lines":[1],"more":true,"page":1}`, "[1] 2 3"},
		{"ours", fresh + `"lines":[],"more":false}`, "[] null 3"},
		{"theirs", fresh + `"lines":[],"more":false}`, "requirement"},
		{"ours", `{"at":"2026-03-01T11:00:00Z","lines":[],"more":false}`, "requirement"},
		{"ours", `{"lines":[],"more":false}`, "requirement"},
		{"ours", fresh + `"rows":[],"more":false}`, "wrong_type"},
		{"ours", fresh + `"lines":null,"more":false}`, "wrong_type"},
		{"ours", fresh + `"lines":[]}`, "incomplete"},
	} {
		page, err := reads[0].Page(contract.Reply{Body: decode(t, c[1]), Header: http.Header{"X-Account": {c[0]}, "X-Total": {"3"}}, Now: refundFacts.OpenedAt})
		if got := describe(fmt.Sprintf("%s %s %d", page.Items.JSON(), page.Cursor.JSON(), page.Total), err); got != c[2] {
			t.Errorf("%s for %s: %s (%v), want %s", c[1], c[0], got, err, c[2])
		}
	}
}

func TestJoin(t *testing.T) {
	const orders = `[{"id":1},{"id":2},{"id":1}]`
	c, reads := planLines(t, orders)
	for _, test := range []struct {
		first, second, want string
		verdict             readback.Verdict
	}{
		{`[{"sku":1,"shipped":true}]`, `{"sku":2,"shipped":true}`, `[{"_item":1,"shipped":true,"sku":1},{"_item":2,"shipped":true,"sku":2}]`, readback.Verified},
		{`[{"sku":1,"shipped":true}]`, `null`, `[{"_item":1,"shipped":true,"sku":1}]`, readback.Unknown},
		{`[{"sku":1,"shipped":false}]`, `null`, `[{"_item":1,"shipped":false,"sku":1}]`, readback.Refuted},
		{`[{"sku":1},{"sku":1}]`, `[]`, "incomplete", readback.Unknown},
		{`[1]`, `[]`, "wrong_type", readback.Unknown},
	} {
		joined, err := c.Sources()[1].Join(reads, []expr.Value{decode(t, test.first), decode(t, test.second)})
		lines := readback.Evidence{Name: "lines", Resolved: err == nil, Whole: readback.BasisPlain, Value: joined.JSON()}
		judged := c.Judge(contract.Facts{Before: []readback.Evidence{read("lines", `[]`)}}, []readback.Evidence{lines, read("orders", orders)})
		if got := describe(string(lines.Value), err); got != test.want || judged.Verdict != test.verdict {
			t.Errorf("%+v: %s, %s", test, got, judged.Verdict)
		}
	}
}
