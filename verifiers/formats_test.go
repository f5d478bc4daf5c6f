package verifiers_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestHTTPAndFileReadContentAlike(t *testing.T) {
	root := t.TempDir()
	v, origin := newVerifier(t, verifiers.Config{FileRoots: []string{root}}), serve(t, http.FileServer(http.Dir(root)))
	for _, c := range []struct{ keys, text, want string }{
		{"as: text", "a\r\nb", `"a\nb"`},
		{"as: raw", "a\r\nb", `"a\r\nb"`},
		{"as: bytes", "\x00\xff", digestOf("\x00\xff")},
		{"as: bytes", strings.Repeat("x", 200_000), digestOf(strings.Repeat("x", 200_000))},
		{"as: jsonl", "{\"a\":1}\r\n\r\n{\"a\":2.50}", `[{"a":1},{"a":2.5}]`},
		{"as: jsonl", "{\"a\":1}\n{\"a\":", "wrong_type: line 2"},
		{"as: jsonl", `[{"a":1},{"a":2}]`, "wrong_type: read it as json"},
		{"as: jsonl", "[\n{}\n]", "wrong_type: read it as json"},
		{"as: jsonl", "\n", "wrong_type: allow_empty"},
		{"as: csv, columns: {n: {as: int}}", "id;n\n07;2\n", `[{"id":"07","n":2}]`},
		{"as: yaml", "a: &x {n: 12345678901234567890.10, mode: 0755, on: no, at: 2026-03-01}\nb: {<<: *x, n: !!str 1, r: !Ref [db]}",
			`{"a":{"at":"2026-03-01","mode":"0755","n":12345678901234567890.1,"on":"no"},"b":{"at":"2026-03-01","mode":"0755","n":"1","on":"no","r":{"!Ref":["db"]}}}`},
		{"as: yaml", "a: 1\na: 2", "wrong_type: line 2"},
		{"as: yaml", "a: 1\n---\na: 2", "wrong_type: as: yaml-stream"},
		{"as: yaml", "Service unavailable", "wrong_type: single value"},
		{"as: yaml-stream", "---\na: 1\n---\n", `[{"a":1}]`},
		{"as: xml", `<?xml version="1.0" encoding="ISO-8859-1"?><s:r xmlns:s="u" id="7"><s:a>` + "\xe9" + `</s:a><b c="d"> e </b><f><![CDATA[<]]>&amp;</f><g>` + "\n h\n</g><i/></s:r>",
			`{"r":{"@id":"7","a":"é","b":{"#text":" e ","@c":"d"},"f":"<&","g":"h","i":""}}`},
		{"as: xml", `<r xmlns:m="u" xmlns:x="http://www.w3.org/2001/XMLSchema-instance"><t>a</t><m:t>b</m:t><n x:nil="true"/></r>`, `{"r":{"n":null,"t":"a","{u}t":"b"}}`},
		{"as: xml, lists: [r.row, tags.tag]", "<r><row><tags/></row></r>", `{"r":{"row":[{"tags":{"tag":[]}}]}}`},
		{"as: xml, lists: [r.order]", "<r><Order/></r>", "wrong_type: has no order, but has Order"},
		{"as: xml", "<r><a>1</a>", "wrong_type: unexpected EOF"},
		{"as: xml", "<r/><r/>", "wrong_type: second root"},
		{"as: xlsx", "id,n\n", "wrong_type: no whole .xlsx"},

		{"as: xml", `<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><r>&b;</r>`, "wrong_type: declares entities"},
		{"as: xml", `<!DOCTYPE r SYSTEM "r.dtd"><r>&b;</r>`, "wrong_type: entity"},
		{"as: xml", strings.Repeat("<r>", 100_000), "too_large: levels deep"},
		{"as: xml", "<r " + strings.Repeat(`a="" `, 600_000) + "/>", "too_large: attributes"},
		{"as: jsonl", strings.Repeat("[", 100_000), "too_large: nests deeper"},
		{"as: yaml", strings.Repeat("[", 100_000), "too_large: nests deeper"},
		{"as: yaml", "&a [*a]", "too_large: nests deeper"},
		{"as: yaml", laughs(), "too_large: aliases"},
		{"as: csv", strings.Repeat("n", 100_000) + strings.Repeat("\n1", 10_000), "too_large: rows take more"},
	} {
		must.OK(t, os.WriteFile(filepath.Join(root, "f"), []byte(c.text), 0o600))
		what := fmt.Sprintf("%s %.80q", c.keys, c.text)
		trial.Want(t, "http "+what, trial.Read(t, v, fmt.Sprintf(`{http: {url: "%s/{x}", %s}}`, origin, c.keys), "f"), c.want)
		e := trial.Read(t, v, fmt.Sprintf(`{file: {path: "{x}", %s}}`, c.keys), "f")
		content, _, _ := strings.Cut(strings.TrimPrefix(string(e.Value), `{"content":`), `,"exists":true`)
		e.Value = []byte(content)
		trial.Want(t, "file "+what, e, c.want)
	}
}

