package api

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/authority"
)

// Families gives every family's standings.
func (s *Service) Families(ctx context.Context, by readback.Token) (readback.FamilyList, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return readback.FamilyList{}, err
	}
	families, err := s.Ledger.Families(ctx, "")
	return readback.FamilyList{Families: families}, err
}

// Family gives one family's standings.
func (s *Service) Family(ctx context.Context, by readback.Token, name string) (readback.Family, error) {
	if err := s.requireFamily(ctx, by, name); err != nil {
		return readback.Family{}, err
	}
	return s.family(ctx, name)
}

func (s *Service) family(ctx context.Context, name string) (readback.Family, error) {
	families, err := s.Ledger.Families(ctx, name)
	if err != nil {
		return readback.Family{}, err
	}
	if len(families) == 0 {
		return readback.Family{}, readback.Problemf(http.StatusNotFound, "no contract has the family %.100q", name)
	}
	return families[0], nil
}

// Stats counts what is stored and queryable.
func (s *Service) Stats(ctx context.Context, by readback.Token) (readback.Stats, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return readback.Stats{}, err
	}
	if err := s.Ledger.Sync(ctx); err != nil {
		return readback.Stats{}, err
	}
	return s.Store.Stats(ctx)
}
