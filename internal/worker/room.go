package worker

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/reading"
)

// countedParts makes a reading large when the earlier evidence that it is compared with is.
type countedParts struct{ blob.Parts }

func (p countedParts) GetPart(ctx context.Context, run readback.RunID, digest string, index uint16) ([]byte, error) {
	data, err := p.Parts.GetPart(ctx, run, digest, index)
	if err == nil && len(data) >= reading.SmallBytes {
		err = verifiers.NeedRoom(ctx)
	}
	return data, err
}
