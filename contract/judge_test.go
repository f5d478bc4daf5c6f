package contract_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/verifiers/rungs"
)

const refundYAML = `name: refund
family: payments.refund
params: {order: string, cents: int}
output: {refund: string}
sources:
  refunds:
    http:
      url: https://pay.example/v1/refunds{?order}
      headers: {Authorization: "Bearer ${secret:PAY}"}
      items: body.data
      next: {param: starting_after, value: "body.has_more ? body.data[size(body.data) - 1].id : null"}
checks:
  - name: refunded exactly once
    expect: size(refunds) == 1
  - name: right amount
    expect: refunds.all(r, r.amount == params.cents)
  - name: settled
    expect: refunds.all(r, r.status == 'succeeded')
    pending: refunds.exists(r, r.status == 'pending')
forbid: [charge, "delete_*"]
`

var refundFacts = contract.Facts{
	Key: "k1", OpenedAt: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Params: json.RawMessage(`{"cents":4200,"order":"o_1"}`),
	Claim: &readback.Claim{Status: readback.StatusDone, Output: json.RawMessage(`{"refund":"re_1"}`)},
}

func parse(t testing.TB, text string) *contract.Contract {
	t.Helper()
	c, err := rungs.Format.Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func read(name, value string) readback.Evidence {
	return readback.Evidence{Name: name, Resolved: true, Rung: "http", Whole: readback.BasisProtocol, Value: json.RawMessage(value)}
}

// oneCheck is a contract with the keyed source x. more adds keys to the check.
func oneCheck(expect, more string) string {
	quoted, _ := json.Marshal(expect)
	return fmt.Sprintf(`name: t
params: {order: string, cents: int}
sources: {x: {http: {url: "https://a.example/"}, key: item.id, allow_empty: true}}
checks: [{name: c, expect: %s, %s}]`, quoted, more)
}

func outcome(c readback.Check) string {
	if c.Result == readback.Undecided {
		return string(c.Doubt)
	}
	return c.Result.String()
}

func TestExpressions(t *testing.T) {
	for _, c := range []struct{ expect, x, want string }{
		// Kinds never compare silently.
		{`x.id == 7`, `{"id":"7"}`, "error"},
		{`x.id != 7`, `{"id":"7"}`, "error"},
		{`!(x.id in [7, 8])`, `{"id":"7"}`, "error"},
		{`x.id in [7, '7']`, `{"id":"7"}`, "pass"},
		{`!(7 in x.m)`, `{"m":{"7":1}}`, "error"},
		{`x != [[7]]`, `[["7"]]`, "error"},
		{`x != {'a': [7]}`, `{"a":["7"]}`, "error"},
		{`x == {'a': [7]}`, `{"a":[7.0]}`, "pass"},
		{`x == {'a': 7}`, `{"b":7}`, "fail"},
		{`x.gone != true`, `{"gone":"true"}`, "error"},
		{`x.a != null`, `{"a":"7"}`, "pass"},
		{`x.a == 7`, `{"a":null}`, "fail"},
		{`x.?a != null`, `{"a":1}`, "error"},
		{`x.a < 10`, `{"a":"7"}`, "error"},
		{`x.at > run.opened_at`, `{"at":"2027-01-01T00:00:00Z"}`, "error"},
		{`!sets.intersects(x, [7])`, `["7"]`, "error"},
		{`size(x.distinct()) == 2`, `[{"id":7},{"id":"7"}]`, "error"},
		{`size(x.map(r, [r.n, r.s]).distinct()) == 2`, `[{"n":1,"s":"a"},{"n":1,"s":"b"}]`, "pass"},
		{`x.distinct() == [1, 2]`, `[1,2,1.0]`, "pass"},
		{`sets.equivalent(x, [2, 1]) && x.hasAll([1]) && x.hasOnly([1, 2, 3]) && !x.hasAny([3]) && !x.hasExactly([1])`, `[1,2,1]`, "pass"},
		// Numbers are exact.
		{`x == 9007199254740993`, `9007199254740992`, "fail"},
		{`x == 9007199254740993`, `9007199254740993`, "pass"},
		{`x == 9007199254740993.0`, `9007199254740992`, "fail"},
		{`double(x) == 9007199254740992.0`, `9007199254740993`, "fail"},
		{`x == 18446744073709551615u`, `18446744073709551615`, "pass"},
		{`x[0] == x[1]`, `[123456789012345678901234567890,123456789012345678901234567891]`, "fail"},
		{`x[0] < x[1]`, `[123456789012345678901234567890,123456789012345678901234567891]`, "pass"},
		{`x == 0.1`, `0.10000000000000000001`, "fail"},
		{`x == -0.10000000000000000001`, `-0.10000000000000000001`, "pass"},
		{`'é' != '' && x - .5 == 1e0`, `1.5`, "pass"},
		{`x[0] + x[1] == 0.3`, `[0.1,0.2]`, "pass"},
		{`x * 100 == 1999`, `19.99`, "pass"},
		{`decimal(x) * 100 == params.cents`, `"42.00"`, "pass"},
		{`decimal(x) == 1`, `"1,000"`, "error"},
		{`x / 100 == 42`, `4250`, "fail"},
		{`int(x / 100) == 42 && x % 100 == 50`, `4250`, "pass"},
		{`x + 1 > x`, `9223372036854775807`, "pass"},
		{`x / 0 == 1`, `1`, "error"},
		{`x > 1`, `1e999999999`, "error"},
		{`math.greatest(x) == 2.5 && math.least(x[0], 0) == 0 && math.round(x[1]) == 3.0`, `[1,2.5]`, "pass"},
		{`string(x) == '19.9' && '%.2f'.format([x]) == '19.90'`, `19.90`, "pass"},
		// Nothing to test is not a pass.
		{`x.all(r, r.ok)`, `[]`, "empty"},
		{`!x.all(r, r.ok)`, `[]`, "empty"},
		{`x.filter(r, r.id == 2).all(r, r.ok)`, `[{"id":1}]`, "empty"},
		{`x.all(o, o.lines.all(l, l > 0))`, `[{"lines":[1]},{"lines":[]}]`, "empty"},
		{`x.all(o, o.lines.all(l, l > 0))`, `[{"lines":[]},{"lines":[0]}]`, "fail"},
		{`size(x) == 0 || x.all(r, r.ok)`, `[]`, "pass"},
		{`x.all(r, r.ok) && size(x) == 1`, `[]`, "fail"},
		{`sets.contains([1], x)`, `[]`, "empty"},
		// A definite miss fails; a changed shape is unknown.
		{`x[0].a == 1`, `[]`, "fail"},
		{`!(x[0].a == 1)`, `[]`, "fail"},
		{`x[size(x) - 1].a == 1`, `[]`, "fail"},
		{`x[-1] == 1`, `[1]`, "error"},
		{`x.first().value().a == 1`, `[]`, "fail"},
		{`claim.output.nope == x[0].a`, `[]`, "fail"},
		{`x[0].a == 1 || claim.output.nope == 1`, `[]`, "error"},
		{`x.a == 1`, `null`, "fail"},
		{`x.a != 1`, `null`, "fail"},
		{`size(x) == 0`, `null`, "fail"},
		{`x.all(r, r.ok)`, `null`, "fail"},
		{`x != 'failed'`, `null`, "fail"},
		{`!(x in ['failed'])`, `null`, "fail"},
		{`x == null`, `null`, "pass"},
		{`x == null || x.deleted`, `null`, "pass"},
		{`x.?a.orValue(1) == 1`, `null`, "pass"},
		{`x.a == 1`, `{"b":1}`, "error"},
		{`x.a.b == 1`, `{"a":null}`, "error"},
		{`x.all(r, r.a == 1)`, `[{"a":1},{"b":1}]`, "error"},
		{`x.all(r, r.a == 1)`, `[{"b":1},{"a":2}]`, "fail"},
		{`!x.exists(r, r.a == 1)`, `[{"b":1}]`, "error"},
		{`size(x.filter(r, r.a == 1)) == 0`, `[{"b":1}]`, "error"},
		{`size(x) == 1`, `{"error":"denied"}`, "error"},
		{`x.paid`, `{"paid":"yes"}`, "error"},
		{`'%.99999999f'.format([x]) != ''`, `1.5`, "error"},
		{`size([x]` + strings.Repeat(".map(a, {a: a})", 40) + `) == 1`, `"k"`, "error"},
		// The rest of the language.
		{`has(x.a) && !has(x.b) && x.?b.c.orValue(2) == 2 && x[?'a'].optMap(v, v + 1).value() == 2`, `{"a":1}`, "pass"},
		{`x.exists_one(n, n > 1) && x.map(n, n > 1, n * 2) == [4] && x + [3] == [1, 2, 3]`, `[1,2]`, "pass"},
		{`x.sortBy(r, r.n).map(r, r.n) == [1, 1.5] && cel.bind(n, size(x), n * n == 4)`, `[{"n":1.5},{"n":1}]`, "pass"},
		{`x.flatten().reverse().slice(0, 2).sort() == [2, 3] && lists.range(2) == [0, 1]`, `[[1],[2,3]]`, "pass"},
		{`x.trim().lowerAscii().split(',').join('-').replace('a', 'c') == 'c-b' && x.matches('^ A') && size(string(x)) == 4`, `" A,B"`, "pass"},
		{`type(x.a) == string && type(x) == map && type(x.n) == int && [?x.?b] == [] && x.m.all(k, k == 'k')`, `{"a":"","n":1,"m":{"k":1}}`, "pass"},
		{`timestamp(x) - run.opened_at == duration('1h') && timestamp(x).getHours('Europe/Paris') == 14`, `"2026-03-01T13:00:00Z"`, "pass"},
		{`time(x, '02/01/2006 15:04', 'America/New_York') == run.opened_at`, `"01/03/2026 07:00"`, "pass"},
		{`time(x, '2006-01-02 15:04 MST', 'UTC') == run.opened_at`, `"2026-03-01 12:00 PST"`, "error"},
		{`time(x, '2006', 'Local') < run.opened_at`, `"2020"`, "error"},
		{`x == claim.output.refund && claim.status == 'done' && run.key == 'k1'`, `"re_1"`, "pass"},
	} {
		got := parse(t, oneCheck(c.expect, "")).Judge(refundFacts, []readback.Evidence{read("x", c.x)}).Checks[0]
		if outcome(got) != c.want || got.Detail == "" || strings.Contains(got.Detail, "runtime error") || strings.Contains(got.Detail, "%!") {
			t.Errorf("%s on %s: %s (%s), want %s", c.expect, c.x, outcome(got), got.Detail, c.want)
		}
	}
}

func TestPendingAndAllowEmpty(t *testing.T) {
	for _, c := range []struct{ expect, more, x, want string }{
		{`x.all(r, r.ok)`, `allow_empty: true`, `[]`, "pass"},
		{`x[0].ok`, `pending: "x[0].wait"`, `[{"ok":false,"wait":true}]`, "pending"},
		{`x[0].ok`, `pending: "x[0].wait"`, `[{"ok":true,"wait":true}]`, "pending"},
		{`x[0].ok`, `pending: "x[0].wait"`, `[{"ok":true,"wait":false}]`, "pass"},
		{`x[0].ok`, `pending: "x[0].wait"`, `[{"ok":true}]`, "error"},
		{`x[0].ok`, `pending: "x[0].wait"`, `[{"ok":false}]`, "error"},
		{`x[0].ok`, `pending: "x[0].wait"`, `[]`, "fail"},
		{`size(x) == 0`, `pending: "x[0].wait"`, `[]`, "empty"},
		{`size(x) == 1`, `pending: "x.all(r, r.wait)"`, `[]`, "fail"},
	} {
		got := parse(t, oneCheck(c.expect, c.more)).Judge(refundFacts, []readback.Evidence{read("x", c.x)}).Checks[0]
		if outcome(got) != c.want {
			t.Errorf("%s with %s on %s: %s (%s), want %s", c.expect, c.more, c.x, outcome(got), got.Detail, c.want)
		}
	}
}

func TestDetails(t *testing.T) {
	const three = `[{"amount":4200},{"amount":4200},{"amount":4000}]`
	for _, c := range []struct{ expect, x, want string }{
		{`size(x) == 1`, `[1,2]`, `size(x) is 2, expected 1`},
		{`size(x) == 1`, `[1]`, `size(x) is 1, as expected`},
		{`x.all(r, r.amount == params.cents)`, three, `r.amount is 4000, expected 4200 (params.cents), in item 3 of 3`},
		{`x.all(r, params.cents <= r.amount)`, three, `r.amount is 4000, expected at least 4200 (params.cents), in item 3 of 3`},
		{`x.all(r, r.amount > 0)`, three, `r.amount > 0 holds for all 3 items in x`},
		{`x.exists(r, r.amount == 1)`, three, `r.amount == 1 holds for none of 3 items in x`},
		{`!x.exists(r, r.amount < 4200)`, three, `r.amount is 4000, expected at least 4200, in item 3 of 3`},
		{`x.exists_one(r, r.amount == 4200)`, three, `r.amount == 4200 holds for 2 of 3 items in x, expected exactly 1`},
		{`x.a == 1 && x.b in ['p', 'q']`, `{"a":1,"b":"r\n"}`, `x.b is "r\n", expected one of ["p", "q"]`},
		{`x.a != 1 || x.b`, `{"a":1,"b":false}`, `x.a is 1, expected something other than 1; x.b is false`},
		{`params.order in x`, `["o_2"]`, `x is ["o_2"], expected it to hold "o_1" (params.order)`},
		{`x.startsWith('a')`, `"b"`, `x.startsWith("a") is false; x is "b"`},
		{`x.all(r, r.amount == 1)`, `[{"amout":1},{"amount":1}]`, `r has no field "amount" (it has "amout"), in item 1 of 2`},
		{`x.id == 7`, `{"id":"7"}`, `x.id == 7: cannot compare text ("7") with a number (7)`},
		{`x[0].a == 1`, `[]`, `x is empty, so x[0] does not exist`},
		{`x.a == 1`, `null`, `x does not exist`},
	} {
		if got := parse(t, oneCheck(c.expect, "")).Judge(refundFacts, []readback.Evidence{read("x", c.x)}).Checks[0].Detail; got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.expect, got, c.want)
		}
	}
}

