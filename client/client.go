// Package client is the Go SDK.
//
// An agent makes a [Client], with [Connect] for NATS or [OverHTTP]. It gives [Client.SpanProcessor]
// to its tracer provider, calls [Client.Open] for a run, does the work under the context that
// this returns, and then says [Run.Done] and [Run.Wait] for the verdict.
//
// Every request of a Client is idempotent, so each is sent again through time-outs,
// restarts and overload until its context ends. A refusal comes back at once,
// as a [*readback.Problem].
//
// [API] reaches every other operation, such as contracts, tokens and the log. The commands use it.
package client

import (
	"context"
	"errors"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// closeTimeout is how long Close waits for the last spans to be delivered.
const closeTimeout = 5 * time.Second

// ErrClosed is the error of a request on a client that was closed.
var ErrClosed = errors.New("the Readback client is closed")

// Client is one agent's connection. It is safe for concurrent use.
type Client struct {
	transport transport

	mu        sync.Mutex
	processor sdktrace.SpanProcessor
	// lostSpans is why spans were refused since the last claim.
	lostSpans error
}

// A transport carries a client's messages, over NATS or HTTP.
type transport interface {
	// currentLink gives a context that ends when awaited replies may never come, or the reason why no request can succeed.
	currentLink() (context.Context, error)
	// attempt sends a message once. An error that is not worth another try is a [backoff.Permanent].
	attempt(ctx context.Context, m message) ([]byte, error)
	maxPayload() int64
	close()
}

// Close delivers the spans that have ended, waiting up to five seconds, and disconnects.
func (c *Client) Close() error {
	defer c.transport.close()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.drainSpans(ctx, sdktrace.SpanProcessor.Shutdown)
}
