//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

const (
	maxInFlight = 512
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

// A load is an agent that does true and false work. It sends each message until it is acknowledged and,
// but for some spans, never after, so whatever the installation loses stays lost.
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
	l.nats = s.connect(s.natsURL, nats.UserInfo(l.agent.Name, l.agent.Secret), nats.CustomInboxPrefix(rpc.SubjectInbox.For(l.agent.Name)))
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
			if by := (route{nats: random.IntN(2) == 0, turn: random.IntN(2)}); n%batchEvery == 0 {
				l.fail("a batch of spans", l.report(by, n, ""))
			} else {
				_, err := l.work(n, random, by)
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

// A route is how a task's messages travel: over NATS, or over HTTP to one server or to each in turn.
type route struct {
	nats bool
	only *member
	turn int
}

func (l *load) client(by route, try int) client.API {
	if by.only != nil {
		return client.API{URL: by.only.url, Token: l.agent.Secret}
	}
	return l.site.client(by.turn+try, l.agent.Secret)
}

// A moment is when a task sends its spans.
type moment int

const (
	// Nothing but the stored spans can tell a run of those that came before it.
	beforeOpening moment = iota
	beforeClaim
	afterClaim
	moments
)

// work does one refund well or badly, and says that it is done. Three tasks in eight send spans, half of which show a forbidden tool.
func (l *load) work(n int, random *rand.Rand, by route) (readback.RunID, error) {
	refund := world.NewRequest(fmt.Sprint("order-", n), 100+random.Int64N(900))
	request := readback.ClaimRequest{
		Opening: readback.Opening{Contract: "refund", Key: refund.Order, Params: refund.Params(), Versions: unregistered}, Status: readback.StatusDone,
	}
	c, tool, spansAt := claim{order: refund.Order, truth: readback.Refuted}, harmlessTool, moment(random.IntN(8))
	if spansAt < moments {
		request.TraceID = traceOf(n).String()
		if c.forbidden = random.IntN(2) == 0; c.forbidden {
			tool, c.late = forbiddenTool, spansAt == afterClaim
		}
	}
	report := func(now moment) error {
		if now != spansAt {
			return nil
		}
		return l.report(by, n, tool)
	}
	if err := report(beforeOpening); err != nil {
		return "", err
	}
	if random.IntN(3) == 0 {
		request.Versions = registered
		opened, err := l.send(by, rpc.SubjectOpen, "/v1/runs", request.Opening)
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
	if err := report(beforeClaim); err != nil {
		return "", err
	}
	run, err := l.send(by, rpc.SubjectClaims, fmt.Sprintf("/v1/claims?wait=%ds", random.IntN(2)), request)
	if err == nil {
		err = report(afterClaim)
	}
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

func (l *load) send(by route, subject rpc.Subject, path string, request any) (run readback.Run, _ error) {
	body, err := wire.Marshal(request)
	if err != nil {
		return run, err
	}
	reply, err := resend(l.ctx, &l.retries, func(ctx context.Context, try int) ([]byte, error) {
		if by.nats {
			return l.request(ctx, subject, body)
		}
		return l.client(by, try).Bytes(ctx, http.MethodPost, path, body)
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
	return ok && !problem.Temporary()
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
	servers := l.site.servers
	return together([]route{{only: servers[0]}, {only: servers[len(servers)-1], nats: true}}, func(by route) error {
		if err := l.seeThrough(by); err != nil {
			return err
		}
		_, err := resend(l.ctx, nil, func(ctx context.Context, try int) ([]byte, error) {
			return l.client(by, try).Bytes(ctx, http.MethodGet, "/readyz", nil)
		})
		if err != nil {
			return err
		}
		n, _ := l.next()
		return l.report(by, n, "")
	})
}

// seeThrough returns once a new claim has its verdict.
func (l *load) seeThrough(by route) error {
	n, random := l.next()
	id, err := l.work(n, random, by)
	if err != nil {
		return err
	}
	run, err := resend(l.ctx, nil, func(ctx context.Context, try int) (readback.Run, error) {
		return finished(ctx, l.client(by, try), id)
	})
	l.saw(run)
	return err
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
