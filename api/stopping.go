package api

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/bus"
)

var errStopping = readback.Problemf(http.StatusServiceUnavailable, "this server is stopping; send the request again shortly")

// intake is what the service needs to stop without cutting a call short.
type intake struct {
	stopping atomic.Bool
	// inFlight counts the calls that were let in and have no answer yet.
	inFlight      atomic.Int64
	subscriptions []*nats.Subscription
}

// Drain refuses new calls over HTTP, leaves those over NATS to other servers, and waits for the rest until ctx ends.
func (s *Service) Drain(ctx context.Context) {
	s.stopping.Store(true)
	bus.Drain(ctx, s.subscriptions, func() bool { return s.inFlight.Load() == 0 })
}
