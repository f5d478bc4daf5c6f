package webpage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/rungs"
)

func browserContract(source string) (*contract.Contract, error) {
	return rungs.Format.Parse("t.yaml", fmt.Appendf(nil, "name: t\nsources: {rows: {%s}}\nchecks: [{name: c, expect: size(rows) > 0}]", source))
}

func TestPageTextBecomesValues(t *testing.T) {
	for _, c := range []struct{ field, text, account, want string }{
		{"", " a \n b ", "me", `{"v":"a b"}`},
		{"", "a", "you", "requirement is not met"},
		{"as: number", "−$1,234.50", "me", `{"v":-1234.5}`},
		{"as: number", "1.234,50", "me", `{"v":1234.5}`},
		{"as: number", "0,125", "me", `{"v":0.125}`},
		{"as: number", "1.299 €", "me", `state the decimal separator`},
		{"as: number", "1,299 €", "me", `state the decimal separator`},
		{"as: number", "$1.299", "me", `state the decimal separator`},
		{"as: number", "$1,299", "me", `{"v":1299}`},
		{"as: number, decimal: ','", "1.299\u00a0€", "me", `{"v":1299}`},
		{"as: number, decimal: '.'", "1.299 €", "me", `{"v":1.299}`},
		{"as: number, decimal: '.'", "75,25", "me", `not a number with the decimal separator`},
		{"as: number", "1\u202f299,5", "me", `{"v":1299.5}`},
		{"as: number", "5 100", "me", `not a number`},
		{"as: number, decimal: ','", "5 100", "me", `{"v":5100}`},
		{"as: number, decimal: ','", "5\n100", "me", `not a number`},
		{"as: int", "1,057", "me", `{"v":1057}`},
		{"as: int", "1.000", "me", `ambiguous`},
		{"as: int", "1.5", "me", "not a whole number"},
		{"as: int, optional: true", " ", "me", `{"v":null}`},
		{"as: time", "2026-03-01T10:00+02:00", "me", `{"v":"2026-03-01T08:00:00Z"}`},
		{"as: time", "2026-03-01T10:00", "me", "known zone"},
		{"as: time, layout: 2 Jan 2006 15:04, zone: Europe/Paris", "1 Mar 2026 10:00", "me", `{"v":"2026-03-01T09:00:00Z"}`},
		{"as: time", "2026-03-01", "me", `{"v":"2026-03-01T00:00:00Z"}`},
		{"as: time, layout: 2 Jan 2006 15:04", "1 Mar 2026 10:00", "me", "known zone"},
		{"as: time, layout: 2 Jan 2006 15:04 MST", "1 Mar 2026 10:00 GMT-7", "me", `{"v":"2026-03-01T17:00:00Z"}`},
		{"as: time, zone: '+02:00'", "2026-03-01 10:00", "me", `{"v":"2026-03-01T08:00:00Z"}`},
		{"as: time, zone: Europe/Paris", "2026-10-25 02:30", "me", "came twice"},
		{"as: time, zone: Europe/Paris", "2026-03-29 02:30", "me", "skipped"},
	} {
		parsed, err := browserContract(`require: page.account == 'me', browser: {url: "https://a.example/", items: {css: li}, page: {account: {css: b}}, fields: {v: {` + c.field + `}}}`)
		if err != nil {
			t.Fatal(err)
		}
		reads, err := parsed.Sources()[0].Plan(contract.Facts{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := parsed.Sources()[0].Compiled.(*webpage.Source).Rows(reads[0], webpage.Sheet{Rows: [][]*string{{&c.text}}, Page: []*string{&c.account}})
		got := fmt.Sprint(err)
		if err == nil {
			got = string(rows[0].JSON())
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("{%s} of %q gave %s, want %s", c.field, c.text, got, c.want)
		}
	}
}

func TestTotalIsOneCount(t *testing.T) {
	for text, want := range map[string]int{"57 refunds": 57, "1–20 of 1,057": 1057, "20 / 57": 57, "1–20": -1, "many": -1} {
		if got, err := webpage.TotalIn(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestBadBrowserSourcesAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"next: {css: a, text: b}":                               "exactly one of role",
		"steps: [{fill: {css: a}}]":                             "must have a value",
		`steps: [{fill: {css: a}, value: "${secret:A}"}]`:       "uses a secret",
		`origins: ["https://*.example"]`:                        "scheme and a host",
		`allow_post: ["https://b.example/query"]`:               "one of origins",
		"render: false, scroll: true":                           "need a browser",
		`steps: [{click: {role: link, name: "{no_such_one}"}}]`: "no_such_one",
	} {
		_, err := browserContract(`browser: {url: "https://a.example/", items: {css: li}, fields: {v: {}}, ` + keys + `}`)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}
