package contract_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/rungs"
)

func edited(from, to string) string { return strings.Replace(refundYAML, from, to, 1) }

func TestParse(t *testing.T) {
	c := parse(t, refundYAML)
	if c.Name != "refund" || c.Family != "payments.refund" || c.Deadline != time.Hour || c.Settle != 2*time.Second || c.Within != time.Minute ||
		!c.HasPending() || c.ReadsAtOpening() {
		t.Errorf("%+v", c)
	}
	for effect, want := range map[string]bool{"charge": true, "Charge": true, "delete_a/b": true, "recharge": false, "delete": false, "": false} {
		if c.Forbids(effect) != want {
			t.Errorf("Forbids(%q) is %t", effect, !want)
		}
	}
}

// Stored runs name their contract by digest, so the canonical form must never drift.
func TestCanonicalForm(t *testing.T) {
	c := parse(t, "{name: t, settle: 0, sources: {x: {http: {url: 'https://a.example/', method: POST, body: {n: 12345678901234567890123}}}}, checks: [{name: c, expect: x < 1}]}")
	want := `{"checks":[{"expect":"x < 1","name":"c"}],"deadline":"1h0m0s","family":"t","name":"t","settle":"0s",` +
		`"sources":{"x":{"http":{"body":{"n":12345678901234567890123},"method":"POST","url":"https://a.example/"}}},"within":"1m0s"}`
	if got := string(c.Canonical()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLayoutKeepsTheDigest(t *testing.T) {
	want := parse(t, refundYAML)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(refundYAML)
	var indented bytes.Buffer
	if err != nil || json.Indent(&indented, want.Canonical(), "", "\t") != nil {
		t.Fatal("cannot make the variants")
	}
	for name, text := range map[string]string{
		"canonical":      string(want.Canonical()),
		"JSON with tabs": "\ufeff" + indented.String(),
		"BOM":            "\ufeff" + refundYAML,
		"UTF-16":         utf16,
		"CRLF":           strings.ReplaceAll(refundYAML, "\n", "\r\n"),
		"markers":        "# a comment\n---\n" + refundYAML + "---\n",
		"order":          edited("name: refund\n", "") + "name: refund # last\n",
		"defaults":       refundYAML + "settle: 2000ms\ndeadline: 60m\n",
		"block":          edited("expect: size", "expect: |\n      size"),
		"merge":          edited("{order: string, cents: int}", "{<<: {order: &s string, cents: *s}, cents: int}"),
	} {
		if got := parse(t, text); got.Digest != want.Digest {
			t.Errorf("%s: %s", name, got.Canonical())
		}
	}
	if parse(t, edited("== 1", "== 2")).Digest == want.Digest {
		t.Error("a changed check keeps the digest")
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

const (
	firstExpect = "size(refunds) == 1"
	refundURL   = "https://pay.example/v1/refunds{?order}"
	itemsLine   = "      items: body.data\n"
)

var refusals = [][2]string{
	{edited("size(refunds)", "size(refund)"), `c.yaml:14: check "refunded exactly once" reads "refund"; did you mean "refunds"?`},
	{edited("params.cents", "params.cent"), `:16: check "right amount" reads "params.cent"; did you mean "cents"?`},
	{edited("params.cents", "cents"), `did you mean "params.cents"?`},
	{edited("params.cents", "claim.refund"), `not one of: status, output`},
	{edited("size(", "sise("), `did you mean "size"?`},
	{edited(firstExpect, "size(refunds)"), `gives int, but must give bool`},
	{edited(firstExpect, "size(refunds) == '1'"), `does not compile`},
	{edited(firstExpect, "size(refunds) = 1"), `does not compile`},
	{edited(firstExpect, "refunds[0].id.matches('(')"), `missing closing )`},
	{edited(firstExpect, "claim.status == 'done'"), `reads no evidence`},
	{edited(firstExpect, `"[1].all(refunds, refunds == 1)"`), `reads no evidence`},
	{edited(firstExpect, "size(diff.refunds.added) == 1"), `needs a key`},
	{edited(firstExpect, "size(before) == 1"), `name a source`},
	{edited(firstExpect, "size(body) == 1"), `not available here`},
	{edited(firstExpect, "! refunds.exists(r, r.bad)"), `:14: YAML takes a leading "!" for a tag`},
	{edited(firstExpect, "!refunds.exists(r, r.bad)"), `:14: YAML takes a leading "!" for a tag`},
	{edited(firstExpect, "size(refunds) > 0 ? true : false"), `:14: invalid YAML`},
	{edited("right amount", "settled"), `two checks are named "settled"`},
	{edited("checks:", "cheks:"), `:12: the contract has the unknown key "cheks"; did you mean "checks"?`},
	{edited("name: refund\n", "name: ../x\n"), `cannot be a name`},
	{edited("payments.refund", "a/b"), `:2: "a/b" cannot be a family`},
	{edited("cents: int", "cents: integer"), `:3: param "cents" has the type "integer"`},
	{edited("  refunds:", "\trefunds:"), `:6: this line is indented with a tab`},
	{edited("  refunds:", "  params:"), `cannot name a source`},
	{edited(`[charge, "delete_*"]`, "charge, delete"), `one effect name in each entry`},
	{refundYAML + "settle: 2\n", `:21: settle: 2 has no unit; write 2s`},
	{refundYAML + "within: 1d\n", `is not a duration`},
	{refundYAML + "settle: -1s\n", `is not between`},
	{refundYAML + "name: again\n", `:21: the key "name" is repeated; it is first on line 1`},
	{refundYAML + "---\n" + refundYAML, `a second document`},
	{refundYAML + "# caf\xe9\n", `:21: this is not UTF-8`},
	{"{\n\"name\": \"a\",\n\"name\": \"b\"}", `:3: the key "name" is repeated`},
	{oneCheck("size(before.x) == 0", ""), "only of `before`"},
	{"```yaml\n" + refundYAML + "```\n", `:1: this is a Markdown fence`},
	{edited("name: ", "name:\u00a0"), `:1: this line has a no-break space`},
	{"// why\n{\"name\": \"t\"}", `:1: JSON has no comments`},
	{edited("right amount", `"a\e[0m"`), `no control characters`},
	{"name: t\n", `has no checks`},
	{"# nothing\n", `is empty`},
	{"a: &a [*a]", `nests deeper`},
	{aliasBomb(), `aliases expanded`},
	{strings.Repeat("#", contract.MaxSize+1), `the limit is`},
	{edited(refundURL, "https://{order}.example/"), `:8: sources.refunds.http.url must start with`},
	{edited(refundURL, "https://pay.example{order}"), `must start with`},
	{edited(refundURL, "https://pay.example{.order}/"), `must start with`},
	{edited(refundURL, "https://pay.example:{cents}/"), `must start with`},
	{edited(refundURL, "https://${secret:HOST}/"), `must start with`},
	{edited(refundURL, "https://u:p@pay.example/"), `password`},
	{edited(refundURL, "https://pay.example/{+order}"), `would not be escaped`},
	{edited(refundURL, "https://pay.example/{#order}"), `would not be escaped`},
	{edited(refundURL, "https://pay.example/../a"), `in its path`},
	{edited("{?order}", "{?ordr}"), `did you mean "order"?`},
	{edited("{?order}", "/{params.order}"), `only names of params and vars`},
	{edited("secret:PAY", "PAY"), `write a secret as ${secret:NAME}`},
	{edited("Authorization", "host"), `cannot be set`},
	{edited("{param: starting_after, ", "{"), `either url, or param and value`},
	{edited(itemsLine, "      method: DELETE\n"), `only reads`},
	{edited(itemsLine, "      body: {a: 1}\n"), "needs `method: POST`"},
	{edited(itemsLine, "      method: POST\n      body: {query: 'mutation { pay }'}\n"), `mutation`},
	{edited(itemsLine, "      method: POST\n      body: {query: 'id:{order}'}\n"), `inside a longer text`},
	{edited(itemsLine, "      method: POST\n      body: {id: {order}}\n"), `without quotes`},
	{edited(itemsLine, "      method: POST\n      body: {zip: 0123}\n"), `ambiguous`},
	{edited(itemsLine, "      absent_on: [403]\n"), `cannot mean that something does not exist`},
	{edited("    http:", "    vars: {n: size(refunds)}\n    http:"), `its own source`},
	{edited("  refunds:\n", "  a: {vars: {n: refunds}, http: {url: 'http://a/'}}\n  refunds:\n    for_each: a\n"), `a needs refunds needs a`},
	{
		strings.Replace(edited("  refunds:\n", "  a: {vars: {n: claim.status}, http: {url: 'http://a/'}}\n  refunds:\n    for_each: a\n"), "size(refunds)", "size(before.refunds)", 1),
		`:6: sources.a.vars.n reads claim`,
	},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		if _, err := rungs.Format.Parse("c.yaml", []byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("got %v, want %s", err, c[1])
		}
	}
}

func TestNamesMayBeAnyText(t *testing.T) {
	const name = "montant\u00a0exact 👩\u200d💻"
	if got := parse(t, edited("right amount", name)).Judge(refundFacts, nil).Checks[1].Name; got != name {
		t.Errorf("%q", got)
	}
}

func TestManualsContractsParse(t *testing.T) {
	manual, err := os.ReadFile("../docs/guides/write-a-contract.md")
	blocks := regexp.MustCompile("(?s)```yaml\n(name:.*?)```").FindAllSubmatch(manual, -1)
	if err != nil || len(blocks) == 0 {
		t.Fatalf("no contracts in the manual: %v", err)
	}
	for _, block := range blocks {
		parse(t, string(block[1]))
	}
}

// result gives an error's text or, without one, the JSON.
func result(raw json.RawMessage, err error) string {
	if err != nil {
		return err.Error()
	}
	return string(raw)
}

func TestParams(t *testing.T) {
	c := parse(t, refundYAML)
	for raw, want := range map[string]string{
		`{"order":"<a>", "cents":9007199254740993}`: `{"cents":9007199254740993,"order":"<a>"}`,
		`{"order":"a","cents":42.0}`:                `{"cents":42,"order":"a"}`,
		`{"order":"a","cents":42.5}`:                `param "cents" must be of type int, but is a number (42.5)`,
		`{"order":7,"cents":1}`:                     `param "order" must be of type string, but is a number (7)`,
		`{"order":"a","cent":1}`:                    `unknown param "cent"; did you mean "cents"?`,
		``:                                          `param "cents" (int) is missing`,
		`[]`:                                        `params: expected a JSON object, found a list`,
	} {
		if got := result(c.Params([]byte(raw))); got != want {
			t.Errorf("%s: %s, want %s", raw, got, want)
		}
	}
	if got := result(c.ParamsFromText(map[string]string{"order": "007", "cents": "42"})); got != `{"cents":42,"order":"007"}` {
		t.Error(got)
	}
	if got := result(c.ParamsFromText(map[string]string{"order": "a", "cents": "4,200"})); !strings.Contains(got, `"cents" must be of type int`) {
		t.Error(got)
	}
}

func TestCheckOutput(t *testing.T) {
	c := parse(t, refundYAML)
	for _, test := range []struct {
		status readback.Status
		output string
		ok     bool
	}{
		{readback.StatusDone, `{"refund":"re_1","more":1}`, true},
		{readback.StatusDone, `{"refund":1}`, false},
		{readback.StatusDone, ``, false},
		{readback.StatusFailed, ``, true},
		{readback.StatusFailed, `[]`, false},
	} {
		if err := c.CheckOutput(test.status, []byte(test.output)); (err == nil) != test.ok {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestCanonicalObject(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	for raw, want := range map[string]string{
		`{"b":[1.50,-0,1E2,1e30,0.000001],"\u0061":"\u003c\ud83d\ude00"}`: `{"a":"<😀","b":[1.5,0,100,1e30,0.000001]}`,
		nested(200):                nested(200),
		nested(201):                "nests deeper",
		`{"a":{"b":1,"\u0062":2}}`: `duplicate name "b"`,
		"{\"a\":\"\xff\"}":         "invalid UTF-8",
		"{\"\xff\":1}":             "invalid UTF-8",
		`{"a":1} {}`:               "more follows",
		`{"a":[1,`:                 "unexpected EOF",
		`{"a":1e99999999999}`:      "out of range",
	} {
		if got := result(expr.CanonicalObject([]byte(raw))); !strings.Contains(got, want) {
			t.Errorf("%.40s: %s, want %s", raw, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(refundYAML)
	f.Add(ordersYAML)
	f.Add(string(parse(f, refundYAML).Canonical()))
	for _, c := range refusals {
		if len(c[0]) < 1000 {
			f.Add(c[0])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := rungs.Format.Parse("", []byte(text))
		if err != nil {
			return
		}
		if again := parse(t, string(c.Canonical())); again.Digest != c.Digest {
			t.Errorf("%s became %s", c.Canonical(), again.Canonical())
		}
		if got := c.Judge(refundFacts, nil); got.Verdict != readback.Unknown {
			t.Errorf("without evidence: %+v", got)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		parse(b, refundYAML)
	}
}
