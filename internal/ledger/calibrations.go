package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/promotion/negatives"
)

// caseChunk keeps a command within one journal message.
const caseChunk = 1000

// calibrations owns the record of each verifier, which is a contract's version under one version of the rules.
type calibrations struct {
	totals   writer.Table[Calibrated]           // by verifierKey
	replayed writer.Table[[]promotion.Replayed] // by verifierKey
	cases    caseTable
}

// Calibrated is how many distinct negatives a verifier has met, and how many of them it accepted.
type Calibrated struct {
	Negatives int `json:"negatives"`
	Accepted  int `json:"accepted"`
	// Overturned are those of both that came from reviews.
	Overturned int `json:"overturned,omitzero"`
}

// A caseBatch is cases of one contract, as judged under one version of the rules.
type caseBatch struct {
	ContractDigest, Semantics string
	Cases                     []negatives.Case
}

// keysOf names a case among all of its verifier's, and among those of its kind. Two kinds may give the same case.
func (b caseBatch) keysOf(c negatives.Case) (pooled, ofKind string) {
	pooled = verifierKey(b.ContractDigest, b.Semantics) + " " + c.ID
	return pooled, fmt.Sprintf("%s %.8x", pooled, sha256.Sum256([]byte(c.Kind)))
}

func (b caseBatch) keys() (keys []string) {
	for _, c := range b.Cases {
		pooled, ofKind := b.keysOf(c)
		keys = append(keys, pooled, ofKind)
	}
	return keys
}

type casesCounted struct {
	Added int
	Total Calibrated
}

// countCase gives what a case adds to the counts, each 0 or 1. One that was ever accepted stays so.
func (cs *calibrations) countCase(t *writer.Tx, key string, accepted bool, stored storedCases) (cases, accepts int) {
	was, seen := cs.cases.get(key, stored)
	if !seen {
		cases = 1
	}
	if accepted && !was {
		accepts = 1
	}
	if cases+accepts > 0 {
		cs.putCase(t, key, accepted)
	}
	return cases, accepts
}

// countCases counts each case once in all, and once for its kind. stored must not be outdated.
func (cs *calibrations) countCases(t *writer.Tx, b caseBatch, stored storedCases) casesCounted {
	verifier := verifierKey(b.ContractDigest, b.Semantics)
	before, _ := cs.totals.Get(verifier)
	kindsBefore, _ := cs.replayed.Get(verifier)
	total, kinds := before, slices.Clone(kindsBefore)
	for _, c := range b.Cases {
		pooled, ofKind := b.keysOf(c)
		cases, accepts := cs.countCase(t, pooled, c.Accepted, stored)
		total.Negatives, total.Accepted = total.Negatives+cases, total.Accepted+accepts
		if c.Kind == "" {
			continue
		}
		i := slices.IndexFunc(kinds, func(k promotion.Replayed) bool { return k.Kind == c.Kind })
		if i < 0 {
			i, kinds = len(kinds), append(kinds, promotion.Replayed{Kind: c.Kind})
		}
		cases, accepts = cs.countCase(t, ofKind, c.Accepted, stored)
		kinds[i].Cases, kinds[i].Accepted = kinds[i].Cases+cases, kinds[i].Accepted+accepts
	}
	cs.sweepCases(t)
	if total != before {
		cs.totals.Put(verifier, total)
	}
	if !slices.Equal(kinds, kindsBefore) {
		cs.replayed.Put(verifier, kinds)
	}
	return casesCounted{Added: total.Negatives - before.Negatives, Total: total}
}

// leaks gives the kinds of replay of which a verifier has accepted any.
func (cs *calibrations) leaks(verifier string) []promotion.Replayed {
	kinds, _ := cs.replayed.Get(verifier)
	return slices.DeleteFunc(slices.Clone(kinds), func(k promotion.Replayed) bool { return k.Accepted == 0 })
}

