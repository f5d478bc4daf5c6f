package ledger

import (
	"slices"

	"github.com/readback/readback/internal/writer"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/telemetry"
)

// issue numbers a receipt as the log's next leaf, and announces it once it is kept.
func (t *tx) issue(s signed) error {
	s, err := t.log.signAgain(s)
	if err != nil {
		return err
	}
	r := s.record
	r.Receipts[len(r.Receipts)-1].Leaf = t.log.count().Leaves
	if err := t.putRun(r); err != nil {
		return err
	}
	t.monitors.moveBaselines(r)
	t.AfterCommit(func() { telemetry.From(t.term.Context()).Issued(&r.Run) })
	t.log.append(t.Tx, record.Leaf{Kind: record.LeafReceipt, RunPosition: r.Position, Bundle: s.bundle})
	for _, name := range slices.Compact([]string{r.Agent, r.OpenedBy}) {
		if to, _ := t.tokens.Get(name); to.RevokedAt.IsZero() && authority.Covers(to.Token, r.Contract) {
			to.Name = name // a slot's parties need not be tokens
			t.AfterCommit(func() { t.term.announcer.receipt(to.Token, r) })
		}
	}
	return nil
}

// maxUnjudged leaves an acknowledged run the room that its findings need, within [writer.MaxRecord].
const maxUnjudged = 3 << 20

// putRun stages a new or revised record, with all that follows from it.
func (t *tx) putRun(r *record.Record) error {
	old, limit := t.Run(r.ID), writer.MaxRecord
	if old == nil || old.Claim != r.Claim {
		limit = maxUnjudged
	}
	if err := t.StageRun(r, limit); err != nil {
		return err
	}
	if old == nil {
		t.log.countRun(r.Position)
	}
	t.families.recount(old, r)
	t.monitors.followSlot(old, r)
	return nil
}
