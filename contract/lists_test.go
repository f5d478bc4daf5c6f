package contract_test

import (
	"strings"
	"testing"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

// firstPage gives what a contract makes of a reply to the source z, which sorts after another.
func firstPage(t *testing.T, keys, expect, body string) contract.Page {
	t.Helper()
	c, err := rungs.Format.Parse("", []byte(`{name: c, sources: {a: {http: {url: "https://a.example/"}}, z: {http: {url: "https://z.example/", `+keys+`}}},
checks: [{name: a, expect: "a.id == 1"}, {name: z, expect: "`+expect+`"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	reads, err := c.Sources()[1].Plan(contract.Facts{Params: []byte("{}")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	page, err := reads[0].Page(contract.Reply{Body: decode(t, body)})
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func TestKeysAreRowsInAnySource(t *testing.T) {
	page := firstPage(t, "items: body.by", "size(dyn(z)) == 1", `{"by": {"a": 1}, "zq": 7}`)
	if page.Proof.Basis.Proven() || !strings.Contains(page.Proof.Advice, "body.zq") {
		t.Errorf("the proof is %+v", page.Proof)
	}
}

func TestAMisspeltNextProvesNothing(t *testing.T) {
	const keys = `items: body.data, next: {param: p, value: "body.?wieter"}`
	for body, whole := range map[string]bool{`{"data": [1], "weiter": "b7"}`: false, `{"data": [1], "region": "eu"}`: true, `{"data": [1], "weiter": null}`: true} {
		if page := firstPage(t, keys, "size(z) == 1", body); page.Proof.Basis.Proven() != whole {
			t.Errorf("%s: the proof is %+v", body, page.Proof)
		}
	}
}

func TestAKeyBesideItsRungIsToldWhereItBelongs(t *testing.T) {
	_, err := rungs.Format.Parse("", []byte(`{name: c, sources: {s: {http: {url: "https://a.example/"}, total: body.count}}, checks: [{name: c, expect: s.ok}]}`))
	if err == nil || !strings.Contains(err.Error(), `"total", which belongs under http`) {
		t.Errorf("got %v", err)
	}
}