var opCountCases = define("count_cases", func(ctx context.Context, w *term, b caseBatch) (casesCounted, error) {
	for {
		stored, err := w.lookUpCases(ctx, b.keys())
		if err != nil {
			return casesCounted{}, err
		}
		counted, err := submit(ctx, w, nil, func(t *tx) (casesCounted, error) {
			if t.calibrations.cases.outdates(stored) {
				return casesCounted{}, errRevised
			}
			return t.calibrations.countCases(t.Tx, b, stored), nil
		})
		if !errors.Is(err, errRevised) {
			return counted, err
		}
	}
})

// CountCases adds replayed negatives to a verifier's record, and says how many were new.
// The accepted ones go first, so that an interruption can never flatter the verifier.
func (l *Ledger) CountCases(ctx context.Context, digest, semantics string, cases []negatives.Case) (added int, total Calibrated, err error) {
	var accepted, caught []negatives.Case
	for _, c := range cases {
		if c.Accepted {
			accepted = append(accepted, c)
		} else {
			caught = append(caught, c)
		}
	}
	for rest := slices.Concat(accepted, caught); ; {
		n := min(len(rest), caseChunk)
		counted, err := opCountCases.Call(ctx, l.node, caseBatch{digest, semantics, rest[:n]})
		added += counted.Added
		if rest = rest[n:]; err != nil || len(rest) == 0 {
			return added, counted.Total, err
		}
	}
}

// liveCase is what a receipt adds to its verifier's record. Its zero value adds nothing.
type liveCase struct {
	batch  caseBatch
	stored storedCases
}

// liveCaseOf prepares, outside the loop, the counting of a revision that has just been signed.
func (w *term) liveCaseOf(ctx context.Context, r *record.Record) (live liveCase, err error) {
	judgement := readback.Judgement{Verdict: *r.Verdict, Checks: r.Checks, Sources: r.Sources, Change: r.Change}
	if r.Cause == readback.CauseAlreadyTrue || r.Cause == readback.CauseUnobserved {
		judgement.Verdict = readback.Verified // the checks accepted it, and they are what a negative tests
	}
	// Reading one run again and again must not earn anything.
	reread := len(r.Receipts) > 1 && judgement.Verdict != readback.Verified
	if !r.Negative || reread || !negatives.Definite(judgement) {
		return live, nil
	}
	judgement.Sources, err = r.WithValues(ctx, w.Store, r.Sources)
	switch lost := errors.Is(err, blob.ErrDamaged); {
	case lost && judgement.Verdict != readback.Verified:
		return live, nil // it may be a copy
	case err != nil && !lost:
		return live, err
	}
	found, _ := negatives.CaseOf(taskUnder(r, w.committedContract(r)), judgement)
	live.batch = caseBatch{r.ContractDigest, r.Rules(), []negatives.Case{found}}
	live.stored, err = w.lookUpCases(ctx, live.batch.keys())
	return live, err
}

// issueCounted commits a receipt together with its case, so that no crash can part them.
func (t *tx) issueCounted(s signed, live liveCase) error {
	if live.batch.Cases == nil {
		return t.issue(s)
	}
	if t.calibrations.cases.outdates(live.stored) {
		return errRevised
	}
	if err := t.issue(s); err != nil {
		return err
	}
	t.calibrations.countCases(t.Tx, live.batch, live.stored)
	return nil
}

// taskUnder names the run's objective. All runs whose task cannot be worked out share one.
func taskUnder(r *record.Record, c *contract.Contract) string {
	task, _ := c.Task(contract.Facts{Key: r.Key, OpenedAt: r.OpenedAt, Params: r.Params})
	return string(task)
}

// countFalseAccept adds a run whose VERIFIED has just been overturned to its contract's negatives, once.
// A negative is among them already.
func (cs *calibrations) countFalseAccept(r *record.Record) {
	before := slices.ContainsFunc(r.Reviews[:len(r.Reviews)-1], func(review readback.Review) bool {
		return review.Action == readback.ReviewOverturn && r.Receipts[review.Reviewed-1].Verdict == readback.Verified
	})
	if before || r.Negative {
		return
	}
	key := verifierKey(r.ContractDigest, r.Semantics)
	counts, _ := cs.totals.Get(key)
	counts.Negatives++
	counts.Accepted++
	counts.Overturned++
	cs.totals.Put(key, counts)
}

func verifierKey(digest, semantics string) string { return digest + " " + semantics }
