package writer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/readback/readback/internal/record"
)

const (
	// filterRuns is how many runs share a filter, which takes 6 MiB. A run has two handles, and seldom more.
	// Each full filter then causes one needless lookup in 50,000, or one in 2,000 if its runs have three.
	filterRuns   = 1 << 20
	bitsPerRun   = 48
	filterHashes = 10
	// A filter is saved so many times while it fills, which bounds the handles that a new writer reads.
	savesPerFilter = 16
	saveCheckEvery = 5 * time.Second
)

// canary is in every filter. One that was saved under another hash function does not seem to have it.
var canary = []byte("readback")

// knownHandles spares new runs the lookup in the store. It can only err towards looking.
// Each range of positions has a filter of its own, so none gets fuller than planned.
type knownHandles struct {
	store Store
	runs  uint64 // for each filter

	mu      sync.Mutex
	filters map[uint64]*bloom.BloomFilter // by their first position
	loaded  bool
	// opened is the position of the newest run that this term has committed.
	opened uint64

	// saved is the position through which the store has the filters. Only [knownHandles.keep] touches it.
	saved uint64
}

func newKnownHandles(store Store, runs uint64) *knownHandles {
	return &knownHandles{store: store, runs: runs, filters: map[uint64]*bloom.BloomFilter{}}
}

// filterOf is called with the lock held.
func (k *knownHandles) filterOf(position uint64) *bloom.BloomFilter {
	first := position - position%k.runs
	if k.filters[first] == nil {
		k.filters[first] = bloom.New(uint(k.runs*bitsPerRun), filterHashes).Add(canary)
	}
	return k.filters[first]
}

func (k *knownHandles) add(position uint64, handles ...record.Handle) {
	k.mu.Lock()
	defer k.mu.Unlock()
	filter := k.filterOf(position)
	for _, h := range handles {
		filter.Add(h[:])
	}
}

// reach notes that this term has committed a run at the position, and added its handles and those of the term's earlier runs.
func (k *knownHandles) reach(position uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.opened = max(k.opened, position)
}

func (k *knownHandles) mayHave(h record.Handle) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, filter := range k.filters {
		if filter.Test(h[:]) {
			return true
		}
	}
	return !k.loaded
}

// keep loads the filters, while the writer is already at work, and then saves them as they fill.
// Sync must wait until the store has all that was committed.
func (k *knownHandles) keep(ctx context.Context, sync func(context.Context) error, log *slog.Logger) error {
	for err := k.load(ctx); err != nil; err = k.load(ctx) {
		if !Pause(ctx, time.Second) {
			return nil
		}
		log.Warn("loading the run index again", "cause", err)
	}
	for failing := false; Pause(ctx, saveCheckEvery); {
		err := k.save(ctx, sync)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("saving the run index is held up; trying again", "cause", err)
		}
		failing = err != nil
	}
	return nil
}

// load takes the saved filters as far as they leave no gap, and then the handles of the runs after them.
func (k *knownHandles) load(ctx context.Context) error {
	for first := uint64(0); first == 0 || k.saved == first-1; first += k.runs {
		through, data, err := k.store.HandleFilter(ctx, first)
		if err != nil {
			return err
		}
		if !k.merge(first, data) {
			break
		}
		k.saved = through
	}
	if err := k.store.EachHandle(ctx, k.saved, func(position uint64, h record.Handle) { k.add(position, h) }); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.loaded = true
	return nil
}

// merge reports whether the data is a filter such as this server makes.
func (k *knownHandles) merge(first uint64, data []byte) bool {
	var saved bloom.BloomFilter
	if len(data) == 0 || saved.UnmarshalBinary(data) != nil || !saved.Test(canary) {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.filterOf(first).Merge(&saved) == nil
}

func (k *knownHandles) save(ctx context.Context, sync func(context.Context) error) error {
	k.mu.Lock()
	opened := k.opened
	k.mu.Unlock()
	if opened < k.saved+k.runs/savesPerFilter {
		return nil
	}
	// If the journal were lost, the positions that the store lacks would go to other runs.
	if err := sync(ctx); err != nil {
		return err
	}
	for k.saved < opened {
		next := k.saved + 1
		first := next - next%k.runs
		through := min(opened, first+k.runs-1)
		k.mu.Lock()
		filter := k.filterOf(first).Copy()
		k.mu.Unlock()
		data, err := filter.MarshalBinary()
		if err == nil {
			err = k.store.SaveHandleFilter(ctx, first, through, data)
		}
		if err != nil {
			return err
		}
		k.saved = through
	}
	return nil
}

// MayHave is false only if no run, in memory or in the store, is known by the handle.
func (w *Term) MayHave(h record.Handle) bool { return w.known.mayHave(h) }
