package negatives_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/promotion/negatives"
	"github.com/readback/readback/verifiers/rungs"
)

func parse(expect, faults string) (*contract.Contract, error) {
	return rungs.Format.Parse("c.yaml", fmt.Appendf(nil,
		"name: c\nparams: {n: int}\nsources: {rows: {http: {url: 'https://a.example/'}}}\nchecks: [{name: c, expect: %q}]\nfaults: [%s]", expect, faults))
}

func mustParse(t *testing.T, expect, faults string) *contract.Contract {
	t.Helper()
	c, err := parse(expect, faults)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func rows(value string, second int) []readback.Evidence {
	return []readback.Evidence{{Name: "rows", Resolved: true, Whole: readback.BasisPlain, Value: json.RawMessage(value), ReadAt: time.Unix(int64(second), 0)}}
}

// recording is task n, opened at second 10n and read five seconds later.
func recording(n int, value string) *negatives.Recording {
	r := &negatives.Recording{Task: fmt.Sprint(n)}
	r.Key, r.Params, r.OpenedAt = r.Task, fmt.Appendf(nil, `{"n":%d}`, n), time.Unix(int64(10*n), 0)
	r.Start, r.Sources = rows("[]", 10*n), rows(value, 10*n+5)
	return r
}

func TestFaultsChangeWhatTheyName(t *testing.T) {
	const two = `[{"a":{"b":9007199254740993},"n":1},{"a":{"b":0},"n":2}]`
	for _, c := range []struct{ fault, value, want string }{
		{"drop: rows", two, `[]`},
		{"drop: rows, where: item.n == params.n", two, `[{"a":{"b":0},"n":2}]`},
		{"drop: rows, field: a.b", two, `[{"a":{},"n":1},{"a":{},"n":2}]`},
		{"drop: rows", `{"n":1}`, `null`},
		{"duplicate: rows.in", `{"in":[1,2]}`, `{"in":[1,1,2]}`},
		{"duplicate: rows, field: n, to: 7", `[{"n":1}]`, `[{"n":1},{"n":7}]`},
		{"alter: rows, field: a.b, to: item.a.b + 2", two, `[{"a":{"b":9007199254740995},"n":1},{"a":{"b":2},"n":2}]`},
		{"alter: rows, field: n, to: 1", `[{"n":1}]`, "it changes nothing"},
		{"drop: rows", `null`, "it changes nothing"},
		{"drop: rows, where: item.n == 3", two, "it changes nothing"},
		{"alter: rows, field: m, to: 1", two, `there is no field "m"`},
		{"duplicate: rows", `{"n":1}`, "only a list's items can be duplicated, and this is a map"},
	} {
		r := recording(1, c.value)
		replay := slices.Collect(negatives.Replays(mustParse(t, "size(rows) > 0", "{name: f, "+c.fault+"}"), r, nil))[2]
		got := replay.Skipped
		if got == "" {
			got = string(replay.Sources[0].Value)
		}
		if got != c.want || string(r.Sources[0].Value) != c.value {
			t.Errorf("%s gave %s and left %s, want %s", c.fault, got, r.Sources[0].Value, c.want)
		}
	}
}

func TestBadFaultsAreRefusedWithTheirLine(t *testing.T) {
	for fault, want := range map[string]string{
		"{drop: rows}":                                 "no name",
		"{name: f}":                                    "exactly one of",
		"{name: f, drop: rows, alter: rows}":           "exactly one of",
		"{name: f, drop: row}":                         `did you mean "rows"`,
		"{name: f, alter: rows, field: n}":             "needs `to`",
		"{name: f, drop: rows, to: 1}":                 "takes no `to`",
		"{name: f, drop: rows, field: a..b}":           "a dot with no name",
		"{name: f, alter: rows, to: failed}":           "failed",
		"{name: f, drop: rows}, {name: f, drop: rows}": "two faults",
	} {
		if _, err := parse("size(rows) > 0", fault); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "c.yaml:5: ") {
			t.Errorf("%s: %v, want %q", fault, err, want)
		}
	}
}

func TestReplaysThatMayLeaveTheOutcomeTrueAreSkipped(t *testing.T) {
	c := mustParse(t, "size(rows) > 0", "")
	for name, row := range map[string]struct {
		change        func(r, other *negatives.Recording)
		before, other bool
	}{
		"sound":               {func(_, _ *negatives.Recording) {}, true, true},
		"already true":        {func(r, _ *negatives.Recording) { r.AlreadyTrue = true }, false, false},
		"not read at opening": {func(r, _ *negatives.Recording) { r.Start = nil }, false, true},
		"no change":           {func(r, _ *negatives.Recording) { r.Start = r.Sources }, false, true},
		"same task":           {func(r, o *negatives.Recording) { o.Task = r.Task }, true, false},
		"same evidence":       {func(_, o *negatives.Recording) { o.Sources = rows("[2]", 0) }, true, false},
		"shared list, later":  {func(_, o *negatives.Recording) { o.Sources = rows("[1,2]", 26) }, true, false},
		"opened by its claim": {func(r, _ *negatives.Recording) { r.OpenedByClaim = true }, true, false},
		"elsewhere, later":    {func(r, o *negatives.Recording) { o.Sources, r.Sources[0].Location = rows("[1]", 26), "/2" }, true, true},
	} {
		r, other := recording(2, "[2]"), recording(1, "[1]")
		row.change(r, other)
		made := slices.Collect(negatives.Replays(c, r, []*negatives.Recording{other}))
		if (made[0].Skipped == "") != row.before || (made[1].Skipped == "") != row.other {
			t.Errorf("%s: before %q, other run %q", name, made[0].Skipped, made[1].Skipped)
		}
	}
}

func TestOnlyVerdictsOfTheChecksOnWholeReadsCount(t *testing.T) {
	fail, pass := []readback.Check{{Result: readback.Fail}}, []readback.Check{{Result: readback.Pass}}
	for name, j := range map[string]readback.Judgement{
		"unknown":         {Checks: pass, Sources: rows("[]", 0)},
		"forbidden span":  {Verdict: readback.Refuted, Checks: pass, Sources: rows("[1]", 0)},
		"one source down": {Verdict: readback.Refuted, Checks: fail, Sources: append(rows("[]", 0), readback.Evidence{Name: "down"})},
	} {
		if _, counts := negatives.CaseOf("t", j); counts {
			t.Errorf("%s counts", name)
		}
	}
}

func TestChecksHaveNoSayInWhichCasesAreMade(t *testing.T) {
	const faults = "{name: twice, duplicate: rows}, {name: off, alter: rows, to: item + 1}"
	strong, weak := mustParse(t, "rows == [params.n]", faults), mustParse(t, "size(rows) > 0", faults)
	rapid.Check(t, func(t *rapid.T) {
		byStrong, byWeak := negatives.NewCalibrator(strong), negatives.NewCalibrator(weak)
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, 9), 1, 12).Draw(t, "tasks") {
			r := recording(n, fmt.Sprintf("[%d]", n))
			caught, met := byStrong.Replay(r), byWeak.Replay(r)
			if len(caught) < 3 || !slices.EqualFunc(caught, met, func(a, b negatives.Case) bool { return a.ID == b.ID && !a.Accepted }) {
				t.Fatalf("the strong contract met %v, and the weak one %v", caught, met)
			}
		}
		if r := byWeak.Report; len(r.GotThrough) < 2*r.Runs {
			t.Fatalf("the weak contract's report is %+v", r)
		}
	})
}
