// Package gather lets many callers share one costly operation, such as a synced insert.
package gather

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"
)

// ErrFull means that too much is waiting already. Nothing was taken: wait a moment and try again.
var ErrFull = errors.New("the queue is full")

// Group runs one flush at a time, over all the items that arrived during the
// previous one. A lone caller pays for one flush only, and batches grow with the load.
//
// A flush runs on the goroutine of one of its callers, so a Group needs no closing.
type Group[T, R any] struct {
	flush   func(context.Context, iter.Seq[T]) (R, error)
	linger  Linger
	limit   int
	timeout time.Duration
	// turn is held for the length of a flush.
	turn chan struct{}
	// joined wakes a flush that lingers.
	joined chan struct{}
	// crowd is how many callers were in the last flush, or waiting when it ended. It belongs to the turn.
	crowd int

	mu   sync.Mutex
	next *batch[T, R]
}

type batch[T, R any] struct {
	items   []T
	weight  int
	callers int
	done    chan struct{}
	result  R
	err     error
}

// New makes a group in which items up to a total weight of limit may wait.
// The context given to flush ends after timeout, and not with any caller's.
func New[T, R any](limit int, timeout time.Duration, flush func(context.Context, []T) (R, error)) *Group[T, R] {
	return NewLingering(limit, timeout, Linger{}, func(ctx context.Context, items iter.Seq[T]) (R, error) { return flush(ctx, slices.Collect(items)) })
}

// Linger bounds a flush's wait for more callers.
type Linger struct {
	Time time.Duration
	// Weight makes a flush worth its cost. Later callers then prepare their items while it runs.
	Weight int
}

// NewLingering is [New] for a flush that costs much whatever its size, and whose callers soon come back with more.
// The flush is given items as they arrive, and must take them all to succeed. They end once
// as many callers have come as the last flush saw, or at either bound of linger.
func NewLingering[T, R any](limit int, timeout time.Duration, linger Linger, flush func(context.Context, iter.Seq[T]) (R, error)) *Group[T, R] {
	return &Group[T, R]{flush: flush, limit: limit, timeout: timeout, linger: linger, turn: make(chan struct{}, 1), joined: make(chan struct{}, 1)}
}

// Do returns the outcome of a flush that held item, and whose items ended after the call.
// All callers of that flush share the result, and must not change it.
//
// An item heavier than the limit is taken when nothing else waits. If ctx ends
// first, the item may be flushed all the same, so it must not be changed afterwards.
// The one caller that runs the flush returns only when it is over.
func (g *Group[T, R]) Do(ctx context.Context, item T, weight int) (R, error) {
	var none R
	if err := ctx.Err(); err != nil {
		return none, err
	}
	b, err := g.join(item, weight)
	if err != nil {
		return none, err
	}
	select {
	case <-b.done:
	case g.turn <- struct{}{}:
		g.run(ctx, b)
	case <-ctx.Done():
		g.leave(b)
		return none, ctx.Err()
	}
	return b.result, b.err
}

func (g *Group[T, R]) join(item T, weight int) (*batch[T, R], error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.next == nil {
		g.next = &batch[T, R]{done: make(chan struct{})}
	} else if g.next.weight+weight > g.limit {
		return nil, ErrFull
	}
	b := g.next
	b.items = append(b.items, item)
	b.weight += weight
	b.callers++
	select {
	case g.joined <- struct{}{}:
	default:
	}
	return b, nil
}

// leave drops a batch that has lost all its callers: nobody would flush it, and it could fill the queue for good.
func (g *Group[T, R]) leave(b *batch[T, R]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if b.callers--; b.callers == 0 && g.next == b {
		g.next = nil
	}
}

// run flushes b, unless an earlier holder of the turn has, and gives the turn up.
func (g *Group[T, R]) run(ctx context.Context, b *batch[T, R]) {
	defer func() { <-g.turn }()
	g.mu.Lock()
	waiting := g.next == b
	g.mu.Unlock()
	if !waiting {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.timeout)
	defer cancel()
	// Should flush panic or leave items out, the other callers must not take that for success.
	b.err = errors.New("the flush did not finish")
	defer g.finish(b)
	whole := false
	result, err := g.flush(ctx, func(yield func(T) bool) { whole = g.feed(b, yield) })
	if whole || err != nil {
		b.result, b.err = result, err
	}
}

// feed yields b's items and closes it to more.
func (g *Group[T, R]) feed(b *batch[T, R], yield func(T) bool) (whole bool) {
	patience := time.NewTimer(g.linger.Time)
	defer patience.Stop()
	for fed, late := 0, false; ; {
		g.mu.Lock()
		fresh := b.items[fed:]
		enough := late || len(b.items) >= g.crowd || b.weight >= g.linger.Weight
		if enough {
			g.next = nil
		}
		g.mu.Unlock()
		for _, item := range fresh {
			if !yield(item) {
				return false
			}
		}
		if fed += len(fresh); enough {
			return true
		}
		select {
		case <-g.joined:
		case <-patience.C:
			late = true
		}
	}
}

func (g *Group[T, R]) finish(b *batch[T, R]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.next == b {
		g.next = nil
	}
	if g.crowd = len(b.items); g.next != nil {
		g.crowd += len(g.next.items)
	}
	close(b.done)
}
