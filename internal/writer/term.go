package writer

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/telemetry"
)

const (
	queueLength = 8192
	// MaxBatch is the most commands that share one commit.
	MaxBatch = 1024
)

// A Term is one stretch of holding the lease. It never outlives a failure: what
// it remembers may then differ from the journal, so a new one loads afresh.
//
// Only its loop changes the tables and the runs in memory, and only after the journal has the change,
// so a reader never sees what may yet be lost. Outside the loop, hold [Term.RLock] to read them.
type Term struct {
	config *Config
	rules  Rules
	ctx    context.Context
	group  *errgroup.Group
	queue  chan *command

	lease     *lease
	journal   *journal
	projector *projector
	spans     *spanProjector
	known     *knownHandles
	storeAway atomic.Bool

	mu     sync.RWMutex
	state  *State
	memory memory
}

// A command is a function that runs in the writer's loop.
type command struct {
	// handles are the runs that apply may look at, wherever they are kept.
	handles []record.Handle
	apply   func(*Tx) error
	err     error
	done    chan struct{}
}

func newTerm(ctx context.Context, config *Config, lease *lease) *Term {
	w := &Term{config: config, lease: lease, known: newKnownHandles(config.Store, filterRuns), queue: make(chan *command, queueLength), memory: newMemory()}
	w.group, w.ctx = errgroup.WithContext(ctx)
	return w
}

// Context ends with the term.
func (w *Term) Context() context.Context { return w.ctx }

// Go starts work that must end with [Term.Context]. Its error ends the term.
func (w *Term) Go(work func() error) { w.group.Go(work) }

// Now is the time as it is stored.
func (w *Term) Now() time.Time { return w.config.Clock.Now().UTC().Round(0) }

// RLock holds commits back from the tables and the runs in memory.
func (w *Term) RLock() { w.mu.RLock() }

// RUnlock undoes [Term.RLock].
func (w *Term) RUnlock() { w.mu.RUnlock() }

// Submit runs apply in the loop, and returns once the journal has what it staged.
// Handles name the runs that apply may look at, wherever they are kept. After an error, apply may yet run.
func (w *Term) Submit(ctx context.Context, handles []record.Handle, apply func(*Tx) error) error {
	defer telemetry.Step(ctx, "commit").End()
	c := &command{handles: handles, apply: apply, done: make(chan struct{})}
	select {
	case w.queue <- c:
	default:
		return w.AtLimit(telemetry.LedgerQueue, "the ledger's queue is full")
	}
	select {
	case <-c.done:
		return c.err
	case <-w.ctx.Done():
		return errNoWriter
	case <-ctx.Done():
		return fmt.Errorf("waiting for the journal: %w", ctx.Err())
	}
}

func (w *Term) loop() error {
	var waiting []*command
	for {
		if len(waiting) == 0 {
			select {
			case c := <-w.queue:
				waiting = append(waiting, c)
			case <-w.projector.advanced:
				w.evict()
				continue
			case <-w.ctx.Done():
				return nil
			}
		}
		for len(waiting) < MaxBatch && len(w.queue) > 0 {
			waiting = append(waiting, <-w.queue)
		}
		var err error
		if waiting, err = w.commit(waiting); err != nil {
			return err
		}
		w.evict()
	}
}

// commit applies as many commands as fit one journal message, and returns the rest.
func (w *Term) commit(commands []*command) ([]*command, error) {
	t := newTx(w)
	w.lookUp(t, commands)
	t.Now = w.Now()
	n := 0
	for ; n < len(commands) && !t.Full(); n++ {
		if c := commands[n]; c.err == nil {
			c.err = c.apply(t)
		}
	}
	events, err := t.events()
	if err != nil {
		return nil, err
	}
	if !events.Empty() {
		if err := w.journal.append(w.ctx, events); err != nil {
			return nil, err
		}
		w.projector.add(w.journal.last, events, t.size)
		w.remember(events.Runs)
		w.known.reach(t.opened)
	}
	for _, c := range commands[:n] {
		close(c.done)
	}
	for _, f := range t.afterCommit {
		f()
	}
	return commands[n:], nil
}

// remember makes the committed changes visible, and tells the rules of the runs.
func (w *Term) remember(records []*record.Record) {
	w.mu.Lock()
	w.state.commit()
	for _, r := range records {
		w.memory.keep(r)
	}
	w.mu.Unlock()
	for _, r := range records {
		w.known.add(r.Position, r.Handles()...)
		w.rules.Plan(r)
	}
}

// evict forgets the finished runs that the store now has.
func (w *Term) evict() {
	stored := w.projector.takeStored()
	if len(stored) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range stored {
		if r.AtEnd() {
			w.memory.forget(r)
		}
	}
}

// Backlog is what the writer has taken on and not finished.
type Backlog struct {
	// Commands wait for the loop.
	Commands int
	// Commits are in the journal and not yet in the store, and take CommitBytes.
	Commits, CommitBytes int
	// RunBytes is the size of the unfinished runs, and of the finished ones that are not stored yet.
	RunBytes int
	// ByOpener has the part of that of each token that holds a hundredth of the cap.
	ByOpener map[string]int
	// SpanBytes are in the journal of spans and not yet in the store.
	SpanBytes int
}

// Backlog is that of this moment.
func (w *Term) Backlog() (b Backlog) {
	b.Commands = len(w.queue)
	b.Commits, b.CommitBytes = w.projector.backlog()
	w.spans.mu.Lock()
	b.SpanBytes = w.spans.bytes
	w.spans.mu.Unlock()
	w.mu.RLock()
	defer w.mu.RUnlock()
	b.RunBytes, b.ByOpener = w.memory.bytes, maps.Clone(w.memory.byOpener)
	maps.DeleteFunc(b.ByOpener, func(_ string, bytes int) bool { return bytes < w.config.MaxMemory/100 })
	return b
}
