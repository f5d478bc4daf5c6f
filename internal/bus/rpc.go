// Package bus is how Readback's own processes use NATS: the subjects, streams that are as safe on a cluster as on one
// server, and request and reply with [Call] and [Server].
//
// A call may take as long as its work does. The server sends a heartbeat while
// it works, so the caller can tell slow work from a dead process in seconds.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/wire"
)

const (
	heartbeat = time.Second
	silence   = 4 * heartbeat
	// UntilHeard is how long a handler must have had a call for its caller to have had a heartbeat.
	UntilHeard = 2 * heartbeat
)

var (
	// ErrSilent means that whoever got the call has stopped answering. It may have been carried out.
	ErrSilent = errors.New("the process that got the request stopped answering")
	// ErrUnheard is an [ErrSilent] with not one heartbeat before it: nobody may have begun the work.
	ErrUnheard = fmt.Errorf("%w, or never took it", ErrSilent)
	// ErrNotMine is a handler's way to leave a call to another process.
	ErrNotMine = errors.New("the request is for another process")
)

// A heartbeat is a message with no body; anything else is a reply.
type reply[R any] struct {
	Value   R                 `json:"value,omitzero"`
	Problem *readback.Problem `json:"problem,omitzero"`
	// Wording is the problem's, whose own JSON leaves it out.
	Wording string `json:"wording,omitempty"`
}

// Call sends a request and waits for its reply. With nobody listening it returns [nats.ErrNoResponders].
func Call[R any](ctx context.Context, nc *nats.Conn, subject string, request any) (R, error) {
	var r reply[R]
	data, err := wire.Marshal(request)
	if err != nil {
		return r.Value, err
	}
	messages := make(chan *nats.Msg, 8)
	sub, err := nc.ChanSubscribe(NewReply(nc.Opts.User, subject), messages)
	if err != nil {
		return r.Value, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := nc.PublishRequest(subject, sub.Subject, data); err != nil {
		return r.Value, err
	}
	timer := time.NewTimer(silence)
	defer timer.Stop()
	for silent := ErrUnheard; ; silent = ErrSilent {
		select {
		case m := <-messages:
			if m.Header.Get("Status") == "503" {
				return r.Value, nats.ErrNoResponders
			}
			if len(m.Data) == 0 {
				timer.Reset(silence)
				continue
			}
			if err := wire.Unmarshal(m.Data, &r); err != nil {
				return r.Value, fmt.Errorf("reading the reply to %s: %w", subject, err)
			}
			if r.Problem != nil {
				return r.Value, r.Problem.Worded(r.Wording)
			}
			return r.Value, nil
		case <-timer.C:
			return r.Value, silent
		case <-ctx.Done():
			return r.Value, ctx.Err()
		}
	}
}

// Handler turns a request's bytes into a reply.
type Handler func(ctx context.Context, request []byte) (any, error)

// Handle makes a handler of a typed function.
func Handle[Q, R any](f func(context.Context, Q) (R, error)) Handler {
	return func(ctx context.Context, data []byte) (any, error) {
		var request Q
		if err := wire.Unmarshal(data, &request); err != nil {
			return nil, err
		}
		return f(ctx, request)
	}
}

// Server runs each call in a goroutine of its own, so a slow one holds up no other.
type Server struct {
	nc     *nats.Conn
	log    *slog.Logger
	ctx    context.Context
	cancel context.CancelFunc
	subs   []*nats.Subscription
	calls  sync.WaitGroup

	unanswered atomic.Int64

	mu      sync.Mutex
	working map[*nats.Msg]struct{} // nil once closed
}

// NewServer starts a server, whose calls end with ctx or Close.
func NewServer(ctx context.Context, nc *nats.Conn, log *slog.Logger) *Server {
	s := &Server{nc: nc, log: log, working: map[*nats.Msg]struct{}{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.calls.Go(s.beat)
	return s
}

// Serve answers a subject, as one of a queue group if that is not empty.
func (s *Server) Serve(subject, queue string, h Handler) error {
	sub, err := s.nc.QueueSubscribe(subject, queue, func(m *nats.Msg) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.working != nil && IsReply(m.Reply, m.Subject) {
			s.working[m] = struct{}{}
			s.unanswered.Add(1)
			s.calls.Go(func() { s.answer(m, h) })
		}
	})
	if err == nil {
		s.subs = append(s.subs, sub)
	}
	return err
}

func (s *Server) answer(m *nats.Msg, h Handler) {
	defer s.unanswered.Add(-1)
	value, err := h(s.ctx, m.Data)
	s.mu.Lock()
	delete(s.working, m)
	s.mu.Unlock()
	switch {
	case errors.Is(err, ErrNotMine):
		return
	case s.ctx.Err() != nil:
		// Work that was cut short may look like a result, such as an unreachable source.
		err = errors.New("the process is stopping")
	case err == nil:
		if err = send(m, reply[any]{Value: value}); err == nil {
			return
		}
	}
	problem, ok := errors.AsType[*readback.Problem](err)
	if !ok {
		problem = readback.Problemf(http.StatusServiceUnavailable, "%v", err)
	}
	if err := send(m, reply[any]{Problem: problem, Wording: problem.Wording}); err != nil && s.ctx.Err() == nil {
		s.log.Warn("replying", "subject", m.Subject, "cause", err)
	}
}

func send(to *nats.Msg, r reply[any]) error {
	data, err := wire.Marshal(r)
	if err != nil {
		return err
	}
	return to.Respond(data)
}

func (s *Server) beat() {
	tick := time.NewTicker(heartbeat)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		for m := range s.working {
			_ = m.Respond(nil) // if it is lost, the caller asks again
		}
		s.mu.Unlock()
	}
}

// Close ends the calls in progress and waits for them.
func (s *Server) Close() {
	for _, sub := range s.subs {
		_ = sub.Unsubscribe() // fails only on a closed connection
	}
	s.cancel()
	s.mu.Lock()
	s.working = nil
	s.mu.Unlock()
	s.calls.Wait()
}
