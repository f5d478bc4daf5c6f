package api

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/promotion"
)

// Families gives every family's standings.
func (s *Service) Families(ctx context.Context, by readback.Token) (rpc.FamilyList, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return rpc.FamilyList{}, err
	}
	families, err := s.families(ctx, "")
	return rpc.FamilyList{Families: families}, err
}

// Family gives one family's standings.
func (s *Service) Family(ctx context.Context, by readback.Token, name string) (readback.Family, error) {
	if err := s.requireFamily(ctx, by, name); err != nil {
		return readback.Family{}, err
	}
	return s.family(ctx, name)
}

func (s *Service) family(ctx context.Context, name string) (readback.Family, error) {
	families, err := s.families(ctx, name)
	if err != nil {
		return readback.Family{}, err
	}
	if len(families) == 0 {
		return readback.Family{}, readback.Problemf(http.StatusNotFound, "no contract has the family %.100q", name)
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

// Stats counts what is stored and queryable.
func (s *Service) Stats(ctx context.Context, by readback.Token) (rpc.Stats, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return rpc.Stats{}, err
	}
	if err := s.Ledger.Sync(ctx); err != nil {
		return rpc.Stats{}, err
	}
	return s.Store.Stats(ctx)
}
