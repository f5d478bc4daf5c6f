// Package gather lets many callers share one costly operation, such as a synced insert.
package gather

import (
	"context"
	"errors"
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
	// Linger, if set before the first call, is how long a flush may wait for most of the callers that the last one
	// saw. It suits a flush that costs much whatever its size, and whose callers soon come back with more.
	Linger time.Duration

	flush   func(context.Context, []T) (R, error)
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
	return &Group[T, R]{flush: flush, limit: limit, timeout: timeout, turn: make(chan struct{}, 1), joined: make(chan struct{}, 1)}
}

// Do returns the outcome of a flush that held item and began after the call.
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
	g.linger(b)
	g.mu.Lock()
	waiting := g.next == b
	if waiting {
		g.next = nil
	}
	g.mu.Unlock()
	if !waiting {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.timeout)
	defer cancel()
	// Should flush panic, the other callers must not take that for success.
	b.err = errors.New("the flush did not finish")
	defer close(b.done)
	b.result, b.err = g.flush(ctx, b.items)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.crowd = len(b.items); g.next != nil {
		g.crowd += len(g.next.items)
	}
}

// linger leaves a quarter of the crowd out, to get their items ready during the flush.
func (g *Group[T, R]) linger(b *batch[T, R]) {
	sparse := func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.next == b && len(b.items) < g.crowd*3/4 && b.weight < g.limit/2
	}
	if g.Linger == 0 || !sparse() {
		return
	}
	for patience := time.After(g.Linger); sparse(); {
		select {
		case <-g.joined:
		case <-patience:
			return
		}
	}
}
