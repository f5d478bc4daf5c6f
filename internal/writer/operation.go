package writer

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/bus"
)

const (
	subjectPrefix = "readback.internal.ledger."
	// electionWait is how long a call waits for a writer before it is refused.
	electionWait = leaseTerm + 2*time.Second
	electionPoll = 25 * time.Millisecond
)

// Operations is all that a writer answers, by subject. [Define] fills it.
type Operations[S Rules] map[string]func(*serving[S]) bus.Handler

// An Operation runs on the writer, whichever server it is called on. Each must
// be safe to repeat, because a caller that gets no answer cannot know if it ran.
type Operation[S Rules, Q, R any] struct {
	subject string
	run     func(context.Context, S, Q) (R, error)
}

// Define adds an operation. Its name is part of what servers say to each other.
func Define[S Rules, Q, R any](all Operations[S], name string, run func(context.Context, S, Q) (R, error)) Operation[S, Q, R] {
	op := Operation[S, Q, R]{subject: subjectPrefix + name, run: run}
	all[op.subject] = func(s *serving[S]) bus.Handler {
		return bus.Handle(func(ctx context.Context, request Q) (R, error) {
			if !s.term.lease.held() {
				return *new(R), bus.ErrNotMine
			}
			return run(ctx, s.rules, request)
		})
	}
	return op
}

// Call runs the operation here if this server is the writer, and otherwise sends it there. It waits out an election.
func (op Operation[S, Q, R]) Call(ctx context.Context, n *Node[S], request Q) (R, error) {
	// A call may have waited long, as for a verdict, before it lost its writer.
	for lost := (time.Time{}); ; {
		if rules, writing := n.Writing(); writing {
			return op.run(ctx, rules, request)
		}
		reply, err := bus.Call[R](ctx, n.config.NATS, op.subject, request)
		if !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, bus.ErrSilent) {
			return reply, err
		}
		if lost.IsZero() {
			lost = time.Now()
		}
		if time.Since(lost) > electionWait || !Pause(ctx, electionPoll) {
			return reply, errNoWriter
		}
	}
}

// serve answers other servers' calls. There is no queue group: a writer that
// was replaced while paused must not take calls away from its successor.
func (n *Node[S]) serve(s *serving[S]) (stop func(), err error) {
	server := bus.NewServer(s.term.ctx, n.config.NATS, n.config.Log)
	for subject, handler := range n.operations {
		if err := server.Serve(subject, "", handler(s)); err != nil {
			server.Close()
			return nil, err
		}
	}
	return server.Close, nil
}
