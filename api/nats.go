package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/internal/wire"
)

const (
	natsQueue = "readback"
	// Each subject may have this many bytes in hand, a message counting for at least messageWeight.
	subjectBudget = 64 << 20
	messageWeight = 8 << 10
)

var messageRoom = admission.NewRoom(telemetry.NATSMessages, "too many messages are waiting", "the messages that are waiting")

// A natsHandler answers one message with a status and a body.
type natsHandler func(ctx context.Context, by readback.Token, body []byte) (status int, reply []byte, err error)

func (s *Server) natsHandlers() map[rpc.Subject]natsHandler {
	handlers := map[rpc.Subject]natsHandler{rpc.SubjectSpans: s.acceptSpans}
	for _, e := range service.Endpoints() {
		if e.Subject == "" {
			continue
		}
		handlers[e.Subject] = func(ctx context.Context, by readback.Token, body []byte) (int, []byte, error) {
			reply, err := e.Answer(ctx, s.Service, by, body)
			if err != nil {
				return 0, nil, err
			}
			data, err := wire.Marshal(reply.Body)
			return reply.Status, data, err
		}
	}
	return handlers
}

func (s *Server) acceptSpans(ctx context.Context, by readback.Token, body []byte) (int, []byte, error) {
	ctx, call := activity.Begin(ctx)
	reply, err := s.Spans.Accept(ctx, by, body, otlp.Protobuf)
	if _, refusedClaim := call.Outcome(); refusedClaim != nil && err == nil {
		s.RecordRefusal(ctx, by.Name, rpc.TransportNATS, rpc.SubjectSpans.For(by.Name), refusedClaim)
	}
	return http.StatusOK, reply, err
}

// ServeNATS answers the agents' subjects until ctx ends. It takes the last part
// of a subject for the sender, so NATS must be checking Readback's tokens.
//
// NATS cuts a connection that falls behind. So neither of these may be the
// ledger's, and a flood of spans, which have their own, holds up no claim.
func (s *Server) ServeNATS(ctx context.Context, calls, spans *nats.Conn) (wait func(), err error) {
	var mu sync.Mutex // orders the last message before the wait for it
	var working sync.WaitGroup
	begin := func(work func()) {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() == nil {
			s.inFlight.Add(1)
			working.Go(func() {
				defer s.inFlight.Add(-1)
				work()
			})
		}
	}
	var subs []*nats.Subscription
	for subject, handle := range s.natsHandlers() {
		nc, kind, budget := calls, admission.Work, new(admission.Pool)
		switch subject {
		case rpc.SubjectSpans:
			nc, kind = spans, admission.Batch
		case rpc.SubjectRuns:
			kind = admission.Other
		}
		paced := func(ctx context.Context, by readback.Token, body []byte) (int, []byte, error) {
			if err := s.Admission.Pace.Admit(ctx, by.Holder(), kind, int64(len(body))); err != nil {
				return 0, nil, err
			}
			return handle(ctx, by, body)
		}
		sub, err := nc.QueueSubscribe(subject.For("*"), natsQueue, func(m *nats.Msg) {
			holder, weight := holderOf(m), int64(max(m.Size(), messageWeight))
			switch held, ok := budget.Take(holder, weight, subjectBudget); {
			case ok:
				begin(func() {
					defer budget.Give(holder, weight)
					s.answer(ctx, nc, m, paced, nil)
				})
			case s.Admission.Pace.MayPutOff():
				m.Data = nil
				begin(func() {
					s.Admission.Pace.PutOff(ctx, weight)
					s.answer(ctx, nc, m, nil, messageRoom.Refuse(ctx, held))
				})
			default:
				s.answer(ctx, nc, m, nil, messageRoom.Refuse(ctx, held))
			}
		})
		if err != nil {
			return nil, fmt.Errorf("subscribing to %s: %w", subject, err)
		}
		subs = append(subs, sub)
	}
	s.subscriptions = subs
	return func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe() // fails only on a closed connection
		}
		mu.Lock()
		defer mu.Unlock()
		working.Wait()
	}, errors.Join(calls.Flush(), spans.Flush())
}

func senderOf(m *nats.Msg) string { return m.Subject[strings.LastIndexByte(m.Subject, '.')+1:] }

// holderOf must not wait for the ledger to say whose a capability is, so all of them have one share of the messages in hand.
func holderOf(m *nats.Msg) string {
	name := senderOf(m)
	if _, is := readback.CapabilityRun(name); is {
		return ""
	}
	return name
}

// answer handles one message, or with no handler sends the refusal.
func (s *Server) answer(ctx context.Context, nc *nats.Conn, m *nats.Msg, handle natsHandler, refusal error) {
	name := senderOf(m)
	out := nats.NewMsg(m.Reply)
	var status int
	ctx, request := telemetry.Begin(ctx, natsEndpoint(m.Subject, name), telemetry.Parent(m.Header.Get(telemetry.TraceHeader)))
	defer func() { request.End(status) }()
	var err error
	// NATS does not check reply addresses, so an agent could otherwise have this connection publish anywhere.
	switch inbox := rpc.SubjectInbox.For(name) + "."; {
	case m.Reply != "" && !strings.HasPrefix(m.Reply, inbox):
		out.Subject = ""
		err = readback.Problemf(http.StatusForbidden, "the reply address must start with %s; set that as the connection's inbox prefix", inbox)
	case handle == nil:
		err = refusal
	default:
		var by readback.Token
		if by, err = s.Ledger.Token(ctx, name); err == nil {
			s.Activity.Used(by)
			status, out.Data, err = handle(ctx, by, m.Data)
		}
	}
	if err != nil {
		problem := s.Problem(err)
		s.RecordRefusal(ctx, name, rpc.TransportNATS, m.Subject, problem)
		if status = problem.Status; problem.Temporary() {
			out.Header.Set(rpc.HeaderRetryAfter, retryAfterSeconds)
		}
		out.Data, _ = wire.Marshal(problem) // text and a number always encode
		if out.Subject == "" {
			out.Subject = rpc.SubjectRejected.For(name)
		}
	}
	if out.Subject == "" {
		return
	}
	out.Header.Set(rpc.HeaderStatus, strconv.Itoa(status))
	if err := nc.PublishMsg(out); err != nil && ctx.Err() == nil {
		s.Log.Warn("replying over NATS", "to", name, "cause", err)
	}
}
