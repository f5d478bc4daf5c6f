//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

const (
	maxInFlight   = 512
	spansPerBatch = 25
	// Every so many tasks, one is a batch of spans.
	batchEvery      = 10
	checkpointEvery = 500 * time.Millisecond
	resendAfter     = 500 * time.Millisecond
	replyTimeout    = 5 * time.Second
)

// The runs that are opened before their work count towards a registration. The others are only tallied.
var (
	registered   = readback.Versions{"model": "opens-first"}
	unregistered = readback.Versions{"model": "only-claims"}
)

// A load is an agent that does true and false work. It sends each message until it is acknowledged and
// never after, so whatever the installation loses stays lost.
type load struct {
	site  *site
	seed  uint64
	agent rpc.NewToken
	nats  *nats.Conn

	ctx             context.Context
	stop            context.CancelFunc // ends the watching and the steady stream, but no task
	watching, tasks sync.WaitGroup
	room            chan struct{}
	started         atomic.Int64
	retries         atomic.Int64

	mu sync.Mutex
	history
}

// pace gives the time between the steady stream's tasks, and how many more are started just before each fault.
func pace() (gap time.Duration, burst int) {
	if *faultCount == 0 {
		return 300 * time.Millisecond, 10
	}
	return 80 * time.Millisecond, 40
}

func startLoad(s *site, seed uint64) *load {
	t := s.t
	l := &load{site: s, seed: seed, agent: s.token("agent", readback.RoleAgent), room: make(chan struct{}, maxInFlight), ctx: t.Context()}
	_, err := resend(l.ctx, nil, func(ctx context.Context, try int) (readback.Standing, error) {
		admin := s.client(try, s.admin)
		if _, err := admin.Apply(ctx, world.RefundContract(s.source.url, 0, within)); err != nil {
			return readback.Standing{}, err
		}
		return client.Post[readback.Standing](ctx, admin, "/v1/registrations", rpc.RegistrationRequest{Contract: "refund", Versions: registered, Budget: 0.5})
	})
	must.OK(t, err)
	l.nats = s.connect(nats.UserInfo(l.agent.Name, l.agent.Secret), nats.CustomInboxPrefix(rpc.SubjectInbox.For(l.agent.Name)))
	_, err = l.nats.Subscribe(rpc.SubjectReceipts.For(l.agent.Name)+".*", func(m *nats.Msg) {
		var run readback.Run
		l.fail("an announcement", wire.Unmarshal(m.Data, &run))
		l.saw(run)
	})
	must.OK(t, err)

	watch, stop := context.WithCancel(l.ctx)
	l.stop = stop
	t.Cleanup(func() { l.watching.Wait(); l.tasks.Wait() })
	l.watching.Go(func() {
		for gap, _ := pace(); sleep(watch, gap); {
			l.begin(1)
		}
	})
	for i := range s.servers {
		l.watching.Go(func() { l.watchLog(watch, s.client(i, l.agent.Secret)) })
	}
	return l
}

func (l *load) burst() {
	_, tasks := pace()
	l.begin(tasks)
}

func (l *load) begin(tasks int) {
	for range tasks {
		select {
		case l.room <- struct{}{}:
		default:
			return
		}
		l.tasks.Go(func() {
			defer func() { <-l.room }()
			n, random := l.next()
			if overNATS := random.IntN(2) == 0; n%batchEvery == 0 {
				l.fail("a batch of spans", l.sendSpans(n, overNATS))
			} else {
				_, err := l.work(n, random, overNATS)
				l.fail("a claim", err)
			}
		})
	}
}

// next numbers a task, which its number and the seed determine.
func (l *load) next() (int, *rand.Rand) {
	n := l.started.Add(1)
	return int(n), rand.New(rand.NewPCG(l.seed, uint64(n)))
}

