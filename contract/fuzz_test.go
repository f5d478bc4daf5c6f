package contract_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/rungs"
)

func FuzzJudge(f *testing.F) {
	const rows = `[{"id":1,"amount":4200,"at":"2026-03-01T12:00:00Z","tags":["a","b"]},{"id":2,"amount":0.5e1,"note":null}]`
	for _, expect := range []string{
		"size(x) == 2", "x.all(r, r.amount <= params.cents)", "x.exists_one(r, has(r.note)) || x[5].id == 1",
		"x.map(r, r.id).distinct().sort() == [1, 2]", "x[0].?tags.orValue([]).join(',').matches('^a.*')",
		"decimal(x[1].amount) * 2 / 3 % 2 > -1", "timestamp(x[0].at) - duration('1h') < run.opened_at",
		"time(x[0].at, '2006-01-02T15:04:05Z', 'Europe/Paris') >= run.opened_at", "sets.contains(x.map(r, r.id), [1])",
		"size(diff.x.added) == 1 && diff.x.changed == [] ? true : before.x == x", "math.greatest(x.map(r, r.amount)) in {4200: 1}",
		"string(x[0].id).substring(0, 1).split('')[0] + claim.output.refund != ''", "x.slice(0, 1).flatten().reverse() != lists.range(3)",
		"'%d %s'.format([x[0].id, x[0].at]).replace('1', '', 1).charAt(0).indexOf(' ', 0) == int('0')",
	} {
		f.Add(expect, rows, `[{"id":1}]`)
	}
	f.Add("x.all(r, r.id == 1)", "[]", "null")
	f.Add("x.a == 9007199254740993", `{"a":9007199254740992}`, "[")
	f.Fuzz(func(t *testing.T, expect, now, before string) {
		c, err := rungs.Format.Parse("", []byte(oneCheck(expect, "")))
		if err != nil {
			return
		}
		facts := refundFacts
		facts.Before = []readback.Evidence{read("x", before)}
		j := c.Judge(facts, []readback.Evidence{read("x", now)})
		passed := j.Checks[0].Result == readback.Pass
		if (j.Verdict == readback.Verified) != (passed && j.Sources[0].Resolved) || (j.Verdict == readback.Refuted) != (j.Checks[0].Result == readback.Fail) {
			t.Errorf("the verdict does not follow from the check: %+v", j)
		}
		if j.Verdict == readback.Verified && !json.Valid(bytes.TrimPrefix([]byte(now), []byte("\ufeff"))) {
			t.Error("evidence that is not JSON verified")
		}
		// A pack is checked by judging again, from the canonical contract.
		if diff := cmp.Diff(j, parse(t, string(c.Canonical())).Judge(facts, slices.Clone(j.Sources))); diff != "" {
			t.Errorf("judging again differs:\n%s", diff)
		}
		unread := read("x", now)
		unread.Resolved, unread.Reason = false, readback.ReasonIncomplete
		if got := c.Judge(facts, []readback.Evidence{unread}); got.Verdict != readback.Unknown {
			t.Errorf("an unresolved source gave %s", got.Verdict)
		}
		if opposite, err := rungs.Format.Parse("", []byte(oneCheck("!(\n"+expect+"\n)", ""))); err == nil && passed {
			if opposite.Judge(facts, []readback.Evidence{read("x", now)}).Verdict == readback.Verified {
				t.Error("a check and its opposite both hold")
			}
		}
	})
}
