package service

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
)

const maxWorkflowSteps = 100

// ChooseInput is a choice within a run.
type ChooseInput struct {
	ByID
	JSON[readback.ChoiceRequest]
}

// Choose says whether a typed choice may be acted on, and keeps it.
var Choose = declare(operation[ChooseInput, readback.Choice]{
	name: "choose", summary: "Ask whether to act on a typed choice",
	who:   runReaders,
	route: "POST /v1/runs/{id}/choices",
	do: func(ctx context.Context, s *Service, by token, in ChooseInput) (readback.Choice, error) {
		run, err := ingest.RunID(in.ID)
		if err != nil {
			return readback.Choice{}, err
		}
		if err := ingest.CheckChoice(in.Request); err != nil {
			return readback.Choice{}, err
		}
		return s.Ledger.Choose(ctx, by, run, in.Request)
	},
})

// Label keeps labels, or none if one of them is refused.
var Label = declare(operation[JSON[rpc.LabelList], rpc.LabelCounts]{
	name: "label", summary: "Label choices",
	who:   who{action: authority.Review},
	route: "POST /v1/labels",
	do: func(ctx context.Context, s *Service, by token, in JSON[rpc.LabelList]) (rpc.LabelCounts, error) {
		if err := ingest.Labels(in.Request.Labels); err != nil {
			return rpc.LabelCounts{}, err
		}
		return s.Ledger.Label(ctx, by, in.Request.Labels)
	},
})

// ListUnlabelled gives the choices with no label in a random sample of runs.
var ListUnlabelled = declare(operation[rpc.QueueFilter, rpc.ChoiceList]{
	name: "list-unlabelled", summary: "List choices that wait for a label",
	who:   who{action: authority.Review},
	route: "GET /v1/choices/unlabelled",
	do: func(ctx context.Context, s *Service, by token, in rpc.QueueFilter) (list rpc.ChoiceList, err error) {
		filter, err := s.beginQueue(ctx, by, in)
		if err != nil {
			return list, err
		}
		wanted := filter.Limit
		filter.Limit++
		records, err := s.Store.Unlabelled(ctx, filter)
		list.More = len(records) > wanted
		for _, r := range records[:min(len(records), wanted)] {
			run := authority.View(by, views.Shareable(&r.Run))
			run.Before, run.Checks, run.Sources, run.Reviews, run.Change = nil, nil, nil, nil, nil
			list.Runs = append(list.Runs, run)
			for _, c := range r.Choices {
				if c.Correct == nil {
					list.Choices = append(list.Choices, rpc.RunChoice{Run: r.ID, Family: r.Family, Choice: c})
				}
			}
		}
		return list, err
	},
})

// WorkflowInput names a workflow's steps.
type WorkflowInput struct {
	Families []string `query:"family,explode" doc:"One for each step"`
}

// GetWorkflow bounds the chance that any step goes wrong, where each step is a run of one of the families.
var GetWorkflow = declare(operation[WorkflowInput, rpc.Workflow]{
	name: "get-workflow", summary: "Bound a workflow's error rate",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/workflow",
	do: func(ctx context.Context, s *Service, _ token, in WorkflowInput) (rpc.Workflow, error) {
		if len(in.Families) == 0 || len(in.Families) > maxWorkflowSteps {
			return rpc.Workflow{}, readback.Invalidf("name from 1 to %d steps, as in ?family=A&family=B", readback.Ours(maxWorkflowSteps))
		}
		return s.Ledger.Workflow(ctx, in.Families)
	},
})
