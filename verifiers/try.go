package verifiers

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
)

// Try judges a contract with no server, and reads once. If there is a task, it is done after a
// reading at opening, as in a run. With none, the work is taken to be done already.
func (v *Verifier) Try(ctx context.Context, c *contract.Contract, facts contract.Facts, claim readback.Claim, task func() error) (readback.Judgement, error) {
	facts.OpenedAt = v.config.Clock.Now().UTC()
	decide := func() []readback.Evidence {
		claim.At, facts.Claim = v.config.Clock.Now().UTC(), &claim
		return v.Read(ctx, c, facts)
	}
	if task == nil {
		if c.ReadsAtOpening() {
			facts.Before = v.ReadBefore(ctx, c, facts)
		}
		sources := decide()
		return c.Judge(facts, sources), nil
	}
	opening := facts
	opening.Opening = true
	start := v.Read(ctx, c, opening)
	if facts.Before = c.Before(start); ctx.Err() != nil {
		return readback.Judgement{}, context.Cause(ctx)
	}
	if err := task(); err != nil {
		return readback.Judgement{}, err
	}
	sources := decide()
	return c.JudgeRun(facts, contract.Opening{Sources: start}, sources), nil
}
