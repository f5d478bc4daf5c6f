package service

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/promotion"
)

// ListFamilies gives every family's standings.
var ListFamilies = declare(operation[struct{}, rpc.FamilyList]{
	name: "list-families", summary: "Read every family's standing",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/families",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (rpc.FamilyList, error) {
		families, err := s.families(ctx, "")
		return rpc.FamilyList{Families: families}, err
	},
})

// GetFamily gives one family's standings.
var GetFamily = declare(operation[ByName, readback.Family]{
	name: "get-family", summary: "Read a family's standing",
	who:   who{tool: readback.ToolGetDecision},
	route: "GET /v1/families/{name}",
	tools: []tool[ByName, readback.Family]{
		asTool(readback.ToolGetDecision, "Read a family's decision", readOnly,
			"Gives, for each version registered in a family of tasks, the promotion decision and the counts behind it. "+
				"Only PROMOTE says that the version has earned unattended work. list_contracts gives each contract's family.",
			func(in familyArguments, get func(ByName) (readback.Family, error)) (readback.Family, error) {
				return get(ByName{in.Family})
			}),
	},
	do: func(ctx context.Context, s *Service, by token, in ByName) (readback.Family, error) {
		if err := s.requireFamily(ctx, by, in.Name); err != nil {
			return readback.Family{}, err
		}
		return s.family(ctx, in.Name)
	},
})

func (s *Service) family(ctx context.Context, name string) (readback.Family, error) {
	families, err := s.families(ctx, name)
	if err != nil {
		return readback.Family{}, err
	}
	if len(families) == 0 {
		return readback.Family{}, readback.NotFoundf("no contract has the family %.100q", name)
	}
	return families[0], nil
}

// families describes and orders outside the writer, which has claims to keep.
func (s *Service) families(ctx context.Context, only string) ([]readback.Family, error) {
	families, err := s.Ledger.Families(ctx, only)
	for _, f := range families {
		for i, standing := range f.Registrations {
			f.Registrations[i].Descriptive = new(promotion.Describe(standing))
		}
	}
	promotion.WorstFirst(families)
	return families, err
}

// GetStats counts what is stored and queryable.
var GetStats = declare(operation[struct{}, rpc.Stats]{
	name: "get-stats", summary: "Count what is stored",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/stats",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (rpc.Stats, error) {
		if err := s.Ledger.Sync(ctx); err != nil {
			return rpc.Stats{}, err
		}
		return s.Store.Stats(ctx)
	},
})

// requireFamily admits a token only to a family whose contracts it has all of, as a family's standings tell of each.
func (s *Service) requireFamily(ctx context.Context, by readback.Token, family string) error {
	if family == "" {
		return missingArgument("family")
	}
	if len(by.Contracts) == 0 {
		return nil
	}
	contracts, err := s.Ledger.Contracts(ctx)
	if err != nil {
		return err
	}
	members := slices.DeleteFunc(slices.Clone(contracts), func(c readback.Contract) bool { return c.Family != family })
	if len(members) == 0 || slices.ContainsFunc(members, func(c readback.Contract) bool { return !authority.Covers(by, c.Name) }) {
		return readback.Forbiddenf("token %q is narrowed to the contracts %q, which do not make up a family %.100q", by.Name, by.Contracts, family)
	}
	return nil
}

type familyArguments struct {
	Family string `json:"family" jsonschema:"The family's name"`
}
