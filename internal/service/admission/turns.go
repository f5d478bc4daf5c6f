package admission

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Turns lets only so much work go on at once, and has the rest wait. A token waits behind its own work
// first, and cannot take every turn, so however long its queue is, another token starts at once.
type Turns struct {
	all  *semaphore.Weighted
	each int64

	mu     sync.Mutex
	queues map[string]*queue
}

type queue struct {
	turns *semaphore.Weighted
	// members are at work or waiting.
	members int
}

// NewTurns takes the number of turns, which is at least two.
func NewTurns(n int64) *Turns { return newTurns(n, n-max(1, n/8)) }

func newTurns(all, each int64) *Turns {
	return &Turns{all: semaphore.NewWeighted(all), each: each, queues: map[string]*queue{}}
}

// wanted counts the turns that a token has or waits for.
func (t *Turns) wanted(holder string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q := t.queues[holder]; q != nil {
		return q.members
	}
	return 0
}

// Take waits for a turn, which lasts until end is called. It fails when ctx ends.
func (t *Turns) Take(ctx context.Context, holder string) (end func(), err error) {
	q := t.join(holder)
	if err := q.turns.Acquire(ctx, 1); err != nil {
		t.leave(holder, q)
		return nil, err
	}
	leave := func() {
		q.turns.Release(1)
		t.leave(holder, q)
	}
	if err := t.all.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	return func() {
		t.all.Release(1)
		leave()
	}, nil
}

func (t *Turns) join(holder string) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.queues[holder]
	if q == nil {
		q = &queue{turns: semaphore.NewWeighted(t.each)}
		t.queues[holder] = q
	}
	q.members++
	return q
}

func (t *Turns) leave(holder string, q *queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(t.queues, holder)
	}
}
