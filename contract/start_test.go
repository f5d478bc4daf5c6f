package contract_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/verifiers/rungs"
)

// aRun is a run of a contract with the source s, which was start at opening and is now at the end. "" is unread.
type aRun struct {
	more, source, expect string
	start, now           string
	byClaim              bool
}

func (r aRun) judge(t testing.TB) readback.Judgement {
	t.Helper()
	source := r.source
	if source == "" {
		source = `http: {url: "https://x.example/"}`
	}
	var checks []string
	for i, expect := range strings.Split(r.expect, "; ") {
		checks = append(checks, fmt.Sprintf("{name: c%d, expect: %q}", i, expect))
	}
	c := parse(t, fmt.Sprintf("name: t\n%s\nsources: {s: {%s}}\nchecks: [%s]", r.more, source, strings.Join(checks, ", ")))
	evidence := func(value string) []readback.Evidence {
		if value == "" {
			return nil
		}
		e := read("s", strings.TrimSuffix(value, "…"))
		if e.Rung = c.Sources()[0].Rung.Name; strings.HasSuffix(value, "…") {
			e.Whole = readback.BasisUnproven
		}
		return []readback.Evidence{e}
	}
	facts := contract.Facts{
		Params: json.RawMessage(`{}`), Before: c.Before(evidence(r.start)),
		Claim: &readback.Claim{Status: readback.StatusDone, Output: json.RawMessage(`{"id":1}`)},
	}
	return c.JudgeRun(facts, contract.Opening{ByClaim: r.byClaim, Sources: evidence(r.start)}, evidence(r.now))
}

const (
	accept     = "already_true: accept"
	oneRow     = `[{"id":1}]`
	otherRow   = `[{"id":2}]`
	twoRows    = `[{"id":1},{"id":2}]`
	hasClaimed = "s.exists(r, r.id == claim.output.id)"
)

func TestOnlyNewWorkIsVerified(t *testing.T) {
	const byClaim = `vars: {id: "claim.output.?id.orValue(0)"}, http: {url: "https://x.example/{id}"}`
	for name, c := range map[string]struct {
		aRun
		verdict readback.Verdict
		is      readback.Newness
	}{
		"new":                      {aRun{expect: "size(s) == 1", start: "[]", now: oneRow}, readback.Verified, readback.NewShown},
		"old":                      {aRun{expect: "size(s) == 1", start: oneRow, now: oneRow}, readback.Unknown, readback.NewAlreadyTrue},
		"old, in a busy source":    {aRun{expect: "s.exists(r, r.id == 1)", start: oneRow, now: twoRows}, readback.Unknown, readback.NewAlreadyTrue},
		"old, and accepted":        {aRun{more: accept, expect: "size(s) == 1", start: oneRow, now: oneRow}, readback.Verified, readback.NewAccepted},
		"old, and done again":      {aRun{expect: "size(s) == 1", start: oneRow, now: twoRows}, readback.Refuted, readback.NewAlreadyTrue},
		"accepted, and broken":     {aRun{more: accept, expect: "size(s) == 1", start: oneRow, now: twoRows}, readback.Refuted, readback.NewAccepted},
		"the claim names old work": {aRun{expect: hasClaimed, start: oneRow, now: oneRow}, readback.Unknown, readback.NewAlreadyTrue},
		"the claim names new work": {aRun{expect: hasClaimed, start: otherRow, now: twoRows}, readback.Verified, readback.NewShown},
		"a diff":                   {aRun{expect: "size(s) == size(before.s) + 1", start: oneRow, now: twoRows}, readback.Verified, readback.NewShown},
		"unread":                   {aRun{expect: "size(s) == 1", now: oneRow}, readback.Verified, readback.NewUnread},
		"opened by its claim":      {aRun{expect: "size(s) == 1", now: oneRow, byClaim: true}, readback.Verified, readback.NewOpenedByClaim},
		"read at another address":  {aRun{source: byClaim, expect: "size(s) == 1", start: "[]", now: oneRow}, readback.Verified, readback.NewNeedsClaim},
		"read only in part":        {aRun{expect: "s.exists(r, r.id == 1)", start: otherRow + "…", now: twoRows}, readback.Verified, readback.NewUndecided},
	} {
		t.Run(name, func(t *testing.T) {
			j := c.judge(t)
			if j.Verdict != c.verdict || j.New != c.is || (j.Cause == readback.CauseAlreadyTrue) != (c.verdict == readback.Unknown) {
				t.Errorf("%s, new %q, cause %q: %+v", j.Verdict, j.New, j.Cause, j.Checks)
			}
			run := readback.Run{Verdict: &j.Verdict, Checks: j.Checks, Cause: j.Cause, New: j.New}
			if line := say.Finding(&run); strings.Contains(line, "may be older") != (c.verdict == readback.Verified && c.is.Untold()) ||
				strings.Contains(line, "`already_true: accept`") != (c.verdict == readback.Unknown) {
				t.Errorf("its line is %q", line)
			}
		})
	}
}

