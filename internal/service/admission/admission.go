// Package admission bounds what the requests in hand may hold, so that overload
// is answered with a refusal that the sender retries, and not with more memory.
//
// Each bound is shared among tokens by the rule of [Fits], so that one token cannot shut out the rest.
// Work that can wait takes [Turns], and pace.go shares out the processors.
package admission

import (
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/readback/readback/internal/telemetry"
)

// What a server holds at once, unless its [Limits] say otherwise.
const (
	// Waiters are fewer than requests, so that they cannot shut out the claims that they wait for.
	DefaultRequests = 8_000
	DefaultWaiters  = 4_000
	// DefaultBatchBytes fits one batch of the largest size, and half as much beside it.
	DefaultBatchBytes = 96 << 20
	// DefaultBodyBytes is also how much can be ahead of a small command in the writer's queue.
	DefaultBodyBytes = 16 << 20
)

// What the HTTP server allows before a request is admitted.
const (
	MaxConnections = 8_000
	MaxHeaderBytes = 32 << 10
)

// SmallBody is the part of each body that no budget is asked for, so large bodies never shut out small ones.
const SmallBody = 16 << 10

// Limits are a server's. Zero means the default.
type Limits struct {
	// Requests are those over HTTP, and Waiters those on any transport that wait for a verdict.
	Requests, Waiters int64
	// BatchBytes is the budget of [Batches]. BodyBytes is that of [Calls], and again that of [Forms].
	BatchBytes, BodyBytes int64
}

// A Budget is the memory that bodies of one kind share.
type Budget int

// The budgets. Forms have their own because one needs no token to send them.
const (
	Calls Budget = iota
	Forms
	Batches
	budgets
)

var (
	requestRoom = NewRoom(telemetry.HTTPRequests, "the server has as many requests in hand as it can", "the requests in hand")
	waiterRoom  = NewRoom(telemetry.Waiters, "too many callers are waiting for verdicts", "the callers waiting for verdicts")
	bodyRoom    = NewRoom(telemetry.BodyBytes, "the server holds as many large bodies as it can", "the room for large bodies")
)

// ErrRequests refuses a request before its sender is known.
var ErrRequests = requestRoom.full

// Capacity counts what is in hand. Its zero value has the default limits.
type Capacity struct {
	Limits
	Pace Pacer

	// entered has the requests whose sender is not known too.
	entered, stalled  atomic.Int64
	requests, waiters Pool
	bytes             [budgets]Pool
	makeQueries       sync.Once
	queries, replies  *Turns
}

// Held gives the requests and the waiters in hand, and the bytes that their bodies have taken from the budgets.
func (c *Capacity) Held() (requests, waiters, bytes int64) {
	for i := range c.bytes {
		total, _ := c.bytes[i].Held("")
		bytes += total
	}
	waiters, _ = c.waiters.Held("")
	return c.entered.Load(), waiters, bytes
}

// Wait admits a caller who waits for a verdict, until release is called.
func (c *Capacity) Wait(holder string) (release func(), refuse func(context.Context) error) {
	if held, ok := c.waiters.Take(holder, 1, cmp.Or(c.Waiters, DefaultWaiters)); !ok {
		return nil, func(ctx context.Context) error { return waiterRoom.Refuse(ctx, held) }
	}
	return func() { c.waiters.Give(holder, 1) }, nil
}

// Enter admits a request. What [Hold] reads under the returned context counts until release is called.
func (c *Capacity) Enter(ctx context.Context) (_ context.Context, release func(), err error) {
	if c.entered.Add(1) > cmp.Or(c.Requests, DefaultRequests) {
		c.entered.Add(-1)
		return ctx, nil, requestRoom.Refuse(ctx, 0)
	}
	t := &ticket{capacity: c}
	return context.WithValue(ctx, ticketKey{}, t), t.release, nil
}

// Identify counts the request that entered under ctx against a token's share, and holds it to the token's pace.
// It comes before the body is read. A size of -1 is not known.
func Identify(ctx context.Context, holder string, kind Kind, statedSize int64) error {
	t, admitted := ctx.Value(ticketKey{}).(*ticket)
	if !admitted || t.holder != "" {
		return nil
	}
	c := t.capacity
	if held, ok := c.requests.Take(holder, 1, cmp.Or(c.Requests, DefaultRequests)); !ok {
		t.stall(ctx)
		return requestRoom.Refuse(ctx, held)
	}
	// A body that cannot fit is refused unread, and is no work.
	if statedSize < 0 || statedSize > c.limit(kind.budget()) {
		statedSize = 0
	}
	t.holder, t.kind, t.paid = holder, kind, statedSize
	return c.Pace.Admit(ctx, holder, kind, statedSize)
}

