package writer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/readback/readback/internal/record"
)

// 16 MiB, at which a new run needs a lookup once in 500,000 times among a million
// stored runs, and once in 25 among ten million.
const (
	knownBits   = 1 << 27
	knownHashes = 5
)

// knownHandles spares new runs the lookup in the store. It can only err towards looking.
type knownHandles struct {
	mu     sync.Mutex
	filter *bloom.BloomFilter
	loaded bool
}

func newKnownHandles() *knownHandles { return &knownHandles{filter: bloom.New(knownBits, knownHashes)} }

func (k *knownHandles) add(handles ...record.Handle) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, h := range handles {
		k.filter.Add(h[:])
	}
}

func (k *knownHandles) mayHave(h record.Handle) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.loaded || k.filter.Test(h[:])
}

// load adds the stored handles, while the writer is already at work.
func (k *knownHandles) load(ctx context.Context, store Store, log *slog.Logger) error {
	for {
		err := store.EachHandle(ctx, func(h record.Handle) { k.add(h) })
		if err == nil {
			break
		}
		if !Pause(ctx, time.Second) {
			return nil
		}
		log.Warn("loading the run index again", "cause", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.loaded = true
	return nil
}

// MayHave is false only if no run, in memory or in the store, is known by the handle.
func (w *Term) MayHave(h record.Handle) bool { return w.known.mayHave(h) }
