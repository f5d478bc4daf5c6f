package ledger

import (
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/receipts"
)

// signed is a revision of a run whose newest receipt has no place in the log yet.
type signed struct {
	record *record.Record
	bundle []byte
	// contract is the run's.
	contract *contract.Contract
}

// sign finishes an unstaged revision with a receipt. A forbidden effect overrules the verdict of the checks.
func (l *signedLog) sign(r *record.Record, c *contract.Contract, verdict readback.Verdict, now time.Time) (signed, error) {
	if slices.ContainsFunc(r.Effects, forbidden) {
		verdict = readback.Refuted
	}
	known := readback.EffectsUnobserved
	if len(r.EffectLog) > 0 {
		known = readback.EffectsJournalled
	} else if len(r.Effects) > 0 || r.Account == readback.AccountGiven {
		known = readback.EffectsSelfReported
	}
	if verdict != readback.Unknown {
		r.Cause = ""
	}
	r.State, r.Verdict = readback.StateFinished, &verdict
	settleRetry(r, now)
	signer := l.signer()
	bundle, digest, err := signer.Sign(receipts.Finding{
		Run: &r.Run, Salt: r.Salt, SubjectDigest: r.SubjectDigest, Semantics: r.Rules(), OpenedUnder: r.Semantics, Start: r.Start, Effects: known, IssuedAt: now,
		Addresses: c.Deployment,
	})
	receipt := readback.Receipt{Digest: digest, Verdict: verdict, Effects: known, KeyID: signer.KeyID(), IssuedAt: now, Retry: r.MayRetry()}
	r.Receipts = append(slices.Clip(r.Receipts), receipt)
	return signed{r, bundle, c}, err
}

// signAgain replaces a receipt whose key was retired while it waited for the loop.
func (l *signedLog) signAgain(s signed) (signed, error) {
	r, last := s.record, len(s.record.Receipts)-1
	receipt := r.Receipts[last]
	if receipt.KeyID == l.signer().KeyID() {
		return s, nil
	}
	r.Receipts = r.Receipts[:last]
	return l.sign(r, s.contract, receipt.Verdict, receipt.IssuedAt)
}
