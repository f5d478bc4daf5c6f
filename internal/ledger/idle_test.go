package ledger

import (
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
)

func TestOnlyASilentAgentIsIdle(t *testing.T) {
	done := func(inferred readback.Inference) *readback.Claim {
		return &readback.Claim{Status: readback.StatusDone, Inferred: inferred}
	}
	for name, c := range map[string]struct {
		run  readback.Run
		idle bool
	}{
		"no claim":           {readback.Run{}, true},
		"a stop":             {readback.Run{Claim: done(readback.InferredFromStop)}, true},
		"a stated done":      {readback.Run{Claim: done("")}, false},
		"an exit status":     {readback.Run{Claim: done(readback.InferredFromExit)}, false},
		"a second attempt":   {readback.Run{Claim: done(readback.InferredFromStop), Receipts: make([]readback.Receipt, 1)}, false},
		"a revoked agent":    {readback.Run{Revoked: "bot"}, false},
		"a planted negative": {readback.Run{Opening: readback.Opening{Negative: true}}, false},
	} {
		j := withIdleness(&record.Record{Run: c.run}, readback.Judgement{Verdict: readback.Refuted, Idle: true})
		if idle := j.Cause == readback.CauseIdle; idle != c.idle || (j.Verdict == readback.Refuted) == c.idle {
			t.Errorf("%s with nothing changed: %s (%s); want idle: %v", name, j.Verdict, j.Cause, c.idle)
		}
	}
}
