package contract_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/url"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/verifiers/rungs"
)

// condition draws an expression over the sources a and b.
func condition(t *rapid.T, depth int) string {
	if depth > 0 && rapid.Bool().Draw(t, "compound") {
		form := rapid.SampledFrom([]string{"(%s && %s)", "(%s || %s)", "!(%s || %s)", "(%s ? %s : false)", "((%s) == (%s))"}).Draw(t, "form")
		return fmt.Sprintf(form, condition(t, depth-1), condition(t, depth-1))
	}
	leaf := rapid.SampledFrom([]string{
		"size(@) == 1", "@[0].n > 1", "@.all(r, r.n == 1)", "@.exists(r, r.n != 2)", "@.exists_one(r, r.n < 2)", "2 in @.map(r, r.n + 1)",
		"@.filter(r, r.n > 1).all(r, has(r.m))", "@.all(r, b.exists(s, s.n == r.n))", "@ == a",
	}).Draw(t, "leaf")
	return strings.ReplaceAll(leaf, "@", rapid.SampledFrom([]string{"a", "b"}).Draw(t, "source"))
}

func drawJudging(t *rapid.T) (*contract.Contract, []readback.Evidence) {
	text := "name: t\nsources: {a: {http: {url: 'http://a/'}}, b: {http: {url: 'http://b/'}}}\nchecks:\n"
	for i := range rapid.IntRange(1, 2).Draw(t, "checks") {
		text += fmt.Sprintf("- name: c%d\n  expect: %q\n", i, condition(t, 2))
		if rapid.IntRange(0, 3).Draw(t, "pending") == 3 {
			text += fmt.Sprintf("  pending: %q\n", condition(t, 1))
		}
	}
	c, err := rungs.Format.Parse("", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	rows := rapid.SliceOfN(rapid.SampledFrom([]string{`{"n":1}`, `{"n":2}`, `{"n":2,"m":1}`, `{"n":0}`, `{}`}), 0, 3)
	return c, []readback.Evidence{read("a", "["+strings.Join(rows.Draw(t, "a"), ",")+"]"), read("b", "["+strings.Join(rows.Draw(t, "b"), ",")+"]")}
}

func TestLosingASourceDecidesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, sources := drawJudging(t)
		whole := c.Judge(refundFacts, sources)
		if diff := cmp.Diff(whole, c.Judge(refundFacts, whole.Sources)); diff != "" {
			t.Fatalf("judged again: %s", diff)
		}
		lost := &sources[rapid.IntRange(0, 1).Draw(t, "lost")]
		lost.Resolved, lost.Reason = false, readback.ReasonAuth
		partial := c.Judge(refundFacts, sources)
		if partial.Verdict == readback.Verified {
			t.Fatalf("%+v", partial)
		}
		for i, check := range partial.Checks {
			if check.Result != readback.Undecided && check.Result != whole.Checks[i].Result {
				t.Fatalf("%+v became %+v", whole.Checks[i], check)
			}
		}
	})
}

// Closing traps may only take answers away: what passes here is true in plain CEL, and what fails is not.
func TestAgreesWithCEL(t *testing.T) {
	env, err := cel.NewEnv(cel.Variable("a", cel.DynType), cel.Variable("b", cel.DynType))
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		c, sources := drawJudging(t)
		input := map[string]any{}
		for _, source := range sources {
			var rows []map[string]int
			if err := json.Unmarshal(source.Value, &rows); err != nil {
				t.Fatal(err)
			}
			input[source.Name] = rows
		}
		for _, check := range c.Judge(refundFacts, sources).Checks {
			tree, _ := env.Compile(check.Expect)
			program, err := env.Program(tree)
			if err != nil {
				t.Fatal(err)
			}
			plain, _, _ := program.Eval(input)
			missed := strings.Contains(check.Detail, "does not exist")
			if check.Result != readback.Undecided && !missed && plain != types.Bool(check.Result == readback.Pass) {
				t.Fatalf("%+v, but CEL gives %v", check, plain)
			}
		}
	})
}

func TestNumbersCompareExactly(t *testing.T) {
	c := parse(t, oneCheck("x[0] == x[1]", "}, {name: less, expect: 'x[0] < x[1]'"))
	number := rapid.StringMatching(`-?(0|10?|900719925474099[23]|922337203685477580[78])(\.(0|10?|0{22}1))?(e-?(0|1|22))?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		stored, err := expr.Decode([]byte(a))
		if err != nil {
			t.Fatal(err)
		}
		if kept, _ := new(big.Rat).SetString(string(stored.JSON())); kept.Cmp(x) != 0 {
			t.Fatalf("%s is kept as %s", a, stored.JSON())
		}
		checks := c.Judge(refundFacts, []readback.Evidence{read("x", "["+a+","+b+"]")}).Checks
		if (checks[0].Result == readback.Pass) != (x.Cmp(y) == 0) || (checks[1].Result == readback.Pass) != (x.Cmp(y) < 0) {
			t.Fatalf("%+v", checks)
		}
	})
}

func TestValuesStayInTheirPlace(t *testing.T) {
	s := templated(t, `url: "https://a.example/a/{v}/b{?v}"`)
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{".", "..", "/", "\\", "%2e", "?", "#", "&", "@", ":", " ", "é", "a", "\n", "${secret:S}"}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		v := strings.Join(pieces.Draw(t, "v"), "")
		quoted, _ := json.Marshal(v)
		r, err := request(s, string(quoted), expr.Value{})
		if err != nil {
			if strings.TrimSpace(v) != "" && !strings.Contains(v, ".") && !strings.Contains(v, "%2e") {
				t.Fatalf("refused: %v", err)
			}
			return
		}
		sent := r.URL.ResolveReference(r.URL)
		segments := strings.Split(sent.EscapedPath(), "/")
		if sent.Host != "a.example" || len(segments) != 4 || sent.Path != "/a/"+v+"/b" || !cmp.Equal(sent.Query(), url.Values{"v": {v}}) {
			t.Fatalf("sent %s", sent)
		}
	})
}
