//go:build linux

package faults

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/receipts"
)

// sound has a true claim "a", a false one "b", a true one "c" whose source hung, and a batch of spans.
func sound() (history, outcome) {
	h := history{traces: []string{"trace"}, checkpoints: []receipts.Checkpoint{{Size: 2, Root: tlog.Hash{2}}}}
	o := outcome{
		runs: map[readback.RunID]readback.Run{}, spans: map[string]int{"trace": spansPerBatch}, held: map[string]time.Duration{"c": within},
		roots: []tlog.Hash{{0}, {1}, {2}, {3}}, stats: rpc.Stats{Runs: 3, Receipts: 3, Spans: spansPerBatch},
		family: readback.Family{Registrations: []readback.Standing{{
			Tuple: readback.Tuple{Versions: registered}, Counts: readback.Counts{Runs: 3, Verified: 1, Failures: 1, FalseDone: 1, Unknown: 1},
		}}},
	}
	truths := []readback.Verdict{readback.Verified, readback.Refuted, readback.Verified}
	for i, verdict := range []readback.Verdict{readback.Verified, readback.Refuted, readback.Unknown} {
		order, at := "abc"[i:i+1], time.Unix(int64(i), 0)
		s := shown{readback.RunID(order), readback.Receipt{Digest: order, Leaf: uint64(i), Verdict: verdict}}
		h.claims = append(h.claims, claim{id: s.run, order: order, openedAt: at, at: at, truth: truths[i]})
		h.shown, o.logged = append(h.shown, s), append(o.logged, s)
		o.runs[s.run] = readback.Run{
			Opening: readback.Opening{Versions: registered}, OpenedAt: at, Claim: &readback.Claim{At: at},
			Verdict: &verdict, Receipts: []readback.Receipt{s.Receipt},
		}
	}
	return h, o
}

func TestEachCheckCanFail(t *testing.T) {
	if f := judge(sound()); len(f) > 0 {
		t.Fatalf("sound observations gave %v", f)
	}
	editRun := func(edit func(*readback.Run)) func(*history, *outcome) {
		return func(_ *history, o *outcome) {
			run := o.runs["a"]
			edit(&run)
			o.runs["a"] = run
		}
	}
	tried := map[check]bool{}
	for name, c := range map[string]struct {
		doctor func(*history, *outcome)
		want   check
	}{
		"a run is gone":                 {func(_ *history, o *outcome) { delete(o.runs, "a") }, lostClaims},
		"a claim is gone":               {editRun(func(r *readback.Run) { r.Claim = nil }), lostClaims},
		"a claim was made again":        {editRun(func(r *readback.Run) { r.Claim.At = time.Unix(9, 0) }), lostClaims},
		"a run was opened again":        {editRun(func(r *readback.Run) { r.OpenedAt = time.Unix(9, 0) }), lostClaims},
		"a span is gone":                {func(_ *history, o *outcome) { o.spans["trace"]-- }, lostSpans},
		"a span is doubled":             {func(_ *history, o *outcome) { o.spans["trace"]++ }, lostSpans},
		"a run is logged twice":         {func(_ *history, o *outcome) { o.logged = append(o.logged, o.logged[0]) }, secondReceipts},
		"a run lists two receipts":      {editRun(func(r *readback.Run) { r.Receipts = append(r.Receipts, r.Receipts[0]) }), secondReceipts},
		"a run's receipt is not logged": {editRun(func(r *readback.Run) { r.Receipts[0].Digest = "other" }), secondReceipts},
		"another receipt was shown":     {func(h *history, _ *outcome) { h.shown[0].Digest = "other" }, secondReceipts},
		"a shown receipt has moved":     {func(h *history, _ *outcome) { h.shown[0].Leaf++ }, secondReceipts},
		"a false claim is verified":     {func(h *history, _ *outcome) { h.claims[0].truth = readback.Refuted }, wrongVerdicts},
		"a true claim is refuted":       {func(h *history, _ *outcome) { h.claims[1].truth = readback.Verified }, wrongVerdicts},
		"a hang excuses only unknown":   {func(h *history, o *outcome) { h.claims[0].truth, o.held["a"] = readback.Refuted, within }, wrongVerdicts},
		"a readable run is unknown":     {func(_ *history, o *outcome) { o.held["c"] = within - 1 }, wrongVerdicts},
		"a readable start is unknown":   {editRun(func(r *readback.Run) { r.Counting.StartUnknown = true }), wrongVerdicts},
		"a forbidden span is verified":  {func(h *history, _ *outcome) { h.claims[0].forbidden = true }, excused},
		"a hang excuses no such span":   {func(h *history, _ *outcome) { h.claims[2].forbidden = true }, excused},
		"a timely span refutes late": {func(h *history, o *outcome) {
			taken := shown{"a", readback.Receipt{Digest: "later", Leaf: 3, Verdict: readback.Refuted}}
			h.claims[0].forbidden, o.logged = true, append(o.logged, taken)
			editRun(func(r *readback.Run) { r.Verdict, r.Receipts = &taken.Verdict, append(r.Receipts, taken.Receipt) })(h, o)
		}, secondReceipts},
		"a checkpoint had another root": {func(h *history, _ *outcome) { h.checkpoints[0].Root[0]++ }, forks},
		"the log has shrunk":            {func(h *history, _ *outcome) { h.checkpoints[0].Size = 4 }, forks},
		"no checkpoint was seen":        {func(h *history, _ *outcome) { h.checkpoints = nil }, forks},
		"the audit fails":               {func(_ *history, o *outcome) { o.auditErr = errors.New("no") }, forks},
		"a run counts twice":            {func(_ *history, o *outcome) { o.stats.Runs++ }, miscounts},
		"a span counts twice":           {func(_ *history, o *outcome) { o.stats.Spans++ }, miscounts},
		"the log has a stray receipt":   {func(_ *history, o *outcome) { o.logged = append(o.logged, shown{run: "d"}) }, miscounts},
		"a tally is off":                {func(_ *history, o *outcome) { o.family.Registrations[0].FalseDone-- }, miscounts},
		"a tally is gone":               {func(_ *history, o *outcome) { o.family.Registrations = nil }, miscounts},
		"a claim was refused for good":  {func(h *history, _ *outcome) { h.refusals = []string{"401"} }, refusals},
	} {
		h, o := sound()
		c.doctor(&h, &o)
		if f := judge(h, o); len(f[c.want]) == 0 {
			t.Errorf("%s: want %q, got %v", name, c.want, slices.Collect(maps.Keys(f)))
		}
		tried[c.want] = true
	}
	if len(tried) != len(checks) {
		t.Errorf("only these checks were made to fail: %v", tried)
	}
}
