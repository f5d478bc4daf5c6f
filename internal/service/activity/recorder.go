// Package activity records which calls were refused and when each token was last used.
// A call only updates memory. A [Recorder] writes in batches, and never through the journal.
package activity

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

// The bounds on what one process keeps. Past them, refusals are only counted.
const (
	// KindsPerHour is how many kinds of refusal are told apart in an hour.
	KindsPerHour = 300
	// KindsPerSender is one sender's share of those, so that it cannot hide the others' refusals.
	KindsPerSender = 30
	// maxUnsaved holds while the store is away.
	maxUnsaved = 10 * KindsPerHour
)

const (
	flushEvery   = 5 * time.Second
	flushTimeout = 5 * time.Second
)

var unlisted = rpc.Refusal{Cause: "further refusals, of too many kinds to list"}

// Store keeps what was recorded. Saving the same thing twice must change nothing.
type Store interface {
	SaveRejections(ctx context.Context, process uuid.UUID, rejections []rpc.RefusedCalls) error
	SaveTokenUses(ctx context.Context, uses map[string]time.Time) error
}

// Recorder gathers one process's activity.
type Recorder struct {
	store   Store
	clock   clockwork.Clock
	log     *slog.Logger
	process uuid.UUID

	flushing sync.Mutex

	mu      sync.Mutex
	hour    time.Time
	kinds   map[rpc.Refusal]*rpc.RefusedCalls // of that hour
	shares  map[string]int
	unsaved map[*rpc.RefusedCalls]bool

	usesMu      sync.Mutex // apart from mu, so that good calls never wait for bad ones
	uses        map[string]time.Time
	unsavedUses map[string]time.Time
}

// NewRecorder makes a recorder, which saves nothing until Run or Flush is called.
func NewRecorder(store Store, clock clockwork.Clock, log *slog.Logger) *Recorder {
	return &Recorder{
		store: store, clock: clock, log: log, process: uuid.New(),
		unsaved: map[*rpc.RefusedCalls]bool{}, uses: map[string]time.Time{}, unsavedUses: map[string]time.Time{},
	}
}

// Used notes a token's use, to the minute. Capabilities are left out: there is one for every run.
func (r *Recorder) Used(token readback.Token) {
	if token.Role == readback.RoleCapability {
		return
	}
	minute := r.clock.Now().Truncate(time.Minute)
	r.usesMu.Lock()
	defer r.usesMu.Unlock()
	if minute.After(r.uses[token.Name]) {
		r.uses[token.Name], r.unsavedUses[token.Name] = minute, minute
	}
}

// Refused counts a refusal.
func (r *Recorder) Refused(kind rpc.Refusal) {
	sender := kind.Token
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock.Now()
	if hour := now.Truncate(time.Hour); hour.After(r.hour) {
		r.hour, r.kinds, r.shares = hour, map[rpc.Refusal]*rpc.RefusedCalls{}, map[string]int{}
	} else if now.Before(r.hour) {
		now = r.hour // the clock was set back, and a count must stay in its own hour
	}
	if r.kinds[kind] == nil {
		if len(r.kinds) >= KindsPerHour || r.shares[sender] >= KindsPerSender || len(r.unsaved) >= maxUnsaved {
			kind = unlisted
		} else {
			r.shares[sender]++
		}
	}
	row := r.kinds[kind]
	if row == nil {
		row = &rpc.RefusedCalls{Refusal: kind, First: now}
		r.kinds[kind] = row
	}
	row.Count++
	row.Last, r.unsaved[row] = now, true
}

// Flush saves what has changed. What it fails to save waits for the next time.
func (r *Recorder) Flush(ctx context.Context) error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	return errors.Join(r.flushRejections(ctx), r.flushUses(ctx))
}

func (r *Recorder) flushRejections(ctx context.Context) error {
	var rows []rpc.RefusedCalls
	counts := map[*rpc.RefusedCalls]uint64{}
	r.mu.Lock()
	for row := range r.unsaved {
		rows, counts[row] = append(rows, *row), row.Count
	}
	r.mu.Unlock()
	if err := r.store.SaveRejections(ctx, r.process, rows); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.unsaved, func(row *rpc.RefusedCalls, _ bool) bool { return counts[row] == row.Count })
	return nil
}

func (r *Recorder) flushUses(ctx context.Context) error {
	r.usesMu.Lock()
	uses := maps.Clone(r.unsavedUses)
	r.usesMu.Unlock()
	if err := r.store.SaveTokenUses(ctx, uses); err != nil {
		return err
	}
	r.usesMu.Lock()
	defer r.usesMu.Unlock()
	maps.DeleteFunc(r.unsavedUses, func(name string, minute time.Time) bool { return uses[name].Equal(minute) })
	return nil
}

// Run flushes every few seconds, and once more when ctx ends.
func (r *Recorder) Run(ctx context.Context) error {
	// Real time: this paces the store, and must go on while a given clock stands still.
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-ticker.C:
		}
		if err := r.Flush(context.WithoutCancel(ctx)); err != nil {
			r.log.Warn("could not save refused calls and token use", "cause", err)
		}
	}
	return nil
}
