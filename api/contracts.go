package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// ApplyContract makes a YAML or JSON contract the current version of its name, and says what that retires.
// A dry run changes nothing.
func (s *Service) ApplyContract(ctx context.Context, by readback.Token, text []byte, dryRun bool) (applied rpc.Applied, _ error) {
	if err := authority.Require(by, authority.WriteContracts); err != nil {
		return applied, err
	}
	c, err := contract.Parse("", text)
	if err != nil {
		return applied, readback.Problemf(http.StatusUnprocessableEntity, "%v", err).Worded("the contract is not valid")
	}
	if schedule := c.Schedule; schedule != nil {
		// Slots do not pass through ingest, so what they will open with is held to its rules here.
		if _, err := ingest.Opening(readback.Opening{Contract: c.Name, Key: "slot", Agent: schedule.Agent, Versions: schedule.Versions}); err != nil {
			return applied, readback.Problemf(http.StatusUnprocessableEntity, "schedule: %v", err)
		}
	}
	families, err := s.Ledger.Families(ctx, "")
	if err != nil {
		return applied, err
	}
	for _, f := range families {
		for _, standing := range f.Registrations {
			if standing.Registration != nil && standing.Retired == "" && standing.Contract == c.Name && standing.ContractDigest != c.Digest {
				applied.Retires = append(applied.Retires, standing)
			}
		}
	}
	if applied.DryRun = dryRun; dryRun {
		applied.Contract = readback.Contract{Name: c.Name, Digest: c.Digest, Family: c.Family, Params: c.ParamTypes(), Output: c.OutputTypes()}
		return applied, nil
	}
	applied.Contract, err = s.Ledger.ApplyContract(ctx, by, c)
	return applied, err
}

// Contracts tells any token which contracts there are and what they take, but not where they read.
func (s *Service) Contracts(ctx context.Context) (rpc.ContractList, error) {
	contracts, err := s.Ledger.Contracts(ctx)
	return rpc.ContractList{Contracts: contracts}, err
}

// Contract gives a contract's canonical JSON, by its name or the digest of any version.
func (s *Service) Contract(ctx context.Context, by readback.Token, ref string) (json.RawMessage, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return nil, err
	}
	return s.Ledger.Contract(ctx, ref)
}

// ContractVersions lists every version of a contract.
func (s *Service) ContractVersions(ctx context.Context, by readback.Token, name string) (rpc.ContractVersions, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return rpc.ContractVersions{}, err
	}
	return s.Ledger.ContractVersions(ctx, name)
}
