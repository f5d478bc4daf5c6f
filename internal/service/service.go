// Package service holds Readback's operations: all that a token can ask for, whichever way it asks.
//
// Each operation is declared once, in the file of its subject, with who may call it and how each
// transport offers it. [OpenRun] shows every part of a declaration, and operation.go explains them.
// Package api serves the table that [Endpoints] gives; Go code uses an operation's Call.
// The few methods of [Service] are for signing in, and for what only the pages or the server need.
package service

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/lineage/store"
)

// Service is what the operations work with.
type Service struct {
	Ledger *ledger.Ledger
	Store  *store.Store
	// Views is nil with an outside ClickHouse.
	Views *store.Views
	Vault secrets.Store
	Clock clockwork.Clock
	// Addresses are frozen into the contracts that name them.
	Addresses contract.Deployment
	// VerifiersReady reports whether some verifier answers.
	VerifiersReady func(context.Context) error
	// UnsetSecrets names those of a contract's secrets that this server lacks. It is nil where only workers read.
	UnsetSecrets func(*contract.Contract) []string
	// Disconnect ends a revoked token's NATS connections, where this server can.
	Disconnect func(tokenName string)
	Log        *slog.Logger
	// Destinations names the followers of the log that this server has.
	Destinations []string
	// Activity records refused calls and the use of tokens.
	Activity *activity.Recorder
	// Admission bounds the requests in hand.
	Admission admission.Capacity
	// Clients lists the NATS connections by token. It is nil where this server cannot see them.
	Clients func() (map[string][]rpc.NATSClient, error)
}

// Ready reports whether claims can be kept and verified.
func (s *Service) Ready(ctx context.Context) error {
	if err := s.Ledger.CheckRoom(ctx); err != nil {
		return err
	}
	if err := s.Store.Ping(ctx); err != nil {
		return err
	}
	return s.VerifiersReady(ctx)
}

// Problem words any error for a caller. One that is not a refusal is a fault of
// a store or a queue: its text stays in the log, and the caller is told to retry.
func (s *Service) Problem(err error) *readback.Problem {
	if problem, ok := errors.AsType[*readback.Problem](err); ok {
		return problem
	}
	if !errors.Is(err, context.Canceled) {
		s.Log.Warn("a request failed", "cause", err)
	}
	return readback.Unavailablef("the store or the queue did not answer; send the request again shortly")
}
