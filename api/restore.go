package api

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
)

// Unconfirmed lists the tokens and registrations that wait for an admin after a restore.
func (s *Service) Unconfirmed(ctx context.Context, by readback.Token) (rpc.Unconfirmed, error) {
	if err := authority.Require(by, authority.ManageTokens); err != nil {
		return rpc.Unconfirmed{}, err
	}
	return s.Ledger.Unconfirmed(ctx)
}

// Confirm vouches for them. No token from before the restore can, as it is suspended itself.
func (s *Service) Confirm(ctx context.Context, by readback.Token, c rpc.Confirmation) (rpc.Confirmed, error) {
	for _, action := range []authority.Action{authority.ManageTokens, authority.Register} {
		if err := authority.Require(by, action); err != nil {
			return rpc.Confirmed{}, err
		}
	}
	confirmed, err := s.Ledger.Confirm(ctx, c)
	if err != nil {
		return confirmed, err
	}
	s.Log.Info("the restored records were confirmed", "by", by.Name, "revoked", c.Revoke, "retired", c.Retire)
	if s.Disconnect != nil {
		for _, name := range c.Revoke {
			s.Disconnect(name)
		}
	}
	return confirmed, nil
}

func (r router) restoreRoutes() {
	route(r, "GET /v1/unconfirmed", "list-unconfirmed", "List what waits for confirmation after a restore", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.Unconfirmed], error) {
		return ok(r.Unconfirmed(ctx, by))
	})
	route(r, "POST /v1/confirmations", "confirm", "Confirm the restored tokens and registrations", func(ctx context.Context, by token, in *JSON[rpc.Confirmation]) (*reply[rpc.Confirmed], error) {
		confirmation, err := in.decode()
		if err != nil {
			return nil, err
		}
		return ok(r.Confirm(ctx, by, confirmation))
	})
}
