package service

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/authority"
)

// Credentials are what an assistant holds of its connection.
type Credentials = ledger.Credentials

// AccessLifetime is how long the access secret among [Credentials] works.
const AccessLifetime = ledger.AccessLifetime

// Consent is what a person allows an assistant.
type Consent struct {
	// Client and Host are those of [readback.Connection].
	Client, Host string
	Role         readback.Role
	readback.Scope
}

var nameWords = regexp.MustCompile(`[a-z0-9]+`)

// Connect makes the token that a person has consented to, and gives a code that is good only along with the binding.
func (s *Service) Connect(ctx context.Context, by readback.Token, c Consent, binding string) (code string, _ error) {
	if err := authority.RequireConnector(by, c.Role); err != nil {
		return "", err
	}
	if len(c.Tools) == 0 || len(c.Contracts) == 0 {
		return "", readback.Invalidf("pick at least one tool and one contract")
	}
	// A stranger chose the client's name, so the token's must not pass for one that an admin chose.
	words := strings.Join(append([]string{"mcp"}, nameWords.FindAllString(strings.ToLower(c.Client), 3)...), "-")
	name := strings.TrimSuffix(words[:min(len(words), 32)], "-") + "-" + secrets.RandomHex(4)
	if err := ingest.CheckToken(rpc.TokenRequest{Name: name, Role: c.Role, Scope: c.Scope}); err != nil {
		return "", err
	}
	return s.Ledger.Connect(ctx, readback.Token{
		Name: name, Role: c.Role, Scope: c.Scope, Connection: readback.Connection{Client: c.Client, Host: c.Host, By: by.Name},
	}, binding)
}

// ListConnections lists the tokens that are the caller's connections, or for an admin everyone's.
var ListConnections = declare(operation[struct{}, rpc.TokenList]{
	name: "list-connections", summary: "List the assistants that were connected by OAuth",
	who:   who{action: authority.Review},
	route: "GET /v1/connections",
	do: func(ctx context.Context, s *Service, by token, _ struct{}) (rpc.TokenList, error) {
		all, err := s.Ledger.Tokens(ctx)
		return rpc.TokenList{Tokens: slices.DeleteFunc(all, func(t token) bool { return !authority.Oversees(by, t) })}, err
	},
})

// EndConnection revokes one of the tokens that [ListConnections] gives.
var EndConnection = declare(operation[ByName, readback.Token]{
	name: "end-connection", summary: "End an assistant's connection",
	who:   who{action: authority.Review},
	route: "DELETE /v1/connections/{name}",
	do: func(ctx context.Context, s *Service, by token, in ByName) (readback.Token, error) {
		list, err := ListConnections.Call(ctx, s, by, struct{}{})
		if err != nil {
			return token{}, err
		}
		if !slices.ContainsFunc(list.Tokens, func(t token) bool { return t.Name == in.Name }) {
			return token{}, readback.NotFoundf("you have no connection named %.100q", in.Name)
		}
		return s.Ledger.RevokeToken(ctx, in.Name)
	},
})