// stall puts off a refusal. Meanwhile the request is not in hand.
func (t *ticket) stall(ctx context.Context) {
	c := t.capacity
	if c.stalled.Add(1) <= cmp.Or(c.Requests, DefaultRequests)/8 {
		c.entered.Add(-1)
		c.Pace.PutOff(ctx, 0)
		c.entered.Add(1)
	}
	c.stalled.Add(-1)
}

// Crowded reports whether a refused sender should lose its connection, so that another can have one.
func (c *Capacity) Crowded() bool { return c.entered.Load() > cmp.Or(c.Requests, DefaultRequests)/2 }

func (k Kind) budget() Budget {
	if k == Batch {
		return Batches
	}
	return Calls
}

type ticketKey struct{}

// A ticket is one request's part of the budgets.
type ticket struct {
	capacity *Capacity
	// holder is empty until the sender is known. Paid is the size that its pace has been charged for.
	holder string
	kind   Kind
	paid   int64

	mu      sync.Mutex
	held    [budgets]int64
	read    int64
	refusal error

	reply replyPlace
}

func (t *ticket) release() {
	t.reply.leave()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end(ErrRequests)
	c := t.capacity
	if t.holder != "" {
		if t.read > t.paid {
			c.Pace.Charge(t.holder, t.kind, t.read-t.paid)
		}
		c.requests.Give(t.holder, 1)
	}
	c.entered.Add(-1)
}

func (t *ticket) end(refusal error) {
	for budget, n := range t.held {
		if n > 0 {
			t.capacity.bytes[budget].Give(t.holder, n)
		}
	}
	t.held, t.refusal = [budgets]int64{}, refusal
}

// grow makes the ticket's part fit a body of that size. One that does not fit is given up whole and at
// once, so that of many bodies that arrive together some always get through.
func (t *ticket) grow(ctx context.Context, budget Budget, read, size int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.read = read
	if more := size - SmallBody - t.held[budget]; t.refusal == nil && more > 0 {
		if held, ok := t.capacity.bytes[budget].Take(t.holder, more, t.capacity.limit(budget)); ok {
			t.held[budget] += more
		} else {
			t.end(t.refuse(ctx, held-t.held[budget]))
		}
	}
	return t.refusal
}

// refuse takes what the token's other requests hold. A sender with no token has no share to be past.
func (t *ticket) refuse(ctx context.Context, held int64) error {
	if t.holder == "" {
		held = 0
	}
	return bodyRoom.Refuse(ctx, held)
}

func (c *Capacity) limit(budget Budget) int64 {
	if budget == Batches {
		return cmp.Or(c.BatchBytes, DefaultBatchBytes)
	}
	return cmp.Or(c.BodyBytes, DefaultBodyBytes)
}

// Hold counts a body against a budget as it is read, and fails with a [*readback.Problem] once there is no room for it.
// A stated size that would not fit fails before anything is read. Otherwise all of it is taken once
// the body proves not to be small, so that one which has begun is not crowded out by those that come later.
func Hold(ctx context.Context, budget Budget, body io.ReadCloser, statedSize int64) io.ReadCloser {
	t, admitted := ctx.Value(ticketKey{}).(*ticket)
	if !admitted {
		return body
	}
	h := &heldBody{ReadCloser: body, grow: func(read int64) error { return t.grow(ctx, budget, read, max(read, statedSize)) }}
	if statedSize > SmallBody {
		if total, held := t.capacity.bytes[budget].Held(t.holder); !Fits(t.capacity.limit(budget), total, held, statedSize-SmallBody) {
			h.refusal = t.refuse(ctx, held)
		}
	}
	return h
}

type heldBody struct {
	io.ReadCloser

	grow    func(read int64) error
	read    int64
	refusal error
}

func (h *heldBody) Read(p []byte) (n int, err error) {
	if h.refusal == nil {
		n, err = h.ReadCloser.Read(p)
		if h.read += int64(n); h.read > SmallBody {
			h.refusal = h.grow(h.read)
		}
	}
	if h.refusal != nil {
		return 0, h.refusal
	}
	return n, err
}