// work does one refund well or badly, and says that it is done.
func (l *load) work(n int, random *rand.Rand, overNATS bool) (readback.RunID, error) {
	refund := world.NewRequest(fmt.Sprint("order-", n), 100+random.Int64N(900))
	request := readback.ClaimRequest{
		Opening: readback.Opening{Contract: "refund", Key: refund.Order, Params: refund.Params(), Versions: unregistered}, Status: readback.StatusDone,
	}
	c := claim{order: refund.Order, truth: readback.Refuted}
	if random.IntN(3) == 0 {
		request.Versions = registered
		opened, err := l.send(n, overNATS, rpc.SubjectOpen, "/v1/runs", request.Opening)
		if err != nil {
			return "", err
		}
		request.Opening, request.Run, c.openedAt = readback.Opening{}, opened.ID, opened.OpenedAt
	}
	switch source := l.site.source; random.IntN(8) {
	case 0: // never refunded
	case 1:
		source.Put(refund)
		source.Put(refund)
	case 2:
		refund.Cents--
		source.Put(refund)
	default:
		source.Put(refund)
		c.truth = readback.Verified
	}
	run, err := l.send(n, overNATS, rpc.SubjectClaims, fmt.Sprintf("/v1/claims?wait=%ds", random.IntN(2)), request)
	if err != nil {
		return "", err
	}
	if c.id, c.at = run.ID, run.Claim.At; c.openedAt.IsZero() {
		c.openedAt = run.OpenedAt
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.claims = append(l.claims, c)
	return c.id, nil
}

func (l *load) send(n int, overNATS bool, subject rpc.Subject, path string, request any) (run readback.Run, _ error) {
	body, err := wire.Marshal(request)
	if err != nil {
		return run, err
	}
	reply, err := resend(l.ctx, &l.retries, func(ctx context.Context, try int) ([]byte, error) {
		if overNATS {
			return l.request(ctx, subject, body)
		}
		return l.site.client(n+try, l.agent.Secret).Bytes(ctx, http.MethodPost, path, body)
	})
	if err == nil {
		err = wire.Unmarshal(reply, &run)
	}
	l.saw(run)
	return run, err
}

func (l *load) request(ctx context.Context, subject rpc.Subject, body []byte) ([]byte, error) {
	reply, err := l.nats.RequestWithContext(ctx, subject.For(l.agent.Name), body)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(reply.Header.Get(rpc.HeaderStatus), "2") {
		problem := new(readback.Problem)
		return nil, errors.Join(wire.Unmarshal(reply.Data, problem), problem)
	}
	return reply.Data, nil
}

func (l *load) sendSpans(n int, overNATS bool) error {
	var trace pcommon.TraceID
	binary.BigEndian.PutUint64(trace[8:], uint64(n))
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i := range spansPerBatch {
		span := spans.AppendEmpty()
		span.SetTraceID(trace)
		span.SetSpanID(pcommon.SpanID{7: byte(i + 1)})
		span.SetName("step")
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
		span.SetEndTimestamp(span.StartTimestamp())
	}
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	_, err = resend(l.ctx, &l.retries, func(ctx context.Context, try int) ([]byte, error) {
		if overNATS {
			return l.request(ctx, rpc.SubjectSpans, body)
		}
		return nil, postSpans(ctx, l.site.client(n/batchEvery+try, l.agent.Secret), body)
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traces = append(l.traces, trace.String())
	return nil
}

func postSpans(ctx context.Context, to client.API, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + to.Token}, "Content-Type": {"application/x-protobuf"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return readback.Problemf(response.StatusCode, "the spans were answered with %s", response.Status)
	}
	return nil
}

// resend tries until there is an answer other than "try again". Each try waits longer for it, for the sake of slow machines.
func resend[R any](ctx context.Context, retries *atomic.Int64, send func(ctx context.Context, try int) (R, error)) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for try := 0; ; try++ {
		attempt, cancel := context.WithTimeout(ctx, replyTimeout+time.Duration(try)*resendAfter)
		reply, err := send(attempt, try)
		cancel()
		if err == nil || refusedForGood(err) || !sleep(ctx, resendAfter) {
			return reply, err
		}
		if retries != nil {
			retries.Add(1)
		}
	}
}

func refusedForGood(err error) bool {
	problem, ok := errors.AsType[*readback.Problem](err)
	return ok && problem.Status != http.StatusServiceUnavailable
}

// watchLog keeps every checkpoint that one server shows.
func (l *load) watchLog(ctx context.Context, server client.API) {
	for sleep(ctx, checkpointEvery) {
		signed, err := server.Bytes(ctx, http.MethodGet, "/v1/log/checkpoint", nil)
		if err != nil && !refusedForGood(err) {
			continue
		}
		checkpoint, parseErr := receipts.ParseCheckpointUnsafe(signed)
		l.fail("a checkpoint", errors.Join(err, parseErr))
		l.mu.Lock()
		l.checkpoints = append(l.checkpoints, checkpoint)
		l.mu.Unlock()
	}
}

func (l *load) saw(run readback.Run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, receipt := range run.Receipts {
		l.shown = append(l.shown, shown{run.ID, receipt})
	}
}

func (l *load) fail(what string, err error) {
	if err != nil && l.ctx.Err() == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.refusals = append(l.refusals, fmt.Sprintf("%s: %v", what, err))
	}
}

// probe returns once every server is ready, and new claims and spans have gone all the way over both transports.
func (l *load) probe() error {
	return together([]bool{false, true}, func(overNATS bool) error {
		n, random := l.next()
		id, err := l.work(n, random, overNATS)
		if err != nil {
			return err
		}
		_, err = resend(l.ctx, nil, func(ctx context.Context, _ int) ([]byte, error) {
			server := l.site.client(0, l.site.admin)
			if overNATS {
				server = l.site.client(1, l.site.admin)
			}
			run, err := finished(ctx, server, id)
			if l.saw(run); err != nil {
				return nil, err
			}
			return server.Bytes(ctx, http.MethodGet, "/readyz", nil)
		})
		if err != nil {
			return err
		}
		return l.sendSpans(n, overNATS)
	})
}

// finish waits for every task to be acknowledged, and gives all that the agent was told.
func (l *load) finish() history {
	l.stop()
	l.watching.Wait()
	l.tasks.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history
	h.retries = int(l.retries.Load())
	return h
}
