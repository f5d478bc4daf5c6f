package api

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// CreateToken makes a token, and gives its secret this once.
func (s *Service) CreateToken(ctx context.Context, by readback.Token, request rpc.TokenRequest) (created rpc.NewToken, err error) {
	if err := authority.Require(by, authority.ManageTokens); err != nil {
		return created, err
	}
	if err := ingest.CheckToken(request); err != nil {
		return created, err
	}
	created.Token, created.Secret, err = s.Ledger.IssueToken(ctx, request)
	return created, err
}

// Tokens lists the tokens, without their secrets.
func (s *Service) Tokens(ctx context.Context, by readback.Token) (list rpc.TokenList, err error) {
	if err := authority.Require(by, authority.ManageTokens); err != nil {
		return list, err
	}
	list.Tokens, err = s.Ledger.Tokens(ctx)
	return list, err
}

// RevokeToken ends a token on every transport, from its next call on.
func (s *Service) RevokeToken(ctx context.Context, by readback.Token, name string) (readback.Token, error) {
	if err := authority.Require(by, authority.ManageTokens); err != nil {
		return readback.Token{}, err
	}
	token, err := s.Ledger.RevokeToken(ctx, name)
	if err == nil && s.Disconnect != nil {
		s.Disconnect(name)
	}
	return token, err
}

// Readmit lets a person who uses single sign-on back in, after [Service.RevokeToken] has cut them off.
func (s *Service) Readmit(ctx context.Context, by readback.Token, name string) (readback.Token, error) {
	if err := authority.Require(by, authority.ManageTokens); err != nil {
		return readback.Token{}, err
	}
	return s.Ledger.Readmit(ctx, name)
}

func (r router) personRoutes() {
	route(r, "DELETE /v1/tokens/{name}/revocation", "readmit-person", "Let a person who was cut off use single sign-on again", func(ctx context.Context, by token, in *NamePath) (*reply[token], error) {
		return ok(r.Readmit(ctx, by, in.Name))
	})
}
