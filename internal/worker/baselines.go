package worker

import (
	"context"
	"errors"

	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/receipts"
)

// fetchBaselines gives each of the task's baselines its value, unless that is gone for good.
func (w *Worker) fetchBaselines(ctx context.Context, task reading.Task) error {
	for i := range task.Facts.Baselines {
		b := &task.Facts.Baselines[i]
		salt, kept := task.BaselineSalts[b.Run]
		if !kept {
			continue
		}
		if b.Value == nil {
			value, err := blob.Get(ctx, w.parts, b.Run, salt, b.Digest)
			if errors.Is(err, blob.ErrDamaged) {
				continue
			} else if err != nil {
				return err
			}
			b.Value = value
		}
		b.Compared = receipts.Digest(task.Salt, b.Value)
	}
	return nil
}
