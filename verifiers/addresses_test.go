package verifiers_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

func at(d contract.Deployment, source string) (*contract.Contract, error) {
	return rungs.Format.ParseFor(d, "c.yaml", fmt.Appendf(nil, "name: c\naddresses: {a: 'https://written.example'}\nsources: {s: %s}\nchecks: [{name: c, expect: s != null}]", source))
}

func TestSecretsGoOnlyToTheVerifiersOwnAddress(t *testing.T) {
	var requests atomic.Int64
	here := contract.Deployment{"a": serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		ok(`{"id":1}`)(w, r)
	}))}
	applied := must.Get(at(here, `{http: {url: "${address:a}/x", headers: {Key: "${secret:KEY}"}}}`))
	c := must.Get(rungs.Format.Load(applied.Canonical()))
	for _, other := range []contract.Deployment{nil, {"a": here["a"] + "/v2"}} {
		outcome{"auth", "nothing was sent"}.check(t, newVerifier(t, verifiers.Config{Addresses: other}).Read(t.Context(), c, noFacts)[0])
	}
	value(`{"id":1}`).check(t, newVerifier(t, verifiers.Config{Addresses: here}).Read(t.Context(), c, noFacts)[0])
	if requests.Load() != 1 {
		t.Errorf("%d requests were sent", requests.Load())
	}
}

func TestAnAddressIsPartOfTheContract(t *testing.T) {
	for source, address := range map[string]string{
		`{http: {url: "${address:a}/x"}}`:                                             "https://shop.example/api",
		`{sql: {dsn: "postgres://u:${secret:P}@${address:a}/shop", query: SELECT 1}}`: "db.example:5432",
		`{file: {list: "${address:a}/*.csv"}}`:                                        "/srv/out",
		`{git: {url: "${address:a}/shop.git"}}`:                                       "https://code.example/acme",
		`{browser: {url: "${address:a}/x", origins: ["https://cdn.example"], items: {css: tr}, fields: {id: {css: td}}}}`: "https://shop.example/app",
	} {
		if _, err := at(contract.Deployment{"b": address}, source); !errors.Is(err, contract.ErrNoAddress) || !strings.Contains(err.Error(), "c.yaml:3") {
			t.Errorf("%s with no address gave %v", source, err)
		}
		d := contract.Deployment{"a": address}
		one, other := must.Get(at(d, source)), must.Get(at(contract.Deployment{"a": address + "1"}, source))
		again := must.Get(rungs.Format.ParseFor(contract.Deployment{"a": address, "unused": "x"}, "", other.Canonical()))
		if one.Digest == other.Digest || again.Digest != one.Digest {
			t.Errorf("%s has the digests %s, %s elsewhere and %s on its return", source, one.Digest, other.Digest, again.Digest)
		}
		if !strings.Contains(source, "sql") && !must.Get(rungs.Format.Addresses(one.Canonical()))[0].MayBeAt(address) {
			t.Errorf("lineage does not find %s at %s", source, address)
		}
	}
	for source, want := range map[string]string{
		`{http: {url: "${address:a}{x}"}, vars: {x: "'.other.example'"}}`: "may only follow",
		`{http: {url: "${address: a}/x"}}`:                                "is no address",
	} {
		if _, err := at(contract.Deployment{"a": "https://shop.example"}, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", source, err)
		}
	}
	var d contract.Deployment
	if err := d.Set("a=https://shop.example/api/, b=[::1]:5432"); err != nil || d["a"] != "https://shop.example/api" || d["b"] != "[::1]:5432" {
		t.Errorf("got %v, %v", map[string]string(d), err)
	}
	for _, entry := range []string{"a=https://again.example", "c=", "https://shop.example", "c=https://u:p@shop.example", "c=https://shop.example?k=1", "c=https://{x}.example", "c=${secret:K}"} {
		if d.Set(entry) == nil {
			t.Errorf("%s was taken", entry)
		}
	}
}

func TestABaselineStaysWithItsAddress(t *testing.T) {
	monitor := func(address string) *contract.Contract {
		const text = "name: m\nsources: {s: {http: {url: '${address:a}/x'}, key: item.id}}\nwatch: [{source: s, fields: [state]}]"
		return must.Get(rungs.Format.ParseFor(contract.Deployment{"a": address}, "", []byte(text)))
	}
	for address, want := range map[string]bool{"https://staging.example": true, "https://shop.example": false} {
		if got := monitor(address).Continues(monitor("https://staging.example"), "s", noFacts.Params, noFacts.Params); got != want {
			t.Errorf("at %s, the monitor continues: %t", address, got)
		}
	}
}
