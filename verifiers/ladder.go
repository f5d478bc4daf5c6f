package verifiers

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
)

// readSource goes down a source's ladder until a rung answers. Whatever that answer is, it stands.
func (a *attempt) readSource(ctx context.Context, source *contract.Source, needs []readback.Evidence) readback.Evidence {
	if e, ok := a.readAsBefore(ctx, source, needs); ok {
		return e
	}
	e := a.readRung(ctx, source, 0, needs)
	for step := 1; step < len(source.Ladder) && !e.Resolved && ctx.Err() == nil; step++ {
		higher := e
		e = a.readRung(ctx, source.Ladder[step], step, needs)
		e.Tried = slices.Concat(higher.Tried, []readback.Attempt{{Rung: higher.Rung, Reason: higher.Reason, Detail: higher.Detail}})
		e.Blocked = slices.Concat(higher.Blocked, e.Blocked)
		for i, attached := range higher.Attachments {
			higher.Attachments[i].Name = "tried-" + attached.Name
		}
		e.Attachments = append(e.Attachments, higher.Attachments...)
		// The source is worth reading again as soon as any rung is. The limiter holds back the others.
		if !e.Resolved && higher.RetryAt.Before(e.RetryAt) {
			e.RetryAt = higher.RetryAt
		}
	}
	return e
}

// readAsBefore reads a source that was read at opening on the rung that answered then, and on
// no other: the differences between two rungs would pass for the agent's work.
func (a *attempt) readAsBefore(ctx context.Context, source *contract.Source, needs []readback.Evidence) (readback.Evidence, bool) {
	i := slices.IndexFunc(a.facts.Before, func(e readback.Evidence) bool { return e.Name == source.Name && e.Resolved })
	if i < 0 || len(a.facts.Before[i].Tried) >= len(source.Ladder) {
		return readback.Evidence{}, false
	}
	tried := a.facts.Before[i].Tried
	e := a.readRung(ctx, source.Ladder[len(tried)], len(tried), needs)
	for _, higher := range tried {
		higher.Detail = "when the run opened: " + higher.Detail
		e.Tried = append(e.Tried, higher)
	}
	if !e.Resolved && len(source.Ladder) > 1 {
		e.Detail += " (no other rung was tried, as this one was read when the run opened)"
	}
	return e, true
}
