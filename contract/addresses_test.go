package contract_test

import (
	"slices"
	"testing"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

func TestAddressesRuleOutOnlyWhatCannotBeRead(t *testing.T) {
	for _, c := range []struct {
		source      string
		may, mayNot []string
	}{
		{`{"http":{"url":"https://a.example/acct/{id}?v=1"}}`, []string{"https://A.example/acct/7", "https://a.example/acct", "https://a.example/"}, []string{"https://a.example/acc", "https://b.example/acct/7"}},
		{`{"http":{"url":"https://a.example/list?id={id}"}}`, []string{"https://a.example/list", "https://a.example"}, []string{"https://a.example/list/7", "https://a.example/lists"}},
		{`{"http":{"url":"https://a.example/list{?id}"}}`, []string{"https://a.example/list"}, []string{"https://a.example/other"}},
		{`{"http":{"url":"https://A.example:443{/id}"}}`, []string{"https://a.example/7"}, []string{"https://b.example/7"}},
		{`{"browser":{"url":"https://a.example/é"}}`, []string{"https://a.example/%C3%A9"}, nil},
		{`{"sql":{"dsn":"postgres://u:${secret:P}@db/shop"}}`, []string{"postgres://db/shop"}, []string{"postgres://db/other"}},
		{`{"http":{"url":"https://a.example/x"},"fallback":[{"file":{"path":"./out/{id}.csv"}}]}`, []string{"out/7.csv", "https://a.example/x"}, []string{"/srv/7.csv"}},
		{`{"telepathy":{"with":"anyone"}}`, []string{"https://a.example/x", "/srv"}, nil},
	} {
		addresses, err := rungs.Format.Addresses([]byte(`{"sources":{"s":` + c.source + `}}`))
		if err != nil {
			t.Fatal(err)
		}
		for _, location := range slices.Concat(c.may, c.mayNot) {
			got := slices.ContainsFunc(addresses, func(a contract.Address) bool { return a.MayBeAt(location) })
			if got != slices.Contains(c.may, location) {
				t.Errorf("%s at %s: got %t, from %+v", c.source, location, got, addresses)
			}
		}
	}
}