func TestValuesNameTheCulprit(t *testing.T) {
	x := `[{"amount":4200},{"amount":4000},{"amount":4200}]`
	got := parse(t, oneCheck(`x.all(r, r.amount == params.cents)`, "")).Judge(refundFacts, []readback.Evidence{read("x", x)})
	want := []readback.Value{
		{Expr: "x", Value: `[{"amount": 4200}, {"amount": 4000}, {"amount": 4200}]`},
		{Expr: "r.amount", Value: "4000"},
		{Expr: "params.cents", Value: "4200"},
		{Expr: "r (item 2 of 3)", Value: `{"amount": 4000}`},
	}
	if diff := cmp.Diff(want, got.Checks[0].Values); diff != "" {
		t.Error(diff)
	}
}

func TestValuesShowWhatAFilterSought(t *testing.T) {
	got := parse(t, oneCheck(`size(x.filter(r, r.order == params.order)) == 1`, "")).Judge(refundFacts, []readback.Evidence{read("x", `[{"order":"o_2"}]`)})
	want := []readback.Value{{Expr: "r.order", Value: `"o_2"`}, {Expr: "params.order", Value: `"o_1"`}}
	if diff := cmp.Diff(want, got.Checks[0].Values[3:]); diff != "" {
		t.Error(diff)
	}
}

