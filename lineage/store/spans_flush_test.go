package store

import (
	"context"
	"errors"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// A stuckBatch is one whose server has stopped reading.
type stuckBatch struct {
	driver.Batch
	resumed, aborted chan struct{}
}

func (b stuckBatch) Flush() error { <-b.resumed; return nil }
func (b stuckBatch) Abort() error { close(b.aborted); return nil }

func TestAStuckFlushEndsWithItsContext(t *testing.T) {
	batch := stuckBatch{resumed: make(chan struct{}), aborted: make(chan struct{})}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := flushOrAbort(ctx, batch); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(batch.resumed)
	<-batch.aborted
}
