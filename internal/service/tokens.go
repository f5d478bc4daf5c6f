package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// CreateToken makes a token, and gives its secret this once.
var CreateToken = declare(operation[JSON[rpc.TokenRequest], rpc.NewToken]{
	name: "create-token", summary: "Make a token",
	who:   who{action: authority.ManageTokens},
	route: "POST /v1/tokens",
	do: func(ctx context.Context, s *Service, _ token, in JSON[rpc.TokenRequest]) (created rpc.NewToken, err error) {
		if err := ingest.CheckToken(in.Request); err != nil {
			return created, err
		}
		created.Token, created.Secret, err = s.Ledger.IssueToken(ctx, in.Request)
		return created, err
	},
})

// ListTokens lists the tokens, without their secrets.
var ListTokens = declare(operation[struct{}, rpc.TokenList]{
	name: "list-tokens", summary: "List the tokens",
	who:   who{action: authority.ManageTokens},
	route: "GET /v1/tokens",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (list rpc.TokenList, err error) {
		list.Tokens, err = s.Ledger.Tokens(ctx)
		return list, err
	},
})

// RevokeToken ends a token on every transport, from its next call on.
var RevokeToken = declare(operation[ByName, readback.Token]{
	name: "revoke-token", summary: "Revoke a token",
	who:   who{action: authority.ManageTokens},
	route: "DELETE /v1/tokens/{name}",
	do: func(ctx context.Context, s *Service, _ token, in ByName) (readback.Token, error) {
		revoked, err := s.Ledger.RevokeToken(ctx, in.Name)
		if err == nil && s.Disconnect != nil {
			s.Disconnect(in.Name)
		}
		return revoked, err
	},
})

// Readmit lets a person who uses single sign-on back in, after [RevokeToken] has cut them off.
var Readmit = declare(operation[ByName, readback.Token]{
	name: "readmit-person", summary: "Let a person who was cut off use single sign-on again",
	who:   who{action: authority.ManageTokens},
	route: "DELETE /v1/tokens/{name}/revocation",
	do: func(ctx context.Context, s *Service, _ token, in ByName) (readback.Token, error) {
		return s.Ledger.Readmit(ctx, in.Name)
	},
})