func laughs() string {
	text := "a0: &a0 [" + strings.Repeat("x", 100) + "]\n"
	for i := range 20 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text
}

func TestXMLListsOfAnyLength(t *testing.T) {
	v := newVerifier(t, verifiers.Config{})
	for n := range 4 {
		// A lone row has two fields, and a lone tag two letters.
		url := serve(t, ok("<r>"+strings.Repeat("<row><a>1</a><b>2</b></row><tag>ab</tag>", n)+"</r>"))
		for expect, holds := range map[string]bool{
			"size(s.r.row) == 2":                        n == 2,
			"size(s.r.tag) == 2":                        n == 2,
			"size(s.r.?tag.orValue([])) == 1":           n == 1,
			"cel.bind(rows, s.r.row, rows.size() == 2)": n == 2,
			"size([s.r.row].first().value()) == 2":      n == 2,
			"size(s.r.row.filter(r, r != null)) == 1":   n == 1,
			"s.r.row.exists_one(r, true)":               n == 1,
			"'ab' in s.r.tag":                           n > 0,
			"s.r.tag == ['ab']":                         n == 1,
			"has(s.r.row)":                              n > 0,
		} {
			want := map[bool]string{true: "VERIFIED", false: "REFUTED"}[holds]
			for _, lists := range []string{"", ", lists: [r.row, r.tag]"} {
				got := ending(trialOf{url: url, http: "as: xml" + lists, source: "unpaged: true", expect: expect}.judge(t, v))
				mayBeUnknown := n < 2 && lists == "" || n == 0 && expect == "has(s.r.row)"
				if !strings.HasPrefix(got, want) && (!mayBeUnknown || !strings.HasPrefix(got, "UNKNOWN")) {
					t.Errorf("with %d rows%s, %s gave %s", n, lists, expect, got)
				}
			}
		}
	}
	one := trialOf{url: serve(t, ok("<r><tag>ab</tag></r>")), http: "as: xml", expect: "size(s.r.tag) == 2"}
	wantEnding(t, v, one, "UNKNOWN", "`lists: [Parent.Child]`")
	one.expect = "size(string(s.r.tag)) == 2"
	wantEnding(t, v, one, "VERIFIED", "")
}

func TestWhatComesInADocumentsPlace(t *testing.T) {
	unframed := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		must.OK(t, err)
		_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nid\n1\n")
		_ = conn.Close()
	}
	const page = "<!DOCTYPE html><html><body>Back soon</body></html>"
	origin := serve(t, site{
		"/page": ok(page), "/login": ok(`<html><input type="password"></html>`), "/json": ok(`{"error":"no such report"}`),
		"/xml": ok("<Error><Code>InternalError</Code><Message>Try again</Message></Error>"), "/unframed": unframed,
		"/failed": ok("<r><success>false</success><rows/></r>"), "/blank": ok(""), "/region": reply(http.StatusMovedPermanently, "", "X-Amz-Bucket-Region: eu-west-1"),
		"/cut": ok("id\n1\n", "Content-Length: 99"), "/proxy": reply(http.StatusNotFound, page),
	})
	for _, as := range []string{"text", "csv", "jsonl", "yaml", "xml", "bytes"} {
		for path, want := range map[string]outcome{
			"/page": {"wrong_type", "web page"}, "/login": {"auth", "sign-in"}, "/json": {"bad_status", "no such report"},
			"/xml": {"bad_status", "InternalError"}, "/cut": {"incomplete", "broke off"},
		} {
			want.check(t, readSingle(t, origin+path, "as: "+as))
		}
	}
	outcome{"bad_status", "request failed"}.check(t, readSingle(t, origin+"/failed", "as: xml, lists: [rows.row], items: body.r.rows.row"))
	outcome{"redirected", "eu-west-1"}.check(t, readSingle(t, origin+"/region", "as: xml"))
	wantEnding(t, newVerifier(t, verifiers.Config{}), trialOf{url: origin + "/blank", http: "as: jsonl", source: "allow_empty: true", expect: "size(s) == 0"}, "VERIFIED", "")
	outcome{"incomplete", "cut short"}.check(t, readSingle(t, origin+"/unframed", "as: csv"))
	outcome{"wrong_type", "web page"}.check(t, readSingle(t, origin+"/page", "method: HEAD"))
	outcome{"bad_status", "proxy"}.check(t, readSingle(t, origin+"/proxy", "method: HEAD, absent_on: [404]"))
	value(`"`+page+`"`).check(t, readSingle(t, origin+"/page", "as: text, headers: {Accept: text/html}"))
}

func TestBase64(t *testing.T) {
	url := serve(t, ok(`{"github":"Pz8/\nYQ==\n","gmail":"Pz8_YQ"}`))
	value(`["???a","???a","YQ=="]`).check(t, readSingle(t, url, `items: "[string(base64.decode(body.github)), string(base64.decode(body.gmail)), base64.encode(b'a')]"`))
}
