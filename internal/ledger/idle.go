package ledger

import (
	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/promotion"
)

// withIdleness takes an unstaged revision out of the counts if its agent did nothing and said nothing, as when it was only asked a question.
// Once a run has been judged, undoing the work does not take that back.
func withIdleness(next *record.Record, j readback.Judgement) readback.Judgement {
	// Revoking an agent must not take its runs out of the counts.
	silent := next.Revoked == "" && (next.Claim == nil || next.Claim.Inferred == readback.InferredFromStop)
	if j.Idle && silent && len(next.Receipts) == 0 && !next.Convicted() && !next.Negative {
		j.Verdict, j.Cause, next.Counting = readback.Unknown, readback.CauseIdle, promotion.Idle(next.Counting)
	}
	return j
}