func refunds(n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"amount":4200,"currency":"usd","id":"re_%d","order":"o_1","status":"succeeded"}`, i)
	}
	return "[" + strings.Join(rows, ",") + "]"
}

func TestVerdicts(t *testing.T) {
	c := parse(t, refundYAML)
	var group sync.WaitGroup
	for name, test := range map[string]struct {
		sources []readback.Evidence
		want    readback.Verdict
	}{
		"once":       {[]readback.Evidence{read("refunds", refunds(1))}, readback.Verified},
		"twice":      {[]readback.Evidence{read("refunds", refunds(2))}, readback.Refuted},
		"never":      {[]readback.Evidence{read("refunds", `[]`)}, readback.Refuted},
		"pending":    {[]readback.Evidence{read("refunds", `[{"amount":4200,"status":"pending"}]`)}, readback.Unknown},
		"renamed":    {[]readback.Evidence{read("refunds", `[{"cents":4200,"status":"succeeded"}]`)}, readback.Unknown},
		"not read":   {nil, readback.Unknown},
		"no value":   {[]readback.Evidence{read("refunds", ``)}, readback.Unknown},
		"cut off":    {[]readback.Evidence{read("refunds", `[{"amount":`)}, readback.Unknown},
		"unresolved": {[]readback.Evidence{{Name: "refunds", Reason: readback.ReasonAuth, Value: []byte(refunds(1))}}, readback.Unknown},
	} {
		group.Go(func() {
			if got := c.Judge(refundFacts, test.sources); got.Verdict != test.want || len(got.Sources) != 1 || got.Pending() != (name == "pending") {
				t.Errorf("%s: %+v, want %s", name, got, test.want)
			}
		})
	}
	group.Wait()
}

func TestNoClaim(t *testing.T) {
	c := parse(t, oneCheck(`x == 1 && claim.status == 'none' && claim.output == {}`, ""))
	if got := c.Judge(contract.Facts{}, []readback.Evidence{read("x", `1`)}); got.Verdict != readback.Verified {
		t.Errorf("%+v", got)
	}
}

func TestEmptySourceCannotVerify(t *testing.T) {
	c := parse(t, strings.Replace(oneCheck(`size(x) == 0`, ""), ", allow_empty: true", "", 1))
	sources := []readback.Evidence{read("x", `[]`)}
	got := c.Judge(refundFacts, sources)
	if got.Verdict != readback.Unknown || got.Sources[0].Resolved || got.Sources[0].Reason != readback.ReasonEmpty || !sources[0].Resolved {
		t.Errorf("%+v", got)
	}
	if diff := cmp.Diff(got, c.Judge(refundFacts, got.Sources)); diff != "" {
		t.Errorf("judged again: %s", diff)
	}
}

func TestDiff(t *testing.T) {
	const before = `[{"id":1,"n":1},{"id":2,"n":2},{"id":3,"n":3}]`
	for _, c := range []struct{ expect, before, now, want string }{
		{
			`diff.x.added == [{'id': 4, 'n': 4}] && diff.x.removed.map(r, r.id) == [1] && diff.x.changed.map(r, [r._before.n, r.n]) == [[3, 9]]`,
			before, `[{"id":4,"n":4},{"id":3,"n":9},{"n":2.0,"id":2}]`, "pass",
		},
		{`size(x) == size(before.x) + 1`, before, before, "fail"},
		{`before.x != x`, `null`, `{"id":1}`, "pass"},
		{`size(diff.x.added) == 1`, `null`, `{"id":1}`, "pass"},
		{`size(diff.x.added) == 1`, `[]`, `[{"id":1,"n":1},{"id":1,"n":2}]`, "error"},
		{`size(diff.x.removed) == 0`, `[{"id":1,"n":1},{"id":1,"n":2}]`, `[{"id":1,"n":2}]`, "error"},
		{`size(diff.x.added) == 1`, `[{"id":1}]`, `[{"id":"1"}]`, "error"},
		{`size(diff.x.added) == 1`, `[]`, `[{"id":null}]`, "error"},
		{`size(diff.x.added) == 1`, ``, `[{"id":1}]`, "unresolved"},
	} {
		facts := contract.Facts{Before: []readback.Evidence{read("x", c.before)}}
		if got := parse(t, oneCheck(c.expect, "")).Judge(facts, []readback.Evidence{read("x", c.now)}).Checks[0]; outcome(got) != c.want {
			t.Errorf("%s from %s to %s: %s (%s), want %s", c.expect, c.before, c.now, outcome(got), got.Detail, c.want)
		}
	}
}

func TestCostCap(t *testing.T) {
	must.BeLong(t)
	fits := `x.all(r, r.amount * 1.5 > 100 && r.status in ['a', 'succeeded'] && r.id.matches('^re_[0-9]+$')) && size(x.map(r, r.id).distinct()) == size(x)`
	got := parse(t, oneCheck(fits, "")).Judge(refundFacts, []readback.Evidence{read("x", refunds(100_000))}).Checks[0]
	if got.Result != readback.Pass || len(got.Values[0].Value) > 200 {
		t.Errorf("100,000 items: %+v", got)
	}
	x := []readback.Evidence{read("x", `{"rows":`+refunds(5000)+`,"text":"`+strings.Repeat("a", 200_000)+`"}`)}
	for _, expect := range []string{
		`x.rows.all(a, x.rows.all(b, true)) || true`,
		`x.rows.all(a, size(x.rows + x.rows) > 0)`,
		`size(lists.range(900000).map(i, lists.range(900000))) > size(x.rows)`,
		`x.text.replace('a', x.text) != ''`,
		`x.text.indexOf(x.text.substring(100000) + 'b') < 0`,
		`!x.text.matches('(a?){900}b')`,
		`[x]` + strings.Repeat(".map(a, [a, a])", 40) + ` == [x]` + strings.Repeat(".map(a, [a, a])", 40),
		`size([x]` + strings.Repeat(".map(a, {'k': a, string(size(a)): a})", 40) + `.distinct()) == 1`,
		`x.rows.map(r, r.id).join(x.text) != ''`,
	} {
		if got := parse(t, oneCheck(expect, "")).Judge(refundFacts, x).Checks[0]; outcome(got) != "error" || !strings.Contains(got.Detail, "cost cap") {
			t.Errorf("%s: %s (%s), want the cost cap", expect, outcome(got), got.Detail)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for _, test := range []struct {
		name, contract string
		items          int
	}{
		{"refund", refundYAML, 1},
		{"100000 items", refundYAML, 100_000},
		{"stopped at the cap", oneCheck(`x.all(a, x.exists(b, a.id == b.id))`, ""), 10_000},
	} {
		b.Run(test.name, func(b *testing.B) {
			c := parse(b, test.contract)
			sources := []readback.Evidence{read(c.Sources()[0].Name, refunds(test.items))}
			b.ReportAllocs()
			for b.Loop() {
				c.Judge(refundFacts, sources)
			}
		})
	}
}
