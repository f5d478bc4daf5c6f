package service

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
)

// ListRuns lists the runs that the token may read.
var ListRuns = declare(operation[rpc.RunFilter, rpc.RunList]{
	name: "list-runs", summary: "List runs, newest first",
	who:   who{tool: readback.ToolSearchRuns},
	route: "GET /v1/runs",
	wide:  true,
	tools: []tool[rpc.RunFilter, rpc.RunList]{
		asTool(readback.ToolSearchRuns, "Search runs", readOnly,
			"Finds the runs that you may read, newest first, without their params and checks; explain_run has those. Every filter is optional, and all must match. "+
				"If the result has next, pass it as before for older runs.",
			searchTool),
	},
	do: func(ctx context.Context, s *Service, by token, in rpc.RunFilter) (rpc.RunList, error) {
		if err := s.Ledger.Sync(ctx); err != nil {
			return rpc.RunList{}, err
		}
		list, err := s.StoredRuns(ctx, by, in)
		if err == nil && len(list.Runs) == 0 {
			err = s.checkNames(ctx, by, in)
		}
		return list, err
	},
})

// checkNames refuses a filter whose contract or family does not exist, as "no runs" would read as an answer.
// A token that is held to some contracts learns nothing of the others.
func (s *Service) checkNames(ctx context.Context, by readback.Token, filter rpc.RunFilter) error {
	if len(by.Contracts) > 0 {
		return nil
	}
	if filter.Contract != "" {
		if _, err := s.Ledger.ContractVersions(ctx, filter.Contract); err != nil {
			return err
		}
	}
	if filter.Family == "" {
		return nil
	}
	_, err := s.family(ctx, filter.Family)
	return err
}

// searchBatch is how many records are read before their size is looked at.
const searchBatch = 200

// search gives a page of the stored runs that the token may read, and where the next begins if there may be one.
// The page ends early once its records are over some bytes.
func (s *Service) search(ctx context.Context, by readback.Token, filter rpc.RunFilter, bytes int) (records []*record.Record, next uint64, err error) {
	if filter, err = ingest.Filter(filter, s.Clock.Now()); err != nil {
		return nil, 0, err
	}
	party := by.Name
	if authority.Can(by, authority.ReadAll) {
		party = ""
	}
	positions, err := s.Store.Search(ctx, filter, party, by.Contracts...)
	if err != nil {
		return nil, 0, err
	}
	if len(positions) == filter.Limit {
		next = positions[len(positions)-1]
	}
	for batch := range slices.Chunk(positions, searchBatch) {
		if bytes < 0 {
			return records, records[len(records)-1].Position, nil
		}
		more, err := s.Store.Records(ctx, batch)
		if err != nil {
			return nil, 0, err
		}
		for _, r := range more {
			records, bytes = append(records, r), bytes-len(r.Bytes())
		}
	}
	return records, next, nil
}

// StoredRuns is [ListRuns] for those who poll. It does not hurry the projection, so it may be up to two seconds behind.
func (s *Service) StoredRuns(ctx context.Context, by readback.Token, filter rpc.RunFilter) (rpc.RunList, error) {
	records, next, err := s.search(ctx, by, filter, math.MaxInt)
	list := rpc.RunList{Next: next}
	for _, r := range records {
		run := authority.View(by, views.Shareable(&r.Run))
		run.Params, run.Before, run.Checks, run.Sources = nil, nil, nil, nil
		run.Allow, run.EffectLog = nil, nil
		run.Reviews, run.Choices = nil, nil
		if c := run.Claim; c != nil {
			run.Claim = &readback.Claim{Status: c.Status, By: c.By, At: c.At}
		}
		list.Runs = append(list.Runs, run)
	}
	return list, err
}

type searchArguments struct {
	Contract       string          `json:"contract,omitempty" jsonschema:"A contract's name"`
	ContractDigest string          `json:"contract_digest,omitempty" jsonschema:"The digest of one version of a contract"`
	Family         string          `json:"family,omitempty" jsonschema:"A family's name"`
	Key            string          `json:"key,omitempty" jsonschema:"A run's key"`
	Agent          string          `json:"agent,omitempty" jsonschema:"The name of the agent's token"`
	Verdict        string          `json:"verdict,omitempty" jsonschema:"VERIFIED, REFUTED or UNKNOWN"`
	State          readback.State  `json:"state,omitempty" jsonschema:"How far the run has come"`
	Registration   int             `json:"registration,omitzero" jsonschema:"The number of one of the family's registrations"`
	Reason         readback.Reason `json:"reason,omitempty" jsonschema:"Why a source was unresolved, such as unreachable"`
	FalseDone      bool            `json:"false_done,omitempty" jsonschema:"Only runs that were claimed done and refuted"`
	Find           string          `json:"q,omitempty" jsonschema:"A run's id or its first 8 digits, its key, CONTRACT/KEY, or its trace id"`
	Version        string          `json:"version,omitempty" jsonschema:"A version as NAME=VALUE, such as model=small-2"`
	Versions       string          `json:"versions,omitempty" jsonschema:"All of a run's versions, as the text of a JSON object"`
	Since          string          `json:"since,omitempty" jsonschema:"Opened from this time, date or age, such as 24h or 7d"`
	Until          string          `json:"until,omitempty" jsonschema:"Opened before this time, date or age"`
	Before         uint64          `json:"before,omitempty" jsonschema:"The next of the previous page"`
	Limit          int             `json:"limit,omitempty" jsonschema:"How many runs. The default is 20"`
}

func searchTool(in searchArguments, call func(rpc.RunFilter) (rpc.RunList, error)) (rpc.RunList, error) {
	in.Limit = cmp.Or(in.Limit, toolPage)
	return call(rpc.RunFilter(in))
}