func TestOnlyWhatHasNotLandedIsWaitedFor(t *testing.T) {
	const file, missing = `file: {path: a.json, as: json}`, `{"content":null,"exists":false,"modified":null,"sha256":null,"size":null}`
	for name, c := range map[string]struct {
		aRun
		lagging bool
	}{
		"an empty list":           {aRun{expect: "size(s) == 1", now: "[]"}, true},
		"a wrapped empty list":    {aRun{expect: "size(s.data) == 1", now: `{"data":[]}`}, true},
		"an absent source":        {aRun{expect: "s.paid", now: "null"}, true},
		"a missing file":          {aRun{source: file, expect: "s.exists", now: missing}, true},
		"as at opening":           {aRun{expect: "s.paid", start: `{"paid":false}`, now: `{"paid":false}`}, true},
		"a busy source":           {aRun{expect: "s.paid", start: `{"paid":false,"at":1}`, now: `{"paid":false,"at":2}`}, true},
		"an empty diff":           {aRun{expect: "size(s) > size(before.s)", start: oneRow, now: oneRow}, true},
		"a wrong value":           {aRun{expect: "s[0].id == 1", start: "[]", now: otherRow}, false},
		"a wrong value, no start": {aRun{expect: "s[0].id == 1", now: otherRow}, false},
		"a duplicate":             {aRun{expect: "size(s) == 1", start: "[]", now: twoRows}, false},
		"a duplicate among many":  {aRun{expect: "s.exists_one(r, r.id == 1)", start: otherRow, now: `[{"id":2},{"id":1},{"id":1}]`}, false},
		"one check of two":        {aRun{expect: "s.paid; s.at == 1", start: `{"paid":false,"at":1}`, now: `{"paid":false,"at":2}`}, false},
		"a failure of the start":  {aRun{expect: "size(before.s) == 1; size(s) == 1", start: "[]", now: "[]"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if j := c.judge(t); j.Verdict != readback.Refuted || j.Lagging != c.lagging {
				t.Errorf("%s, lagging %t: %+v", j.Verdict, j.Lagging, j.Checks)
			}
		})
	}
}

func TestAReportMayFitEitherReading(t *testing.T) {
	const counted = "size(s) == claim.output.id"
	for name, c := range map[string]struct {
		aRun
		verdict readback.Verdict
	}{
		"the later":           {aRun{more: accept, expect: counted, start: twoRows, now: oneRow}, readback.Verified},
		"the earlier":         {aRun{more: accept, expect: counted, start: oneRow, now: twoRows}, readback.Unknown},
		"neither":             {aRun{more: accept, expect: counted, start: "[]", now: twoRows}, readback.Refuted},
		"half of each":        {aRun{more: accept, expect: counted + "; " + hasClaimed, start: otherRow, now: twoRows}, readback.Refuted},
		"beside another fail": {aRun{more: accept, expect: counted + "; size(s) < 2", start: oneRow, now: twoRows}, readback.Refuted},
		"work, not a report":  {aRun{expect: counted, start: oneRow, now: twoRows}, readback.Refuted},
	} {
		t.Run(name, func(t *testing.T) {
			if j := c.judge(t); j.Verdict != c.verdict || c.verdict == readback.Unknown && j.Checks[0].Doubt != readback.DoubtMoved {
				t.Errorf("%s: %+v", j.Verdict, j.Checks)
			}
		})
	}
}

func TestDoingNothingIsNeverVerified(t *testing.T) {
	expects := []string{
		"size(s) == 1", "size(s) >= 2", hasClaimed, "!s.exists(r, r.id == 3)", "s.all(r, r.id < 3)", "s[0].id == claim.output.id",
		"size(s) == size(before.s)", "claim.status == 'done' && size(s) > 0",
	}
	rapid.Check(t, func(rt *rapid.T) {
		var rows []string
		for _, id := range rapid.SliceOfN(rapid.IntRange(1, 3), 0, 3).Draw(rt, "ids") {
			rows = append(rows, fmt.Sprintf(`{"id":%d}`, id))
		}
		world := "[" + strings.Join(rows, ",") + "]"
		expect := strings.Join(rapid.SliceOfN(rapid.SampledFrom(expects), 1, 3).Draw(rt, "checks"), "; ")
		if j := (aRun{expect: expect, start: world, now: world}).judge(t); j.Verdict == readback.Verified {
			rt.Fatalf("%+v", j)
		}
	})
}

func TestKeysOfARunAreChecked(t *testing.T) {
	for more, want := range map[string]string{
		"already_true: true":  `can only be "accept"`,
		"already_true: allow": `can only be "accept"`,
		"lasts: 10":           "has no unit",
		"lasts: -1s":          "is not between",
		"lasts: 1m\nwatch: [{source: refunds, fields: [id]}]": "a monitor cannot have lasts",
	} {
		if _, err := rungs.Format.Parse("c.yaml", []byte(refundYAML+more)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", more, err)
		}
	}
}
