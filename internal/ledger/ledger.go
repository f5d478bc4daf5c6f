// Package ledger is the one writer: commands in, journal events out.
//
// Every server runs a [Ledger]. They elect one writer by a lease, and the others
// pass their calls to it over NATS. The writer applies the waiting commands,
// appends what they changed to the journal as one message, and only then
// replies. The append names the sequence that it expects, which fences off a
// writer that has been replaced.
//
// To add a command, write a function on *tx and declare an operation for it; see
// tokens.go for a small one. To keep a new kind of state, add a table in state.go.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/worker/reading"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/receipts"
)

// Store is what the ledger needs of the lasting record.
type Store interface {
	// Project keeps the events, and then the journal position that they reach.
	// It must be harmless to project events again.
	Project(ctx context.Context, through uint64, events record.Events) error
	// Watermark is the journal position up to which everything is projected.
	Watermark(ctx context.Context) (uint64, error)
	// Entries gives the newest body of every entry.
	Entries(ctx context.Context) ([]record.Entry, error)
	// Cases gives those of the entries of CaseKind that are stored, and whether each was accepted.
	Cases(ctx context.Context, keys []string) (map[string]bool, error)
	blob.Parts
	// Unfinished gives the runs that still need a receipt, or a reading for `lasts`.
	Unfinished(ctx context.Context) ([]*record.Record, error)
	// Find gives the runs that are known by any of the handles.
	Find(ctx context.Context, handles []record.Handle) ([]*record.Record, error)
	// EachHandle visits the handles of all runs.
	EachHandle(ctx context.Context, visit func(record.Handle)) error
	// Unerased gives the first finished runs after a position that opened before a time and still have their content.
	Unerased(ctx context.Context, openedBefore time.Time, after uint64, limit int) ([]*record.Record, error)
	// Scrub deletes the content of the runs whose erasures are numbered after one number and through another.
	Scrub(ctx context.Context, after, through uint64) error
	// EachVerified visits, oldest first, the newest runs of a contract's version that stand VERIFIED.
	EachVerified(ctx context.Context, digest string, limit int, visit func([]*record.Record) error) error
	// RunSpans gives the stored spans that name a run, and those of its trace that name none.
	RunSpans(ctx context.Context, run readback.RunID, traceID string) ([]prov.Span, error)
	// Account sums up the stored spans of a trace, and of every trace in which a span names the run, if one is given.
	Account(ctx context.Context, run readback.RunID, traceID string) ([]record.SpanGroup, error)
}

// Verifier reads a run's sources once and judges them. A source that cannot be
// read is part of the judgement; an error means that no verifier answered.
type Verifier interface {
	Verify(ctx context.Context, task reading.Task) (readback.Judgement, error)
}

// Config is what a ledger is made of.
type Config struct {
	// Server names this process among its peers. A server that restarts under the
	// same name takes its own lease back without waiting for it to lapse.
	Server   string
	NATS     *nats.Conn
	Replicas int
	Store    Store
	Restart  Restart
	Verifier Verifier
	// Listeners counts a subject's subscriptions, so that nothing is announced to nobody. It is nil where that cannot be known.
	Listeners func(subject string) int
	// Signer is the log's first key, the same on every server. It unlocks the keys that rotation makes.
	Signer *receipts.Signer
	// ContentKey encrypts sensitive runs.
	ContentKey record.ContentKey
	// Fingerprints identify, by name, any further keys that all servers must share.
	Fingerprints map[string]string
	// Retention is how long a run keeps its content after its newest receipt. Zero means for good.
	Retention time.Duration
	// Clock times runs. The lease always keeps real time.
	Clock clockwork.Clock
	Log   *slog.Logger
	// MaxMemory caps the bytes of unfinished and unprojected records. Zero means DefaultMaxMemory.
	MaxMemory int
}

// DefaultMaxMemory holds about 200,000 small open runs.
const DefaultMaxMemory = 128 << 20

// Ledger is one server's way to the writer, whichever server that is.
type Ledger struct {
	Config
	js     jetstream.JetStream
	writer atomic.Pointer[writer] // nil unless this server holds the lease
	// waits ends with WindDown.
	waits    context.Context
	endWaits context.CancelFunc
}

// New makes a ledger. It can reach another server's writer at once; [Ledger.Run] lets it become the writer.
func New(config Config) (*Ledger, error) {
	js, err := jetStream(config.NATS)
	if err != nil {
		return nil, err
	}
	if config.MaxMemory == 0 {
		config.MaxMemory = DefaultMaxMemory
	}
	l := &Ledger{Config: config, js: js}
	l.waits, l.endWaits = context.WithCancel(context.Background())
	return l, nil
}

// jetStream refuses a NATS that could not take every commit.
func jetStream(nc *nats.Conn) (jetstream.JetStream, error) {
	if size := nc.MaxPayload(); size < maxMessage {
		return nil, fmt.Errorf("NATS allows messages of %d bytes, and Readback needs %d: set max_payload to 8MB", size, maxMessage)
	}
	return jetstream.New(nc)
}

// Run stands for election, and writes while it holds the lease, until ctx ends.
// It returns an error only for stored data that it must not touch.
func (l *Ledger) Run(ctx context.Context) error {
	for {
		err := l.term(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, errUnusable) {
			return err
		}
		l.Log.Warn("not writing; standing for election again", "cause", err)
		sleep(ctx, clockwork.NewRealClock(), leasePoll)
	}
}

// term waits for the lease and writes until something fails.
func (l *Ledger) term(ctx context.Context) error {
	lease, err := acquireLease(ctx, l.js, l.Server, l.Replicas)
	if err != nil {
		return fmt.Errorf("taking the lease: %w", err)
	}
	w := newWriter(ctx, l, lease)
	w.group.Go(func() error { return lease.keep(w.ctx) })
	w.group.Go(w.run)
	err = w.group.Wait()
	w.schedule.stop()
	lease.release(context.WithoutCancel(ctx))
	return err
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, clock clockwork.Clock, d time.Duration) bool {
	timer := clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return true
	case <-ctx.Done():
		return false
	}
}
