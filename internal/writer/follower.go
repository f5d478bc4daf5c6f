package writer

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// An insert costs about the same for one row as for a thousand, so a
	// projection gathers for a while unless a query is waiting for it.
	// Under load it gathers for longer: restFactor times as long as the last one took.
	projectEvery   = 500 * time.Millisecond
	longestRest    = 2 * time.Second
	restFactor     = 10
	projectTimeout = time.Minute
	projectRetry   = 250 * time.Millisecond
	syncTimeout    = 10 * time.Second
)

// A follower knows how far the store has followed a journal, and lets queries wait for it.
type follower struct {
	journal *journal
	log     *slog.Logger
	hurry   chan struct{}

	mu        sync.Mutex
	committed uint64
	watermark uint64
	moved     chan struct{} // closed, and replaced, when the watermark moves
}

func newFollower(j *journal, watermark uint64, log *slog.Logger) *follower {
	return &follower{journal: j, log: log, committed: j.last, watermark: watermark, hurry: make(chan struct{}, 1), moved: make(chan struct{})}
}

// follow calls project, which moves the watermark, until ctx ends. It purges the journal below the watermark, at most every so often.
func (f *follower) follow(ctx context.Context, purgeEvery time.Duration, project func(context.Context) error) error {
	tick := time.NewTicker(projectEvery)
	defer tick.Stop()
	var purged uint64
	var purgedAt time.Time
	failing := false
	for {
		select {
		case <-tick.C:
		case <-f.hurry:
		case <-ctx.Done():
			return nil // what is left stays in the journal, for the next writer
		}
		began := time.Now()
		projecting, cancel := context.WithTimeout(ctx, projectTimeout)
		err := project(projecting)
		cancel()
		if err != nil {
			if !failing && ctx.Err() == nil {
				f.log.Warn("ClickHouse is not taking writes; they wait in the journal", "journal", f.journal.name, "cause", err)
			}
			failing = true
			Pause(ctx, projectRetry)
			continue
		}
		tick.Reset(min(max(projectEvery, restFactor*time.Since(began)), longestRest))
		if failing {
			f.log.Info("ClickHouse is taking writes again", "journal", f.journal.name)
			failing = false
		}
		// Only this goroutine writes the watermark. A failed purge is made up for by the next.
		if f.watermark > purged && time.Since(purgedAt) >= purgeEvery && f.purge(ctx) == nil {
			purged, purgedAt = f.watermark, time.Now()
		}
	}
}

// purge outlasts the term by a moment, so that the next need not project the same again.
func (f *follower) purge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return f.journal.purge(ctx, f.watermark+1)
}

// advance is called with the lock held.
func (f *follower) advance(watermark uint64) {
	f.watermark = watermark
	close(f.moved)
	f.moved = make(chan struct{})
}

// sync waits until the store has everything that was committed before the call.
func (f *follower) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	f.mu.Lock()
	target := f.committed
	for f.watermark < target {
		moved := f.moved
		f.mu.Unlock()
		signal(f.hurry)
		select {
		case <-moved:
		case <-ctx.Done():
			return ErrStoreAway
		}
		f.mu.Lock()
	}
	f.mu.Unlock()
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
