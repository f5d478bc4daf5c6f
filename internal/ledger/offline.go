package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
)

// These functions work on a store that no writer is using.

// Holdings is what the ledger's state says that a store has.
type Holdings struct {
	Runs, Leaves uint64
	// LiveTokens names the tokens that are not revoked.
	LiveTokens []string
}

// Inspect reads a store's state, and refuses keys with which no writer could take it over.
func Inspect(ctx context.Context, store writer.Store, signingKeyID string, key record.ContentKey) (h Holdings, _ error) {
	var s state
	stored, err := writer.Load(ctx, store, s.Tables())
	if err != nil {
		return h, err
	}
	if signing, begun := s.log.signing.Get(""); begun && signing.First != signingKeyID {
		return h, fmt.Errorf("the signing key is %q, and the log began with %q", signingKeyID, signing.First)
	}
	h.Runs, h.Leaves = s.log.count().Runs, s.log.count().Leaves
	for name, e := range s.tokens.Committed() {
		if e.RevokedAt.IsZero() {
			h.LiveTokens = append(h.LiveTokens, name)
		}
	}
	return h, writer.CheckContentKey(key, stored.SealedWith())
}

// RevokeAllTokens ends every token in a store.
func RevokeAllTokens(ctx context.Context, store writer.Store, now time.Time) error {
	return amend(ctx, store, func(s *state) {
		for name := range s.tokens.Committed() {
			s.tokens.revoke(name, now.UTC())
		}
	})
}

// distrust suspends the tokens and holds the promotions of a store whose journal is not at hand.
// That journal may have had revocations and failures which the store lacks.
func distrust(ctx context.Context, store writer.Store, now time.Time) error {
	return amend(ctx, store, func(s *state) {
		for name, e := range s.tokens.Committed() {
			if e.RevokedAt.IsZero() {
				e.SuspendedAt = now.UTC()
				s.tokens.Put(name, e)
			}
		}
		for key := range s.families.registrations.Committed() {
			if !s.families.withdrawn(key) {
				s.families.trust.Put(key, trustUnconfirmed)
			}
		}
	})
}

func amend(ctx context.Context, store writer.Store, change func(*state)) error {
	var s state
	stored, err := writer.Load(ctx, store, s.Tables())
	if err != nil {
		return err
	}
	change(&s)
	return stored.Save(ctx, store)
}
