// Package api has the transports: HTTP, NATS and MCP, and the OpenAPI description. They serve the table
// of operations in internal/service, and hold none of their own. Beside it they take spans as OTLP and
// OpenLineage events, which have protocols of their own. Start at [Server.Handler] or [Server.ServeNATS].
package api

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/oauth"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/service"
)

// Server offers a service to callers.
type Server struct {
	*service.Service
	Spans *otlp.Receiver
	OAuth *oauth.Server

	stopping atomic.Bool
	// inFlight counts the calls that were let in and have no answer yet.
	inFlight      atomic.Int64
	subscriptions []*nats.Subscription
}

var errStopping = readback.Problemf(http.StatusServiceUnavailable, "this server is stopping; send the request again shortly")

// Drain refuses new calls over HTTP, leaves those over NATS to other servers, and waits for the rest until ctx ends.
func (s *Server) Drain(ctx context.Context) {
	s.stopping.Store(true)
	bus.Drain(ctx, s.subscriptions, func() bool { return s.inFlight.Load() == 0 })
}
