package contract_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

type pigeonSpec struct {
	Loft string `json:"loft" required:"true" about:"Where it flies to."`
}

func (spec *pigeonSpec) Address() string { return spec.Loft }

func (spec *pigeonSpec) Compile(c *contract.Compiler, p contract.Place) any {
	return c.Text(spec.Loft, p.At("loft"))
}

func TestARungNeedsOnlyItsDeclaration(t *testing.T) {
	format := append(slices.Clone(rungs.Format), contract.Rung{Name: "pigeon", About: "Send a bird.", Keys: (*pigeonSpec)(nil), Recognised: true})
	parse := func(f contract.Format, keys string) (*contract.Contract, error) {
		return f.Parse("c.yaml", fmt.Appendf(nil, "name: c\nparams: {town: string}\nsources:\n  s: {%s}\nchecks: [{name: c, expect: '!has(s.lost)'}]", keys))
	}
	const keys = `pigeon: {loft: "loft://north/{town}/${secret:RING}"}`
	c, err := parse(format, keys)
	if err != nil {
		t.Fatal(err)
	}
	source, facts := c.Sources()[0], contract.Facts{Params: []byte(`{"town":"Ys"}`)}
	reads, err := source.Plan(facts, nil)
	if err != nil {
		t.Fatal(err)
	}
	loft, err := source.Compiled.(contract.Template).Expand(reads[0], map[string]string{"RING": "7"})
	if loft != "loft://north/Ys/7" || !slices.Equal(source.Secrets, []string{"RING"}) || len(c.UnusedParams()) > 0 {
		t.Errorf("got %q (%v), the secrets %q and the unused params %q", loft, err, source.Secrets, c.UnusedParams())
	}
	if loaded, err := format.Load(c.Canonical()); err != nil || loaded.Digest != c.Digest || !bytes.Contains(c.Canonical(), []byte(`"s":{"pigeon":{"loft":`)) {
		t.Errorf("%s does not load as it was: %v", c.Canonical(), err)
	}
	if stored := contract.Keep(c.Canonical()).Contract(rungs.Format); stored.Unloadable == nil {
		t.Error("it loads in a format without its rung")
	}
	if addresses, err := format.Addresses(c.Canonical()); err != nil || !slices.Equal(addresses, []contract.Address{{Prefix: "loft://north/"}}) {
		t.Errorf("its addresses are %+v: %v", addresses, err)
	}
	if schema, err := format.Schema(); err != nil || !bytes.Contains(schema, []byte("Send a bird.")) || !bytes.Contains(schema, []byte("Where it flies to.")) {
		t.Errorf("the schema does not describe it: %v", err)
	}
	// A missing field proves something only on a rung that says its replies are recognised.
	for rung, want := range map[readback.Rung]readback.Result{"pigeon": readback.Pass, "other": readback.Undecided} {
		e := read("s", `{"ring":7}`)
		e.Rung = rung
		if got := c.Judge(facts, []readback.Evidence{e}).Checks[0]; got.Result != want {
			t.Errorf("on the rung %s: %+v", rung, got)
		}
	}
	for keys, want := range map[string]string{
		`pigeon: {loft: "{tovn}"}`:           `c.yaml:4: sources.s.pigeon.loft uses the variable "tovn"; did you mean "town"?`,
		`pigeon: {lfot: a}`:                  `unknown key "lfot"; did you mean "loft"?`,
		`pigoen: {}`:                         `did you mean "pigeon"?`,
		`pigeon: null`:                       `sources.s.pigeon has no value`,
		`key: item.id`:                       ` or pigeon`,
		`pigeon: {loft: a}, file: {path: a}`: `has both file and pigeon`,
	} {
		if _, err := parse(format, keys); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %s", keys, err, want)
		}
	}
}
