// Package api is Readback's operations, and the thin adapters that offer them
// over HTTP and NATS. Every rule about who may do what is applied in the
// [Service], so no transport can forget one.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/lineage/store"
)

// Service is the set of operations.
type Service struct {
	Ledger *ledger.Ledger
	Store  *store.Store
	Spans  *otlp.Receiver
	Vault  secrets.Store
	Clock  clockwork.Clock
	// VerifiersReady reports whether some verifier answers.
	VerifiersReady func(context.Context) error
	// Disconnect ends a revoked token's NATS connections, where this server can.
	Disconnect func(tokenName string)
	Log        *slog.Logger
	// Destinations names the followers of the log that this server has.
	Destinations []string
	// Activity records refused calls and the use of tokens.
	Activity *activity.Recorder
	// Admission bounds the requests in hand.
	Admission admission.Gate
	// Clients lists the NATS connections by token. It is nil where this server cannot see them.
	Clients func() (map[string][]rpc.NATSClient, error)

	intake
}

// Ready reports whether claims can be kept and verified.
func (s *Service) Ready(ctx context.Context) error {
	if s.stopping.Load() {
		return errStopping
	}
	if _, err := s.Ledger.PublicKey(ctx, ""); err != nil {
		return err
	}
	if err := s.Store.Ping(ctx); err != nil {
		return err
	}
	return s.VerifiersReady(ctx)
}

// problem words any error for a caller. One that is not a refusal is a fault of
// a store or a queue: its text stays in the log, and the caller is told to retry.
func (s *Service) problem(err error) *readback.Problem {
	if problem, ok := errors.AsType[*readback.Problem](err); ok {
		return problem
	}
	if !errors.Is(err, context.Canceled) {
		s.Log.Warn("a request failed", "cause", err)
	}
	return readback.Problemf(http.StatusServiceUnavailable, "the store or the queue did not answer; send the request again shortly")
}
