package verifiers

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// briskReads is how many reads of one source run at once while it answers promptly.
	briskReads = 64
	// patience is how long a read counts as brisk. After that it lets another start, so that
	// runs whose reads hang do not hold up runs whose reads of the same source would not.
	patience = 250 * time.Millisecond
	// maxReads is how many reads of one source run at once, however slow they are.
	maxReads = 1024
	// largeReads is how many reads of one source may be past reading.SmallBytes at once. It bounds memory.
	largeReads = 4
)

// laneKey names one rung of a source. They share no slots, even on one origin.
type laneKey struct {
	contractDigest, source string
	step                   int
}

type lane struct {
	brisk, all, large *semaphore.Weighted
	users             int // guarded by lanes.mu
}

// lanes bounds concurrent reads, source by source. A lane exists only while it is in use.
type lanes struct {
	brisk, all int64
	patience   time.Duration

	mu   sync.Mutex
	open map[laneKey]*lane
}

func newLanes(brisk, all int64, patience time.Duration) *lanes {
	return &lanes{brisk: brisk, all: all, patience: patience, open: map[laneKey]*lane{}}
}

// slot is the right to read a source once.
type slot struct {
	// awaitRoom admits the read among the large ones. Only its first call waits.
	awaitRoom func() error
	// leave ends the read.
	leave func()
}

// enter waits, first come first served, until a read with so many requests at once may begin.
// All of them are granted together: a large read that still needed slots could wait for ever
// on reads that wait for its room.
func (ls *lanes) enter(ctx context.Context, key laneKey, requests int64) (slot, error) {
	l := ls.join(key)
	if err := l.all.Acquire(ctx, requests); err != nil {
		ls.part(key, l)
		return slot{}, err
	}
	if err := l.brisk.Acquire(ctx, requests); err != nil {
		l.all.Release(requests)
		ls.part(key, l)
		return slot{}, err
	}
	slow := time.AfterFunc(ls.patience, func() { l.brisk.Release(requests) })
	var large bool
	return slot{
		awaitRoom: sync.OnceValue(func() error {
			err := l.large.Acquire(ctx, 1)
			large = err == nil
			return err
		}),
		leave: func() {
			if large {
				l.large.Release(1)
			}
			if slow.Stop() {
				l.brisk.Release(requests)
			}
			l.all.Release(requests)
			ls.part(key, l)
		},
	}, nil
}

func (ls *lanes) join(key laneKey) *lane {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.open[key]
	if l == nil {
		l = &lane{brisk: semaphore.NewWeighted(ls.brisk), all: semaphore.NewWeighted(ls.all), large: semaphore.NewWeighted(largeReads)}
		ls.open[key] = l
	}
	l.users++
	return l
}

func (ls *lanes) part(key laneKey, l *lane) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(ls.open, key)
	}
}
