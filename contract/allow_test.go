package contract_test

import (
	"strings"
	"testing"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

func parseAllowing(entry string) (*contract.Contract, error) {
	return rungs.Format.Parse("", []byte(`name: n
params: {order: string, cents: int, tags: list}
sources: {s: {http: {url: "https://pay.example/"}}}
checks: [{name: c, expect: s.ok}]
forbid: ["delete_*"]
allow: [{origin: o, `+entry+`}]`))
}

func TestAllowRefusesWhatIsNotExact(t *testing.T) {
	for entry, cause := range map[string]string{
		`operation: r`:                          "no object",
		`operation: r, object: "order/*"`:       "wildcards",
		`operation: r, object: "{ordr}"`:        `"ordr"`,
		`operation: r, object: "{+order}"`:      "brace",
		`operation: r, object: "{tags}"`:        "single value",
		`operation: r, object: "${secret:PAY}"`: "secret",
		`operation: r, object: x, quota: 0`:     "at least 1",
		`operation: r, object: x, quota: 201`:   "more than 200",
		`operation: Delete_x, object: x`:        "forbid",
	} {
		if _, err := parseAllowing(entry); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v; want %q", entry, err, cause)
		}
	}
}

func TestAllowFillsInObjects(t *testing.T) {
	c, err := parseAllowing(`operation: r, object: "order/{order}/{cents}"`)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := c.Allow([]byte(`{"order":"{cents}","cents":1200}`)); err != nil || got[0].Object != "order/{cents}/1200" || got[0].Quota != 1 {
		t.Error(got, err)
	}
	for _, order := range []string{"", " ", "/", "..", "a/../b", `a\nb`, strings.Repeat("x", 600)} {
		if got, err := c.Allow([]byte(`{"order":"` + order + `","cents":1}`)); err == nil {
			t.Errorf("order %q gave %v", order, got)
		}
	}
}

func TestAnEmptyAllowIsRefused(t *testing.T) {
	for _, empty := range []string{"[]", ""} {
		_, err := rungs.Format.Parse("", []byte("name: n\nsources: {s: {http: {url: 'https://pay.example/'}}}\nchecks: [{name: c, expect: s.ok}]\nallow: "+empty))
		if err == nil || !strings.Contains(err.Error(), "allow is empty") {
			t.Errorf("allow: %s gave %v", empty, err)
		}
	}
}
