package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/blob"
	"github.com/readback/readback/negatives"
)

// caseChunk keeps a command within one journal message.
const caseChunk = 2000

// Calibrated is how many distinct negatives a verifier has met, and how many of them it accepted.
type Calibrated struct {
	Negatives int `json:"negatives"`
	Accepted  int `json:"accepted"`
}

// A caseBatch is cases of one contract, as judged under one version of the rules.
type caseBatch struct {
	ContractDigest, Semantics string
	Cases                     []negatives.Case
}

func (b caseBatch) verifier() string { return verifierKey(b.ContractDigest, b.Semantics) }

func (b caseBatch) keys() []string {
	keys := make([]string, len(b.Cases))
	for i, c := range b.Cases {
		keys[i] = b.verifier() + " " + c.ID
	}
	return keys
}

type casesCounted struct {
	Added int
	Total Calibrated
}

// countCases counts each case once. One that was ever accepted stays so. stored must not be outdated.
func (t *tx) countCases(b caseBatch, stored storedCases) casesCounted {
	var more Calibrated
	for i, key := range b.keys() {
		was, seen := t.cases.get(key, stored)
		worse := b.Cases[i].Accepted && !was
		if !seen {
			more.Negatives++
		}
		if worse {
			more.Accepted++
		}
		if !seen || worse {
			t.putCase(key, worse)
		}
	}
	t.sweepCases()
	total, _ := t.calibrated.get(b.verifier())
	if more != (Calibrated{}) {
		total.Negatives += more.Negatives
		total.Accepted += more.Accepted
		t.calibrated.put(b.verifier(), total)
	}
	return casesCounted{Added: more.Negatives, Total: total}
}

var opCountCases = define("count_cases", func(ctx context.Context, w *writer, b caseBatch) (casesCounted, error) {
	for {
		stored, err := w.lookUpCases(ctx, b.keys())
		if err != nil {
			return casesCounted{}, err
		}
		counted, err := submit(ctx, w, nil, func(t *tx) (casesCounted, error) {
			if t.cases.outdates(stored) {
				return casesCounted{}, errRevised
			}
			return t.countCases(b, stored), nil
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
		counted, err := opCountCases.call(ctx, l, caseBatch{digest, semantics, rest[:n]})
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
func (w *writer) liveCaseOf(ctx context.Context, r *Record) (live liveCase, err error) {
	judgement := readback.Judgement{Verdict: *r.Verdict, Checks: r.Checks, Sources: r.Sources}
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
	found, _ := negatives.CaseOf(r.TaskUnder(w.committedContract(r)), judgement)
	live.batch = caseBatch{r.ContractDigest, r.Semantics, []negatives.Case{found}}
	live.stored, err = w.lookUpCases(ctx, live.batch.keys())
	return live, err
}

// issueCounted commits a receipt together with its case, so that no crash can part them.
func (t *tx) issueCounted(s signed, live liveCase) error {
	if live.batch.Cases == nil {
		return t.issue(s)
	}
	if t.cases.outdates(live.stored) {
		return errRevised
	}
	if err := t.issue(s); err != nil {
		return err
	}
	t.countCases(live.batch, live.stored)
	return nil
}

// WithValues copies some of the run's evidence, with the values that were too large for the record.
// After an error, those that could not be fetched are still missing.
func (r *Record) WithValues(ctx context.Context, parts blob.Parts, evidence []readback.Evidence) (whole []readback.Evidence, err error) {
	whole = slices.Clone(evidence)
	for i, e := range whole {
		if len(e.Value) > 0 || e.Digest == "" {
			continue
		}
		if whole[i].Value, err = blob.Get(ctx, parts, r.ID, r.Salt, e.Digest); err != nil {
			break
		}
	}
	return whole, err
}

// TaskUnder names the run's objective. All runs whose task cannot be worked out share one.
func (r *Record) TaskUnder(c *contract.Contract) string {
	task, _ := c.Task(contract.Facts{Key: r.Key, OpenedAt: r.OpenedAt, Params: r.Params})
	return string(task)
}
