package contract_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
)

func readAs(basis readback.Wholeness, value string) []readback.Evidence {
	e := read("x", value)
	e.Whole = basis
	return []readback.Evidence{e}
}

func TestAnUnprovenListDecidesOnlyWhatFurtherRowsCannotChange(t *testing.T) {
	for expect, want := range map[string]string{
		"x.exists(r, r.id == 2)": "pass", "x.exists(r, r.id == 3)": "unproven", "x.all(r, r.id == 1)": "fail", "x.all(r, r.id < 3)": "unproven",
		"size(x) == 1": "fail", "size(x) == 2": "unproven", "size(x) == 3": "unproven", "size(x) >= 2": "pass", "size(x) > 2": "unproven",
		"size(x) < 2": "fail", "size(x) <= 2": "unproven", "2 <= size(x)": "pass", "size(x) - 1 >= 1": "unproven", "size([size(x)]) >= 2": "unproven",
		"x.exists_one(r, r.id == 1)": "unproven", "x.exists_one(r, r.id > 0)": "fail", "x.filter(r, r.id > 2).all(r, false)": "unproven",
		"2 in x.map(r, r.id)": "pass", "!(3 in x.map(r, r.id))": "unproven", "x[0].id == 1": "pass", "x[2].id == 1": "unproven",
		"x == []": "fail", "x != null": "pass", "x.map(r, r.id) == [1, 2]": "unproven", "x.sortBy(r, -r.id)[0].id == 2": "unproven",
	} {
		for _, basis := range []readback.Wholeness{readback.BasisUnproven, ""} {
			j := parse(t, oneCheck(expect, "")).Judge(refundFacts, readAs(basis, `[{"id":1},{"id":2}]`))
			if got := j.Checks[0]; outcome(got) != want || want == "unproven" && !strings.Contains(got.Detail, "`unpaged: true`") {
				t.Errorf("%s with the basis %q: got %s (%s), want %s", expect, basis, outcome(got), got.Detail, want)
			}
		}
	}
}

func TestADiffOfUnprovenLists(t *testing.T) {
	const whole, part = readback.BasisPlain, readback.BasisUnproven
	for _, c := range []struct {
		before, now  readback.Wholeness
		expect, want string
	}{
		{whole, whole, "size(diff.x.added) == 1 && size(diff.x.removed) == 1 && size(diff.x.changed) == 0", "pass"},
		{whole, part, "size(diff.x.added) >= 1", "pass"},
		{whole, part, "size(diff.x.added) == 1", "unproven"},
		{whole, part, "size(diff.x.removed) >= 1", "unproven"},
		{whole, part, "size(diff.x.changed) == 0", "unproven"},
		{part, whole, "size(diff.x.added) >= 1", "unproven"},
		{part, whole, "size(diff.x.removed) >= 1", "pass"},
		{part, whole, "size(x) == size(before.x)", "unproven"},
	} {
		facts := refundFacts
		facts.Before = readAs(c.before, `[{"id":1},{"id":2}]`)
		if got := parse(t, oneCheck(c.expect, "")).Judge(facts, readAs(c.now, `[{"id":2},{"id":3}]`)).Checks[0]; outcome(got) != c.want {
			t.Errorf("%+v: got %s: %s", c, outcome(got), got.Detail)
		}
	}
}

func TestAbsenceProvesSomethingOnlyInARecognisedReply(t *testing.T) {
	const account, failure = `{"id":"a","plan":{"name":"x"}}`, `{"detail":"try later"}`
	for _, c := range []struct {
		value, require string
		expects        []string
		want           readback.Verdict
	}{
		{failure, "", []string{"!has(x.locked_at)"}, readback.Unknown},
		{failure, "", []string{"has(x.locked_at)"}, readback.Unknown},
		{failure, "", []string{"x.?locked_at.orValue('') == ''"}, readback.Unknown},
		{failure, "", []string{"!('locked_at' in x)"}, readback.Unknown},
		{failure, `"!has(body.error)"`, []string{"!has(x.locked_at)"}, readback.Unknown},
		{`{"data":` + failure + `}`, "", []string{"!has(x.data.locked_at)"}, readback.Unknown},
		{account, "", []string{"!has(x.locked_at)"}, readback.Unknown},
		{account, "body.id != null", []string{"!has(x.locked_at)"}, readback.Verified},
		{account, "has(body.id)", []string{"!has(x.locked_at)"}, readback.Verified},
		{account, "", []string{"!has(x.locked_at)", "x.plan.name == 'x'"}, readback.Verified},
		{account, "", []string{"has(x.locked_at) && x.id == 'a'"}, readback.Refuted},
		{account, "", []string{"!has(before.x.locked_at)", "x.id == 'a'"}, readback.Verified},
	} {
		text := fmt.Sprintf("name: t\nsources: {x: {http: {url: 'https://a.example/'}, require: [%s]}}\nchecks:\n", c.require)
		for i, expect := range c.expects {
			text += fmt.Sprintf("- {name: c%d, expect: %q}\n", i, expect)
		}
		if j := parse(t, text).Judge(contract.Facts{Before: readAs("", c.value)}, readAs("", c.value)); j.Verdict != c.want {
			t.Errorf("%+v: got %s: %+v", c, j.Verdict, j.Checks)
		}
	}
}

