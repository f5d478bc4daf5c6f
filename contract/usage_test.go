package contract_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback"
)

func TestUnusedParams(t *testing.T) {
	for text, want := range map[string][]string{
		refundYAML: nil,
		strings.Replace(refundYAML, "{?order}", "", 1): {"order"},
		oneCheck("x.n == params['cents']", ""):         {"order"},
		oneCheck("x == params", ""):                    nil,
	} {
		if got := parse(t, text).UnusedParams(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v for %s", got, want, text)
		}
	}
}

func TestLookalikesDecideNothing(t *testing.T) {
	for _, c := range []struct {
		expect, x string
		want      readback.Verdict
	}{
		{"size(x.data) == 0", `{"data":[]}`, readback.Unknown},
		{"!x.refunds.exists(r, r.bad)", `{"refunds":[],"has_more":false}`, readback.Unknown},
		{"size(x.data) == 1", `{"data":[]}`, readback.Refuted},
		{"size(x.reviewers) == 0", `{"number":7,"reviewers":[]}`, readback.Verified},
		{"size(x.data) == 0", `{"id":7,"data":[]}`, readback.Verified},
		{"size(x.refunds) == 1", `{"refunds":{"error":"x"}}`, readback.Unknown},
		{"size(x.labels) == 1", `{"labels":{"app":"x"}}`, readback.Verified},
		{"size(x) == 1", `"a"`, readback.Unknown},
		{"size(string(x)) == 1", `"a"`, readback.Verified},
		{"x.a <= '10.00'", `{"a":"9.00"}`, readback.Unknown},
		{"decimal(x.a) <= decimal('10.00')", `{"a":"9.00"}`, readback.Verified},
		{"x.a <= '20260302'", `{"a":"20260301"}`, readback.Verified},
	} {
		strict := parse(t, strings.Replace(oneCheck(c.expect, ""), ", allow_empty: true", "", 1))
		if got := strict.Judge(refundFacts, []readback.Evidence{read("x", c.x)}); got.Verdict != c.want {
			t.Errorf("%s on %s: got %v, want %v: %s", c.expect, c.x, got.Verdict, c.want, got.Checks[0].Detail)
		}
	}
}
