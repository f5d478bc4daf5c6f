package service

import (
	"context"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
)

// ListUnconfirmed lists the tokens and registrations that wait for an admin after a restore.
var ListUnconfirmed = declare(operation[struct{}, rpc.Unconfirmed]{
	name: "list-unconfirmed", summary: "List what waits for confirmation after a restore",
	who:   who{action: authority.ManageTokens},
	route: "GET /v1/unconfirmed",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (rpc.Unconfirmed, error) {
		return s.Ledger.Unconfirmed(ctx)
	},
})

// Confirm vouches for them. No token from before the restore can, as it is suspended itself.
var Confirm = declare(operation[JSON[rpc.Confirmation], rpc.Confirmed]{
	name: "confirm", summary: "Confirm the restored tokens and registrations",
	who:   who{action: authority.ManageTokens},
	route: "POST /v1/confirmations",
	do: func(ctx context.Context, s *Service, by token, in JSON[rpc.Confirmation]) (rpc.Confirmed, error) {
		if err := authority.Require(by, authority.Register); err != nil {
			return rpc.Confirmed{}, err
		}
		c := in.Request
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
	},
})