func TestAMonitorNeedsAllRowsAndFields(t *testing.T) {
	const rows = `[{"id":1,"due":"a"},{"id":2,"due":"b"}]`
	for _, c := range []struct {
		basis       readback.Wholeness
		value, keys string
		want        readback.Reason
	}{
		{readback.BasisPlain, rows, "", ""},
		{readback.BasisUnproven, rows, "", readback.ReasonUnproven},
		{readback.BasisPlain, `[{"id":1,"due":["a"],"zq":7}]`, "", readback.ReasonUnproven},
		{readback.BasisPlain, `[{"id":1,"due":["a"],"zq":7}]`, "unpaged: [zq]", ""},
		{readback.BasisPlain, `[{"id":1,"due":["a"],"zq":7}]`, "unpaged: [item.due]", ""},
		{readback.BasisPlain, `[{"id":1,"due":["a"],"zq":7}]`, "unpaged: [item.other]", readback.ReasonUnproven},
		{readback.BasisPlain, `[{"id":1,"due":["a"],"cursor":"x"}]`, "unpaged: [item.due]", readback.ReasonUnproven},
		{readback.BasisPlain, `[{"id":1,"due":[{"due":["a"],"zq":7}]}]`, "unpaged: [item.due]", readback.ReasonUnproven},
		{readback.BasisUnproven, `[{"id":1,"due":["a"]}]`, "unpaged: [item.due]", readback.ReasonUnproven},
		{readback.BasisPlain, `[{"id":1,"due":"a"},{"id":2,"dueAt":"b"},{"id":3,"dueAt":null}]`, "", readback.ReasonWrongType},
		{readback.BasisPlain, `[{"id":1,"due":"a"},{"id":2,"note":"b"},{"id":3}]`, "", ""},
	} {
		monitor := parse(t, fmt.Sprintf("name: m\nsources: {x: {http: {url: 'https://a.example/'}, key: item.id, %s}}\nwatch: [{source: x, fields: [due]}]", c.keys))
		facts := contract.Facts{Baselines: []contract.Baseline{{Source: "x", Value: []byte(c.value)}}}
		j := monitor.Judge(facts, readAs(c.basis, c.value))
		for _, j := range []readback.Judgement{j, monitor.Judge(facts, j.Sources)} {
			if got := j.Sources[0]; got.Reason != c.want || (j.Change.Result == readback.Unchanged) != (c.want == "") {
				t.Errorf("%+v: got %s, %q: %s", c, j.Change.Result, got.Reason, got.Detail)
			}
		}
	}
}

func TestNoSourceIsPlannedFromAPartOfAnother(t *testing.T) {
	c := parse(t, `name: t
sources:
  x: {http: {url: "https://a.example/"}}
  y: {for_each: x, vars: {id: item.id}, http: {url: "https://a.example/{id}"}}
checks: [{name: c, expect: size(y) == 1}]`)
	const value = `[{"id":1,"tags":["a"],"zq":7}]`
	if _, err := c.Sources()[1].Plan(contract.Facts{}, readAs(readback.BasisUnproven, value)); err == nil || !strings.Contains(err.Error(), "unpaged") {
		t.Errorf("from an unproven list: %v", err)
	}
	if reads, err := c.Sources()[1].Plan(contract.Facts{}, readAs(readback.BasisPlain, value)); err != nil || len(reads) != 1 {
		t.Errorf("from a whole list: %d reads, %v", len(reads), err)
	}
}
