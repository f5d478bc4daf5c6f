package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/service/authority"
)

// SaveLogin adds or renews a login, from a Playwright storage state.
func (s *Service) SaveLogin(ctx context.Context, by readback.Token, name string, storageState []byte) (rpc.Login, error) {
	if err := authority.Require(by, authority.ManageLogins); err != nil {
		return rpc.Login{}, err
	}
	state, err := login.Parse(storageState)
	if err := errors.Join(login.CheckName(name), err); err != nil {
		return rpc.Login{}, readback.Problemf(http.StatusBadRequest, "%v", err).Worded("the login's name or its storage state is not valid")
	}
	return login.Save(ctx, s.Vault, name, state, s.Clock.Now())
}

// Logins describes the logins, without their state.
func (s *Service) Logins(ctx context.Context, by readback.Token) (rpc.LoginList, error) {
	if err := authority.Require(by, authority.ManageLogins); err != nil {
		return rpc.LoginList{}, err
	}
	return login.List(ctx, s.Vault)
}

// RemoveLogin deletes a login.
func (s *Service) RemoveLogin(ctx context.Context, by readback.Token, name string) error {
	if err := authority.Require(by, authority.ManageLogins); err != nil {
		return err
	}
	err := login.Remove(ctx, s.Vault, name)
	if errors.Is(err, secrets.ErrNotFound) {
		return readback.Problemf(http.StatusNotFound, "%v", err).Worded("there is no such login")
	}
	return err
}

func (r router) loginRoutes() {
	route(r, "PUT /v1/logins/{name}", "save-login", "Add or renew a browser login", func(ctx context.Context, by token, in *struct {
		NamePath
		RawBody []byte
	},
	) (*reply[rpc.Login], error) {
		return ok(r.SaveLogin(ctx, by, in.Name, in.RawBody))
	})
	route(r, "GET /v1/logins", "list-logins", "List the browser logins", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.LoginList], error) {
		return ok(r.Logins(ctx, by))
	})
	route(r, "DELETE /v1/logins/{name}", "remove-login", "Remove a browser login", func(ctx context.Context, by token, in *NamePath) (*reply[struct{}], error) {
		return ok(struct{}{}, r.RemoveLogin(ctx, by, in.Name))
	})
}
