package admission

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/readback/readback/internal/telemetry"
)

// A share of memory leaves a token free to keep every processor busy, and others' claims then wait behind its own.
// So while a quiet token is working on runs, each busy one is held to a pace. At any other time there is none.
const (
	// pacePerCore is the default pace, in calls a second.
	pacePerCore = 100
	// A body counts as one more call for so many bytes. Spans take less work for their size than JSON that goes into a run.
	callBytes = 8 << 10
	spanBytes = 64 << 10
	// burst is how far a token may get ahead of its pace. One that has used less than half of it is quiet.
	burst = time.Second
	// company is how long a quiet token's call keeps the others to their pace.
	company = 2 * time.Second
	// maxDelay is the longest that a call is held. One that would need more is refused, after [Pacer.PutOff].
	maxDelay = time.Second
	// Calls that are held go on together, on a beat. They then share commits, and leave the server idle in between.
	beat = 100 * time.Millisecond
)

// A Kind is what a call is for.
type Kind int

// The kinds of call.
const (
	// Work is a step of a run, such as its claim. An agent is waiting to go on.
	Work Kind = iota
	// Other reads, or changes the server's settings.
	Other
	// Batch brings spans or lineage events.
	Batch
)

var cores = runtime.GOMAXPROCS(0)

var paceRoom = NewRoom(telemetry.TokenPace, "", "the server's time while others are at work")

// A Pacer keeps the busy among its holders to their pace. Its zero value has the default one.
type Pacer struct {
	// Calls is the pace, in calls a second.
	Calls uint32

	// putOff counts the refusals that are waiting.
	putOff atomic.Int64

	mu sync.Mutex
	// paidUntil is when each token's calls so far would have been made at its pace.
	paidUntil map[string]time.Time
	// quiet has the last two tokens that worked while they were quiet, so that one of them is another's.
	quiet [2]struct {
		holder string
		at     time.Time
	}
}

// cost is the time that a call takes up at the pace.
func (p *Pacer) cost(kind Kind, size int64) time.Duration {
	each := time.Second / time.Duration(cmp.Or(int(p.Calls), cores*pacePerCore))
	if kind == Batch {
		return each + each*time.Duration(size)/spanBytes
	}
	return each + each*time.Duration(size)/callBytes
}

// Admit holds a call until the holder's pace allows it, or else refuses it.
func (p *Pacer) Admit(ctx context.Context, holder string, kind Kind, size int64) error {
	now := time.Now()
	delay := p.book(holder, kind, p.cost(kind, size), now)
	if delay <= maxDelay {
		return sleep(ctx, now.Add(delay).Truncate(beat).Sub(now))
	}
	p.PutOff(ctx, 0)
	return cmp.Or(ctx.Err(), error(paceRoom.Refuse(ctx, 1)))
}

// Note counts a step of a run that is not held back, as its holder's sign of being at work.
func (p *Pacer) Note(holder string) { p.book(holder, Work, 0, time.Now()) }

// Delay is how long the holder must wait before more work.
func (p *Pacer) Delay(holder string) time.Duration { return p.book(holder, Other, 0, time.Now()) }

// Await waits until the holder's earlier work is paid for, or the others have left. It fails when ctx ends.
func (p *Pacer) Await(ctx context.Context, holder string) error {
	for {
		delay := p.Delay(holder)
		if err := sleep(ctx, min(delay, maxDelay)); err != nil || delay <= maxDelay {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Charge counts work that a call turned out to bring against the holder's later calls.
func (p *Pacer) Charge(holder string, kind Kind, size int64) { p.spend(holder, p.cost(kind, size)) }

func (p *Pacer) spend(holder string, cost time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pay(holder, cost, time.Now())
}

// book gives how long a call must wait. Past maxDelay, it is not booked.
func (p *Pacer) book(holder string, kind Kind, cost time.Duration, now time.Time) (delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ahead := p.paidUntil[holder].Sub(now)
	if kind == Work && ahead < burst/2 {
		if p.quiet[0].holder != holder {
			p.quiet[1] = p.quiet[0]
		}
		p.quiet[0].holder, p.quiet[0].at = holder, now
	}
	if ahead > burst && p.hasCompany(holder, now) {
		delay = ahead - burst
	}
	if cost > 0 && delay <= maxDelay {
		p.pay(holder, cost, now)
	}
	return delay
}

// pay runs up no debt for what a token does alone.
func (p *Pacer) pay(holder string, cost time.Duration, now time.Time) {
	if p.paidUntil == nil {
		p.paidUntil = map[string]time.Time{}
	}
	ahead := max(p.paidUntil[holder].Sub(now), 0) + cost
	if !p.hasCompany(holder, now) {
		ahead = min(ahead, burst)
	}
	p.paidUntil[holder] = now.Add(ahead)
}

func (p *Pacer) hasCompany(holder string, now time.Time) bool {
	other := p.quiet[0]
	if other.holder == holder {
		other = p.quiet[1]
	}
	return now.Sub(other.at) < company
}
