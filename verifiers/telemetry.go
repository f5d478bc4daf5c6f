package verifiers

import (
	"context"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/telemetry"
)

// observe times a read, whose evidence is e once end is called. It counts neither a read
// that was called off nor one that lacks another source, whose own failure is counted.
func observe(ctx context.Context, source *contract.Source, needs []readback.Evidence, e *readback.Evidence) (end func()) {
	began, span := time.Now(), telemetry.Step(ctx, "source read")
	return func() {
		defer span.End()
		span.Set(telemetry.KeySource, source.Name)
		span.Set(telemetry.KeyRung, string(source.Rung.Name))
		if ctx.Err() != nil || unresolvedNeed(source, needs) >= 0 {
			return
		}
		telemetry.From(ctx).Read(e, began)
		if !e.Resolved {
			span.Fail(string(e.Reason))
		}
	}
}

// unresolvedNeed gives the index of the first evidence that the source lacks, or -1.
func unresolvedNeed(source *contract.Source, needs []readback.Evidence) int {
	return slices.IndexFunc(needs, func(e readback.Evidence) bool { return !e.Resolved && slices.Contains(source.Needs, e.Name) })
}
