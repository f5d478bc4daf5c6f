package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
)

// toolEndpoints names the HTTP operations that stand behind a tool, and so check a token's scope themselves.
// A narrowed token reaches no other, so a new endpoint is closed to it.
var toolEndpoints = []string{"list-contracts", "open-run", "effect", "claim", "get-claimable-run", "get-run", "list-runs", "get-family", "review-run"}

func admitToEndpoint(by readback.Token, id, path string) error {
	if err := confine(by, path); err != nil || slices.Contains(toolEndpoints, id) {
		return err
	}
	return authority.RequireWhole(by)
}

// ContractsFor lists the contracts that the token's scope covers.
func (s *Service) ContractsFor(ctx context.Context, by readback.Token) (rpc.ContractList, error) {
	if err := authority.RequireTool(by, readback.ToolListContracts); err != nil {
		return rpc.ContractList{}, err
	}
	list, err := s.Contracts(ctx)
	list.Contracts = slices.DeleteFunc(slices.Clone(list.Contracts), func(c readback.Contract) bool { return !authority.Covers(by, c.Name) })
	return list, err
}

// requireFamily admits a token only to a family whose contracts it has all of, as a family's standings tell of each.
func (s *Service) requireFamily(ctx context.Context, by readback.Token, family string) error {
	if err := authority.RequireTool(by, readback.ToolGetDecision); err != nil {
		return err
	}
	if family == "" {
		return missingArgument("family")
	}
	if len(by.Contracts) == 0 {
		return nil
	}
	list, err := s.Contracts(ctx)
	if err != nil {
		return err
	}
	members := slices.DeleteFunc(slices.Clone(list.Contracts), func(c readback.Contract) bool { return c.Family != family })
	if len(members) == 0 || slices.ContainsFunc(members, func(c readback.Contract) bool { return !authority.Covers(by, c.Name) }) {
		return readback.Problemf(http.StatusForbidden, "token %q is narrowed to the contracts %q, which do not make up a family %.100q", by.Name, by.Contracts, family)
	}
	return nil
}

func missingArgument(name string) error {
	return readback.Problemf(http.StatusUnprocessableEntity, "%s is missing or empty", readback.Ours(name))
}
