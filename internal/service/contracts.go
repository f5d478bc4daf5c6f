package service

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/verifiers/rungs"
)

// ApplyInput is a contract's text.
type ApplyInput struct {
	RawBody []byte
	DryRun  bool `query:"dry_run" doc:"Change nothing, and only say which registrations the edit would retire"`
}

// ApplyContract makes a YAML or JSON contract the current version of its name, and says what that retires.
// A dry run changes nothing.
var ApplyContract = declare(operation[ApplyInput, rpc.Applied]{
	name: "apply-contract", summary: "Add or change a contract",
	who:       who{action: authority.WriteContracts},
	route:     "POST /v1/contracts",
	documents: map[string]string{"application/yaml": "A contract file", "application/json": "A contract, as `readback contracts schema` describes it"},
	do: func(ctx context.Context, s *Service, by token, in ApplyInput) (applied rpc.Applied, _ error) {
		c, err := rungs.Format.ParseFor(s.Addresses, "", slices.Clone(in.RawBody)) // the transport reuses its buffer
		if err != nil {
			return applied, readback.Invalidf("%v", err).Worded("the contract is not valid")
		}
		if schedule := c.Schedule; schedule != nil {
			// Slots do not pass through ingest, so what they will open with is held to its rules here.
			if _, err := ingest.Opening(readback.Opening{Contract: c.Name, Key: "slot", Agent: schedule.Agent, Versions: schedule.Versions}); err != nil {
				return applied, readback.Invalidf("schedule: %v", err)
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
		if s.UnsetSecrets != nil {
			applied.UnsetSecrets = s.UnsetSecrets(c)
		}
		if applied.DryRun = in.DryRun; in.DryRun {
			applied.Contract = readback.Contract{Name: c.Name, Digest: c.Digest, Family: c.Family, Params: c.ParamTypes(), Output: c.OutputTypes()}
			return applied, nil
		}
		applied.Contract, err = s.Ledger.ApplyContract(ctx, by, c)
		return applied, err
	},
})

// GetContract gives a contract's canonical JSON, by its name or the digest of any version.
var GetContract = declare(operation[ByName, []byte]{
	name: "get-contract", summary: "Read a contract, by name or digest",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/contracts/{name}",
	do: func(ctx context.Context, s *Service, _ token, in ByName) ([]byte, error) {
		return s.Ledger.Contract(ctx, in.Name)
	},
})

// ListContractVersions lists every version of a contract.
var ListContractVersions = declare(operation[ByName, rpc.ContractVersions]{
	name: "list-contract-versions", summary: "List a contract's versions",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/contracts/{name}/versions",
	do: func(ctx context.Context, s *Service, _ token, in ByName) (rpc.ContractVersions, error) {
		return s.Ledger.ContractVersions(ctx, in.Name)
	},
})

// ListContracts tells which contracts the token's scope covers and what they take, but not where they read.
var ListContracts = declare(operation[struct{}, rpc.ContractList]{
	name: "list-contracts", summary: "List the contracts",
	who:   who{tool: readback.ToolListContracts},
	route: "GET /v1/contracts",
	tools: []tool[struct{}, rpc.ContractList]{
		asTool(readback.ToolListContracts, "List contracts", readOnly,
			"Lists the kinds of work that Readback can verify for you. Each contract gives the type of every param that open_run needs, "+
				"and of every output field that a done claim needs. Call this first.",
			func(in struct{}, list func(struct{}) (rpc.ContractList, error)) (rpc.ContractList, error) {
				return list(in)
			}),
	},
	do: func(ctx context.Context, s *Service, by token, _ struct{}) (rpc.ContractList, error) {
		all, err := s.Ledger.Contracts(ctx)
		covered := slices.DeleteFunc(slices.Clone(all), func(c readback.Contract) bool { return !authority.Covers(by, c.Name) })
		return rpc.ContractList{Contracts: covered}, err
	},
})
