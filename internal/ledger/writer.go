package ledger

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/receipts"
)

const (
	queueLength   = 8192
	maxBatch      = 1024
	lookupTimeout = 5 * time.Second
)

// A writer is one term of holding the lease. It never outlives a failure: what
// it remembers may then differ from the journal, so a new one loads afresh.
type writer struct {
	*Ledger
	state
	ctx       context.Context // ends with the term
	group     *errgroup.Group
	lease     *lease
	journal   *journal
	projector *projector
	schedule  *schedule
	known     *knownHandles
	queue     chan *command
	storeAway atomic.Bool
	readings  readings

	inForceKey atomic.Pointer[receipts.Signer]
}

// A command is a function that runs in the writer's loop.
type command struct {
	// handles are the runs that apply may look at, wherever they are kept.
	handles []record.Handle
	apply   func(*tx) error
	err     error
	done    chan struct{}
}

func newWriter(ctx context.Context, l *Ledger, lease *lease) *writer {
	w := &writer{Ledger: l, lease: lease, known: newKnownHandles(), queue: make(chan *command, queueLength)}
	w.group, w.ctx = errgroup.WithContext(ctx)
	w.runs = map[readback.RunID]*record.Record{}
	w.byHandle = map[record.Handle][]readback.RunID{}
	w.finishing = map[readback.RunID]chan struct{}{}
	w.schedule = newSchedule(w)
	return w
}

func (w *writer) run() error {
	if err := w.takeOver(); err != nil {
		return err
	}
	w.group.Go(func() error { return w.projector.run(w.ctx) })
	w.group.Go(func() error { return w.known.load(w.ctx, w.Store, w.Log) })
	w.group.Go(w.keepDeciding)
	w.group.Go(w.keepCalibrating)
	w.group.Go(w.keepErasing)
	w.group.Go(w.keepSlots)
	if _, err := w.commit([]*command{{apply: (*tx).recordKey, done: make(chan struct{})}}); err != nil {
		return err
	}
	stopServing, err := w.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	w.writer.Store(w)
	defer w.writer.Store(nil)
	return w.loop()
}

func (w *writer) loop() error {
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
		for len(waiting) < maxBatch && len(w.queue) > 0 {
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
func (w *writer) commit(commands []*command) ([]*command, error) {
	t := &tx{
		writer: w, staged: map[readback.RunID]*record.Record{},
		found: map[readback.RunID]*record.Record{}, batchHandles: map[record.Handle][]readback.RunID{},
	}
	w.lookUp(t, commands)
	t.now = w.now()
	n := 0
	for ; n < len(commands) && !t.full(); n++ {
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
	}
	for _, c := range commands[:n] {
		close(c.done)
	}
	for _, f := range t.afterCommit {
		f()
	}
	return commands[n:], nil
}

func (w *writer) now() time.Time { return w.Clock.Now().UTC().Round(0) }

// lookUp fetches, in one query, the stored runs that the commands may need.
// If it fails, those commands are refused: not knowing a run is not its absence.
func (w *writer) lookUp(t *tx, commands []*command) {
	var handles []record.Handle
	var needy []*command
	for _, c := range commands {
		before := len(handles)
		for _, h := range c.handles {
			if w.runs[readback.RunID(h.String())] == nil && w.known.mayHave(h) {
				handles = append(handles, h)
			}
		}
		if len(handles) > before {
			needy = append(needy, c)
		}
	}
	if len(handles) == 0 {
		return
	}
	records, err := w.findForLoop(handles)
	if err != nil {
		for _, c := range needy {
			c.err = errStoreAway
		}
	}
	for _, r := range records {
		t.found[r.ID] = r
		t.index(r)
	}
}

// findForLoop waits for a failing store only once. Until a probe outside the loop
// gets an answer it refuses at once, so commands that need no lookup keep their pace.
func (w *writer) findForLoop(handles []record.Handle) ([]*record.Record, error) {
	if w.storeAway.Load() {
		return nil, errStoreAway
	}
	records, err := w.find(w.ctx, handles)
	if err != nil {
		w.Log.Warn("looking up runs", "cause", err)
		w.storeAway.Store(true)
		w.group.Go(func() error {
			defer w.storeAway.Store(false)
			for {
				if _, err := w.find(w.ctx, handles[:1]); err == nil || !sleep(w.ctx, clockwork.NewRealClock(), retryAfter) {
					return nil
				}
			}
		})
	}
	return records, err
}

func (w *writer) find(ctx context.Context, handles []record.Handle) ([]*record.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return w.ContentKey.Unseal(w.Store.Find(ctx, handles))
}

// remember makes the committed changes visible, and sets the runs' timers.
func (w *writer) remember(records []*record.Record) {
	w.mu.Lock()
	for _, table := range w.tables() {
		table.commit()
	}
	for _, r := range records {
		w.keepRun(r)
	}
	w.mu.Unlock()
	for _, r := range records {
		w.known.add(r.Handles()...)
		w.schedule.update(r)
	}
}

// evict forgets the finished runs that the store now has.
func (w *writer) evict() {
	stored := w.projector.takeStored()
	if len(stored) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range stored {
		if r.Phase() == readback.StateFinished {
			w.forgetRun(r)
		}
	}
}

// submit runs apply in the loop, and returns its result once the journal has what it staged.
func submit[R any](ctx context.Context, w *writer, handles []record.Handle, apply func(*tx) (R, error)) (R, error) {
	defer telemetry.Step(ctx, "commit").End()
	var result, none R
	c := &command{handles: handles, done: make(chan struct{})}
	c.apply = func(t *tx) (err error) {
		result, err = apply(t)
		return err
	}
	select {
	case w.queue <- c:
	default:
		return none, w.atLimit(telemetry.LedgerQueue, "the ledger's queue is full")
	}
	select {
	case <-c.done:
		return result, c.err
	case <-w.ctx.Done():
		return none, errNoWriter
	case <-ctx.Done():
		return none, fmt.Errorf("waiting for the journal: %w", ctx.Err())
	}
}
