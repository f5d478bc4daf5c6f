//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/receipts"
)

// A history is what the installation told its clients while the faults went on.
type history struct {
	claims      []claim
	traces      []string // each of one acknowledged batch
	shown       []shown
	checkpoints []receipts.Checkpoint
	refusals    []string
	retries     int
}

// A claim was acknowledged, with these times. Other times later would mean that the run was lost and made again.
type claim struct {
	id           readback.RunID
	order        string
	openedAt, at time.Time
	// truth is what the source shows.
	truth readback.Verdict
	// forbidden says that an acknowledged span shows a forbidden tool, and late that it was sent after the claim.
	forbidden, late bool
}

type shown struct {
	run readback.RunID
	readback.Receipt
}

// An outcome is what the installation says when the faults are over.
type outcome struct {
	runs     map[readback.RunID]readback.Run
	spans    map[string]int // by trace
	logged   []shown
	roots    []tlog.Hash // of the log at each size
	auditErr error
	stats    rpc.Stats
	family   readback.Family
	// held is the source's own record: by order, the longest that it left a read unanswered.
	held map[string]time.Duration
}

type check string

const (
	lostClaims     check = "acknowledged claims lost"
	lostSpans      check = "span batches not whole, or doubled"
	secondReceipts check = "second first-receipts"
	wrongVerdicts  check = "wrong verdicts"
	excused        check = "forbidden spans that did not refute"
	forks          check = "forks and failed audits"
	miscounts      check = "counts that differ from a recount"
	refusals       check = "refusals other than 429 and 503"
)

var checks = []check{lostClaims, lostSpans, secondReceipts, wrongVerdicts, excused, forks, miscounts, refusals}

type findings map[check][]string

func (f findings) add(c check, format string, args ...any) {
	f[c] = append(f[c], fmt.Sprintf(format, args...))
}

func judge(h history, o outcome) findings {
	f := findings{}
	for _, c := range h.claims {
		f.judgeClaim(c, o.runs[c.id], o.held[c.order])
	}
	for _, id := range h.traces {
		if o.spans[id] != spansPerBatch {
			f.add(lostSpans, "trace %s has %d spans of %d", id, o.spans[id], spansPerBatch)
		}
	}
	for _, refusal := range h.refusals {
		f.add(refusals, "%s", refusal)
	}
	f.judgeReceipts(h, o)
	f.judgeLog(h, o)
	f.judgeCounts(h, o)
	return f
}

func (f findings) judgeClaim(c claim, run readback.Run, held time.Duration) {
	hung := held >= within
	switch {
	case run.Claim == nil || run.Verdict == nil:
		f.add(lostClaims, "%s has no claim or no verdict", c.order)
	case !run.Claim.At.Equal(c.at) || !run.OpenedAt.Equal(c.openedAt):
		f.add(lostClaims, "%s was opened and claimed at %s and %s, and now says %s and %s", c.order, c.openedAt, c.at, run.OpenedAt, run.Claim.At)
	case c.forbidden:
		if *run.Verdict != readback.Refuted {
			f.add(excused, "%s is %s: %s", c.order, *run.Verdict, run.Summary)
		}
	case *run.Verdict != c.truth && (*run.Verdict != readback.Unknown || !hung):
		f.add(wrongVerdicts, "%s is %s, and should be %s: %s", c.order, *run.Verdict, c.truth, run.Summary)
	case run.Counting.StartUnknown && !hung:
		f.add(wrongVerdicts, "%s counts as UNKNOWN, though its source answered at opening", c.order)
	}
}

// judgeReceipts wants one receipt for a run, the same wherever and whenever it was seen. Only a late forbidden span is cause for another.
func (f findings) judgeReceipts(h history, o outcome) {
	logged, allowed := map[readback.RunID][]readback.Receipt{}, map[readback.RunID]int{}
	for _, c := range h.claims {
		if c.late {
			allowed[c.id] = 2
		}
	}
	for _, leaf := range o.logged {
		if logged[leaf.run] = append(logged[leaf.run], leaf.Receipt); len(logged[leaf.run]) > max(1, allowed[leaf.run]) {
			f.add(secondReceipts, "run %s has the leaves %+v", leaf.run, logged[leaf.run])
		}
	}
	same := func(a, b readback.Receipt) bool {
		return a.Digest == b.Digest && a.Leaf == b.Leaf && a.Verdict == b.Verdict
	}
	for id, run := range o.runs {
		if n := len(run.Receipts); run.Verdict != nil && (n == 0 || run.Receipts[n-1].Verdict != *run.Verdict || !slices.EqualFunc(run.Receipts, logged[id], same)) {
			f.add(secondReceipts, "run %s is %s, with the receipts %+v, and the log has %+v", id, *run.Verdict, run.Receipts, logged[id])
		}
	}
	for _, s := range h.shown {
		if !slices.ContainsFunc(logged[s.run], func(kept readback.Receipt) bool { return same(kept, s.Receipt) }) {
			f.add(secondReceipts, "run %s showed %+v, and the log has %+v", s.run, s.Receipt, logged[s.run])
		}
	}
}

func (f findings) judgeLog(h history, o outcome) {
	if o.auditErr != nil {
		f.add(forks, "%v", o.auditErr)
	}
	if len(h.checkpoints) == 0 {
		f.add(forks, "no checkpoint was seen, so a fork could not be")
	}
	for _, c := range h.checkpoints {
		if c.Size >= uint64(len(o.roots)) || o.roots[c.Size] != c.Root {
			f.add(forks, "the log does not begin with the checkpoint of %d leaves", c.Size)
		}
	}
}

func (f findings) judgeCounts(h history, o outcome) {
	want := rpc.Stats{Runs: uint64(len(h.claims)), Spans: uint64(len(h.traces)) * spansPerBatch}
	for _, run := range o.runs {
		want.Receipts += uint64(len(run.Receipts))
	}
	if o.stats != want {
		f.add(miscounts, "the stats are %+v, and should be %+v", o.stats, want)
	}
	if uint64(len(o.logged)) != want.Receipts {
		f.add(miscounts, "the log has %d receipts, and the runs %d", len(o.logged), want.Receipts)
	}
	kept := map[string]readback.Counts{}
	for _, standing := range o.family.Registrations {
		kept[standing.Versions["model"]] = standing.Counts
	}
	if want := recount(o.runs); !maps.Equal(kept, want) {
		f.add(miscounts, "the family counts %+v, and its runs give %+v", kept, want)
	}
}

// recount sorts the runs by model. Each was claimed as done, so each failure is a false done.
func recount(runs map[readback.RunID]readback.Run) map[string]readback.Counts {
	all := map[string]readback.Counts{}
	for _, run := range runs {
		if run.Verdict == nil {
			continue
		}
		counts := all[run.Versions["model"]]
		counts.Runs++
		switch {
		case *run.Verdict == readback.Refuted:
			counts.Failures++
			counts.FalseDone++
		case *run.Verdict == readback.Unknown || run.Counting.StartUnknown:
			counts.Unknown++
		default:
			counts.Verified++
		}
		all[run.Versions["model"]] = counts
	}
	return all
}
