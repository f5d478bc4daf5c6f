package ledger

import (
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

// signed is a revision of a run whose newest receipt has no place in the log yet.
type signed struct {
	record *record.Record
	bundle []byte
}

// sign finishes an unstaged revision with a receipt. A forbidden effect overrules the verdict of the checks.
func (w *writer) sign(r *record.Record, verdict readback.Verdict, now time.Time) (signed, error) {
	if slices.ContainsFunc(r.Effects, forbidden) {
		verdict = readback.Refuted
	}
	known := readback.EffectsUnobserved
	if len(r.Journal) > 0 {
		known = readback.EffectsJournalled
	} else if len(r.Effects) > 0 || r.Account == readback.AccountGiven {
		known = readback.EffectsSelfReported
	}
	if verdict != readback.Unknown {
		r.Cause = ""
	}
	r.State, r.Verdict = readback.StateFinished, &verdict
	signer := w.signer()
	bundle, digest, err := signer.Sign(receipts.Finding{
		Run: &r.Run, Salt: r.Salt, SubjectDigest: r.SubjectDigest, Semantics: r.Rules(), OpenedUnder: r.Semantics, Start: r.Start, Effects: known, IssuedAt: now,
	})
	receipt := readback.Receipt{Digest: digest, Verdict: verdict, Effects: known, KeyID: signer.KeyID(), IssuedAt: now}
	r.Receipts = append(slices.Clip(r.Receipts), receipt)
	return signed{r, bundle}, err
}

// issue numbers a receipt as the log's next leaf, and announces it once it is kept.
func (t *tx) issue(s signed) error {
	s, err := t.signAgain(s)
	if err != nil {
		return err
	}
	r := s.record
	r.Receipts[len(r.Receipts)-1].Leaf = t.next().Leaves
	if err := t.putRun(r); err != nil {
		return err
	}
	t.moveBaselines(r)
	t.afterCommit = append(t.afterCommit, func() { telemetry.From(t.ctx).Issued(&r.Run) })
	t.appendLeaf(record.Leaf{Kind: record.LeafReceipt, RunPosition: r.Position, Bundle: s.bundle})
	for _, name := range slices.Compact([]string{r.Agent, r.OpenedBy}) {
		if to, _ := t.tokens.get(name); to.RevokedAt.IsZero() && authority.Covers(to.Token, r.Contract) {
			to.Name = name // a slot's parties need not be tokens
			t.afterCommit = append(t.afterCommit, func() { t.announce(to.Token, r) })
		}
	}
	return nil
}

// announce is best effort. Whoever must not miss a verdict asks for the run.
func (w *writer) announce(to readback.Token, r *record.Record) {
	subject := rpc.SubjectReceipts.For(to.Name) + "." + string(r.ID)
	if w.Listeners != nil && w.Listeners(subject) == 0 {
		return
	}
	data, err := wire.Marshal(authority.View(to, views.Shareable(&r.Run)))
	if err == nil {
		err = w.NATS.Publish(subject, data)
	}
	if err != nil {
		w.Log.Warn("announcing a receipt", "run", r.ID, "cause", err)
	}
}
