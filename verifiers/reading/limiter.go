package reading

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/readback/readback"
)

const (
	// promptRequests is how many requests an origin is sent at once while it answers promptly.
	promptRequests = 256
	// patience is how long a request counts against that, so that an endpoint that hangs
	// cannot keep the others of its origin waiting.
	patience = 250 * time.Millisecond
	// maxQueue is the longest that a read waits for its first turn under a rate. Later pages
	// wait as long as it takes, as giving up would waste the turns already used.
	maxQueue = 10 * time.Second
)

// Limiter stands between the rungs and the network. It holds all runs of a process to each origin's limits:
// requests at once, requests a second, and the pauses that the origin asks for. It is safe for concurrent use.
type Limiter struct {
	clock     clockwork.Clock
	rates     Rates
	transport *http.Transport
	own       map[string]http.RoundTripper

	mu sync.Mutex
	// origins has an entry for each origin that a contract names or a rung is allowed to reach.
	origins map[string]*origin
}

// caller is a digest of credentials.
type caller [sha256.Size]byte

type origin struct {
	name   string
	prompt *semaphore.Weighted
	// Guarded by Limiter.mu:
	pauses map[caller]time.Time
	paces  map[float64]*rate.Limiter
}

// NewLimiter makes a Limiter. Pauses run by the clock; rates run by real time.
func NewLimiter(clock clockwork.Clock, rates Rates) *Limiter {
	return &Limiter{clock: clock, rates: rates, transport: newTransport(), origins: map[string]*origin{}}
}

// Close drops idle connections.
func (l *Limiter) Close() { l.transport.CloseIdleConnections() }

// Pass is the limiter as one reading of a source meets it. It is safe for concurrent use.
type Pass struct {
	limiter *Limiter
	caller  caller
	rate    float64
	retryAt func(time.Time)
	begun   atomic.Bool
}

// Pass admits one reading. Readings with equal credentials share pauses. perSecond is the
// contract's rate, or 0. retryAt is told when a refused request is worth repeating.
func (l *Limiter) Pass(credentials string, perSecond float64, retryAt func(time.Time)) *Pass {
	return &Pass{limiter: l, caller: sha256.Sum256([]byte(credentials)), rate: perSecond, retryAt: retryAt}
}

func (l *Limiter) origin(target *url.URL) *origin {
	name := Origin(target)
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.origins[name]
	if o == nil {
		o = &origin{name: name, prompt: semaphore.NewWeighted(promptRequests), pauses: map[caller]time.Time{}, paces: map[float64]*rate.Limiter{}}
		l.origins[name] = o
	}
	return o
}

// Enter waits until a request may be sent to the target's origin, and done says that it has been
// answered. While the origin is throttled, the error is a *contract.Unresolved and comes at once.
func (p *Pass) Enter(ctx context.Context, target *url.URL) (done func(), err error) {
	o := p.limiter.origin(target)
	if err := p.checkPause(o); err != nil {
		return nil, err
	}
	if err := p.awaitTurn(ctx, o); err != nil {
		return nil, err
	}
	if o.prompt.Acquire(ctx, 1) != nil {
		return nil, stopped(ctx, o)
	}
	// The origin may have asked for a pause while this request was waiting.
	if err := p.checkPause(o); err != nil {
		o.prompt.Release(1)
		return nil, err
	}
	slow := time.AfterFunc(patience, func() { o.prompt.Release(1) })
	return func() {
		if slow.Stop() {
			o.prompt.Release(1)
		}
	}, nil
}

// Pause keeps all readings with these credentials from the target's origin until the given time.
func (p *Pass) Pause(target *url.URL, until time.Time) {
	now := p.limiter.clock.Now()
	if !until.After(now) {
		return
	}
	p.retryAt(until)
	o := p.limiter.origin(target)
	p.limiter.mu.Lock()
	defer p.limiter.mu.Unlock()
	maps.DeleteFunc(o.pauses, func(_ caller, end time.Time) bool { return !end.After(now) })
	if until.After(o.pauses[p.caller]) {
		o.pauses[p.caller] = until
	}
}

func (p *Pass) checkPause(o *origin) error {
	p.limiter.mu.Lock()
	until := o.pauses[p.caller]
	p.limiter.mu.Unlock()
	if !until.After(p.limiter.clock.Now()) {
		return nil
	}
	p.retryAt(until)
	return Unresolvedf(readback.ReasonThrottled, "%s asked for no requests until %s, so none was sent; allow a longer within, or set a rate", o.name, until.UTC().Format(time.RFC3339))
}

// awaitTurn keeps to the contract's rate and then the operator's. Sources that state the same rate for an origin share it.
func (p *Pass) awaitTurn(ctx context.Context, o *origin) error {
	first := !p.begun.Swap(true)
	rates := []float64{p.rate, p.limiter.rates[o.name]}
	if rates[0] == rates[1] {
		rates = rates[:1]
	}
	for _, perSecond := range rates {
		if perSecond == 0 {
			continue
		}
		turn, wait := p.limiter.reserve(o, perSecond, first)
		if turn == nil {
			p.begun.Store(false)
			p.retryAt(p.limiter.clock.Now().Add(wait - maxQueue).UTC())
			return Unresolvedf(readback.ReasonThrottled, "the rate set for %s allows no request for %s; raise it, or allow a longer within", o.name, wait.Round(time.Second))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			turn.Cancel()
			return stopped(ctx, o)
		}
	}
	return nil
}

// reserve gives the next turn and the wait for it, or only the wait if that is too long for a first request.
func (l *Limiter) reserve(o *origin, perSecond float64, first bool) (*rate.Reservation, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o.paces[perSecond] == nil {
		o.paces[perSecond] = rate.NewLimiter(rate.Limit(perSecond), 1)
	}
	now := time.Now()
	turn := o.paces[perSecond].ReserveN(now, 1)
	wait := turn.DelayFrom(now)
	if first && wait > maxQueue {
		turn.CancelAt(now)
		return nil, wait
	}
	return turn, wait
}

func stopped(ctx context.Context, o *origin) error {
	return fmt.Errorf("the read was stopped while it waited its turn at %s: %w", o.name, context.Cause(ctx))
}
