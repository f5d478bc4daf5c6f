package ledger

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
)

type effectRequest struct {
	By     readback.Token
	Effect readback.EffectRequest
}

// Effect answers a valid request to a run's effect log, once the journal has it.
// Every server's requests pass through the one loop, so no two can take the same share of a quota.
func (l *Ledger) Effect(ctx context.Context, by readback.Token, q readback.EffectRequest) (readback.EffectAnswer, error) {
	return opEffect.Call(ctx, l.node, effectRequest{by, q})
}

var opEffect = define("effect", func(ctx context.Context, w *term, req effectRequest) (readback.EffectAnswer, error) {
	return submit(ctx, w, []record.Handle{record.HandleOf(req.Effect.Run)}, func(t *tx) (readback.EffectAnswer, error) {
		r := t.Run(req.Effect.Run)
		ruling, err := t.ruleOnEffect(r, req.By, req.Effect)
		if err == nil {
			err = t.keepRuling(r, ruling, req.Effect.Operation)
		}
		if err != nil {
			return readback.EffectAnswer{}, err
		}
		return ruling.Answer, nil
	})
})

func (t *tx) ruleOnEffect(r *record.Record, by readback.Token, q readback.EffectRequest) (authority.Ruling, error) {
	switch {
	case r == nil || !authority.CanRead(by, &r.Run):
		return authority.Ruling{}, authority.NoSuchRun(by, q.Run)
	case !authority.SpeaksFor(by, &r.Run):
		return authority.Ruling{}, readback.Forbiddenf("the effects of run %s are for agent %q or the run's capability, not %q", r.ID, r.Agent, by.Name)
	// Only the report of an operation that never had a grant can be judged without the keys and objects.
	case r.Erased && (q.Outcome == "" || slices.ContainsFunc(r.EffectLog, func(e readback.JournalEntry) bool { return e.Granted() && e.Operation == q.Operation })):
		return authority.Ruling{}, errErased(r)
	case q.Outcome != "":
		return authority.Report(&r.Run, by.Name, q, t.Now)
	}
	ruling, err := authority.Ask(&r.Run, by.Name, q, t.contracts.of(r).Forbids(q.Operation), t.Now)
	if ruling.EffectLog != nil {
		err = t.admit(openWork, by, r.OpenedBy, len(r.Bytes()))
	}
	return ruling, err
}

func (t *tx) keepRuling(r *record.Record, ruling authority.Ruling, operation string) error {
	convicts := ruling.Convicts && !slices.ContainsFunc(r.Effects, forbidden)
	if ruling.EffectLog == nil && !convicts && (!ruling.Omitted || r.EffectLogOmits) {
		return nil
	}
	next := r.Revise()
	next.EffectLogOmits = r.EffectLogOmits || ruling.Omitted
	if ruling.EffectLog != nil {
		next.EffectLog = ruling.EffectLog
	}
	if !convicts {
		return t.putRun(next)
	}
	next.Effects = append(slices.Clip(r.Effects), readback.Effect{Name: operation, Forbidden: true, Ungranted: true})
	return t.putEffect(next)
}
