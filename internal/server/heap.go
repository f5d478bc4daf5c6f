package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const floorBytes = 64 << 20

// heapFloor is counted by the garbage collector and never touched. With only a small live heap, a busy server would
// collect dozens of times a second. Unlike a higher GOGC, this costs at most its own size in garbage, however large the heap is.
var heapFloor = sync.OnceValue(func() []byte { return make([]byte, floorBytes) })

// heapCeiling leaves the rest of a GiB to the embedded engine.
const heapCeiling = floorBytes + 420<<20

// LimitHeap has the collector keep the whole process under a ceiling until ctx ends, unless GOMEMLIMIT names one.
// A fixed limit would have it run without pause once that much is in use, so the ceiling stays a quarter above what is.
func LimitHeap(ctx context.Context) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for set := int64(0); ; {
		metrics.Read(inUse)
		used := int64(inUse[0].Value.Uint64() + inUse[1].Value.Uint64()) //nolint:gosec // No heap has 2^63 bytes.
		// Setting it stops the world.
		if limit := max(heapCeiling, used+used/4); limit != set {
			debug.SetMemoryLimit(limit)
			set = limit
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
