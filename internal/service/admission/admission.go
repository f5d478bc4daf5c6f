// Package admission bounds what the requests in hand may hold, so that overload
// is answered with a refusal that the sender retries, and not with more memory.
package admission

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/readback/readback"
)

// What a server holds at once, unless its [Limits] say otherwise.
const (
	// Waiters are fewer than requests, so that they cannot shut out the claims that they wait for.
	DefaultRequests = 10_000
	DefaultWaiters  = 8_000
	// DefaultBatchBytes fits one batch of the largest size, and half as much beside it.
	DefaultBatchBytes = 96 << 20
	DefaultBodyBytes  = 32 << 20
)

// What the HTTP server allows before a request is admitted.
const (
	MaxConnections = 12_000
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

// The refusals. Each asks the sender to try again.
var (
	ErrRequests = busy("the server has as many requests in hand as it can")
	ErrWaiters  = busy("too many callers are waiting for verdicts")
	ErrBytes    = busy("the server holds as many large bodies as it can")
)

func busy(cause string) *readback.Problem {
	return readback.Problemf(http.StatusServiceUnavailable, "%s; send the request again shortly", cause).Worded(cause)
}

// Capacity counts what is in hand. Its zero value has the default limits.
type Capacity struct {
	Limits

	requests, waiters atomic.Int64
	bytes             [budgets]atomic.Int64
}

func take(count *atomic.Int64, n, limit int64) bool {
	for {
		held := count.Load()
		if held+n > limit {
			return false
		}
		if count.CompareAndSwap(held, held+n) {
			return true
		}
	}
}

// Held gives the requests and the waiters in hand, and the bytes that their bodies have taken from the budgets.
func (c *Capacity) Held() (requests, waiters, bytes int64) {
	for i := range c.bytes {
		bytes += c.bytes[i].Load()
	}
	return c.requests.Load(), c.waiters.Load(), bytes
}

// Wait admits a caller who waits for a verdict, until release is called.
func (c *Capacity) Wait() (release func(), err error) {
	if !take(&c.waiters, 1, cmp.Or(c.Waiters, DefaultWaiters)) {
		return nil, ErrWaiters
	}
	return func() { c.waiters.Add(-1) }, nil
}

// Enter admits a request. What [Hold] reads under the returned context counts until release is called.
func (c *Capacity) Enter(ctx context.Context) (_ context.Context, release func(), err error) {
	if !take(&c.requests, 1, cmp.Or(c.Requests, DefaultRequests)) {
		return ctx, nil, ErrRequests
	}
	t := &ticket{capacity: c}
	return context.WithValue(ctx, ticketKey{}, t), t.release, nil
}

type ticketKey struct{}

// A ticket is one request's share of the budgets.
type ticket struct {
	capacity *Capacity

	mu    sync.Mutex
	held  [budgets]int64
	ended bool
}

func (t *ticket) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end()
	t.capacity.requests.Add(-1)
}

func (t *ticket) end() {
	for budget, n := range t.held {
		t.capacity.bytes[budget].Add(-n)
	}
	t.held, t.ended = [budgets]int64{}, true
}

// grow makes the share at least size. One that does not fit is given up whole and at
// once, so that of many bodies that arrive together some always get through.
func (t *ticket) grow(budget Budget, size int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if more := size - t.held[budget]; !t.ended && more > 0 {
		if take(&t.capacity.bytes[budget], more, t.capacity.limit(budget)) {
			t.held[budget] = size
		} else {
			t.end()
		}
	}
	return !t.ended
}

func (c *Capacity) limit(budget Budget) int64 {
	if budget == Batches {
		return cmp.Or(c.BatchBytes, DefaultBatchBytes)
	}
	return cmp.Or(c.BodyBytes, DefaultBodyBytes)
}

// Hold counts a body against a budget as it is read, and fails with [ErrBytes] once that is spent.
// A stated size that would not fit fails before anything is read. Otherwise all of it is taken once
// the body proves not to be small, so that one which has begun is not crowded out by those that come later.
func Hold(ctx context.Context, budget Budget, body io.ReadCloser, statedSize int64) io.ReadCloser {
	t, admitted := ctx.Value(ticketKey{}).(*ticket)
	if !admitted {
		return body
	}
	h := &heldBody{ReadCloser: body, ticket: t, budget: budget, stated: statedSize}
	h.refused = statedSize-SmallBody > t.capacity.limit(budget)-t.capacity.bytes[budget].Load()
	return h
}

type heldBody struct {
	io.ReadCloser

	ticket  *ticket
	budget  Budget
	stated  int64
	read    int64
	refused bool
}

func (h *heldBody) Read(p []byte) (n int, err error) {
	if !h.refused {
		n, err = h.ReadCloser.Read(p)
		h.read += int64(n)
		h.refused = h.read > SmallBody && !h.ticket.grow(h.budget, max(h.read, h.stated)-SmallBody)
	}
	if h.refused {
		return 0, ErrBytes
	}
	return n, err
}
