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
)

// laneKey names one rung of a source. They share no slots, even on one origin.
// With no source it names a contract, whose lane has the room for its large readings.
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

// enter waits, first come first served, until a read with so many requests at once may begin.
func (ls *lanes) enter(ctx context.Context, key laneKey, requests int64) (done func(), _ error) {
	l := ls.join(key)
	if err := l.all.Acquire(ctx, requests); err != nil {
		ls.part(key, l)
		return nil, err
	}
	if err := l.brisk.Acquire(ctx, requests); err != nil {
		l.all.Release(requests)
		ls.part(key, l)
		return nil, err
	}
	slow := time.AfterFunc(ls.patience, func() { l.brisk.Release(requests) })
	return func() {
		if slow.Stop() {
			l.brisk.Release(requests)
		}
		l.all.Release(requests)
		ls.part(key, l)
	}, nil
}

func (ls *lanes) join(key laneKey) *lane {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.open[key]
	if l == nil {
		l = &lane{brisk: semaphore.NewWeighted(ls.brisk), all: semaphore.NewWeighted(ls.all), large: semaphore.NewWeighted(largeReadingsOfContract)}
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
