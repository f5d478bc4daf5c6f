package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/bus"
)

const (
	subjectPrefix = "readback.internal.ledger."
	// electionWait is how long a call waits for a writer before it is refused.
	electionWait = leaseTerm + 2*time.Second
	electionPoll = 25 * time.Millisecond
)

func unavailable(cause string) error {
	return readback.Unavailablef("%s; send the request again shortly", cause).Worded("the ledger was busy or away")
}

var (
	errNoWriter  = unavailable("no server is writing the ledger right now")
	errStoreAway = unavailable("ClickHouse is not answering")
)

type none struct{}

// An operation runs on the writer, whichever server it is called on. Each must
// be safe to repeat, because a caller that gets no answer cannot know if it ran.
type operation[Q, R any] struct {
	subject string
	run     func(context.Context, *writer, Q) (R, error)
}

// handlers has every operation's subject, filled as they are defined.
var handlers = map[string]func(*writer) bus.Handler{}

func define[Q, R any](name string, run func(context.Context, *writer, Q) (R, error)) operation[Q, R] {
	op := operation[Q, R]{subject: subjectPrefix + name, run: run}
	handlers[op.subject] = func(w *writer) bus.Handler {
		return bus.Handle(func(ctx context.Context, request Q) (R, error) {
			if !w.lease.held() {
				return *new(R), bus.ErrNotMine
			}
			return run(ctx, w, request)
		})
	}
	return op
}

// defineCommand defines an operation that is one command and needs no runs.
func defineCommand[Q, R any](name string, apply func(*tx, Q) (R, error)) operation[Q, R] {
	return define(name, func(ctx context.Context, w *writer, request Q) (R, error) {
		return submit(ctx, w, nil, func(t *tx) (R, error) { return apply(t, request) })
	})
}

// defineQuery defines an operation that reads the committed state.
func defineQuery[Q, R any](name string, read func(*writer, Q) (R, error)) operation[Q, R] {
	return define(name, func(_ context.Context, w *writer, request Q) (R, error) {
		w.mu.RLock()
		defer w.mu.RUnlock()
		return read(w, request)
	})
}

func (op operation[Q, R]) call(ctx context.Context, l *Ledger, request Q) (R, error) {
	// A call may have waited long, as for a verdict, before it lost its writer.
	for lost := (time.Time{}); ; {
		if w := l.writer.Load(); w != nil && w.lease.held() {
			return op.run(ctx, w, request)
		}
		reply, err := bus.Call[R](ctx, l.NATS, op.subject, request)
		if !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, bus.ErrSilent) {
			return reply, err
		}
		if lost.IsZero() {
			lost = time.Now()
		}
		if time.Since(lost) > electionWait || !sleep(ctx, clockwork.NewRealClock(), electionPoll) {
			return reply, errNoWriter
		}
	}
}

// serve answers other servers' calls. There is no queue group: a writer that
// was replaced while paused must not take calls away from its successor.
func (w *writer) serve() (stop func(), err error) {
	server := bus.NewServer(w.ctx, w.NATS, w.Log)
	for subject, handler := range handlers {
		if err := server.Serve(subject, "", handler(w)); err != nil {
			server.Close()
			return nil, err
		}
	}
	return server.Close, nil
}
