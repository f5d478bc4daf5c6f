package service

import (
	"context"
	"errors"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/service/authority"
)

// LoginInput is a login with its storage state.
type LoginInput struct {
	Name    string `path:"name"`
	RawBody []byte
}

// SaveLogin adds or renews a login, from a Playwright storage state.
var SaveLogin = declare(operation[LoginInput, rpc.Login]{
	name: "save-login", summary: "Add or renew a browser login",
	who:       who{action: authority.ManageLogins},
	route:     "PUT /v1/logins/{name}",
	documents: map[string]string{"application/json": "A Playwright storage state"},
	do: func(ctx context.Context, s *Service, _ token, in LoginInput) (rpc.Login, error) {
		state, err := login.Parse(in.RawBody)
		if err := errors.Join(login.CheckName(in.Name), err); err != nil {
			return rpc.Login{}, readback.Malformedf("%v", err).Worded("the login's name or its storage state is not valid")
		}
		return login.Save(ctx, s.Vault, in.Name, state, s.Clock.Now())
	},
})

// ListLogins describes the logins, without their state.
var ListLogins = declare(operation[struct{}, rpc.LoginList]{
	name: "list-logins", summary: "List the browser logins",
	who:   who{action: authority.ManageLogins},
	route: "GET /v1/logins",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (rpc.LoginList, error) {
		return login.List(ctx, s.Vault)
	},
})

// RemoveLogin deletes a login.
var RemoveLogin = declare(operation[ByName, struct{}]{
	name: "remove-login", summary: "Remove a browser login",
	who:   who{action: authority.ManageLogins},
	route: "DELETE /v1/logins/{name}",
	do: func(ctx context.Context, s *Service, _ token, in ByName) (struct{}, error) {
		err := login.Remove(ctx, s.Vault, in.Name)
		if errors.Is(err, secrets.ErrNotFound) {
			return struct{}{}, readback.NotFoundf("%v", err).Worded("there is no such login")
		}
		return struct{}{}, err
	},
})
