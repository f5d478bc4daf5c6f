package api

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
)

const maxWorkflowSteps = 100

// Choose says whether a typed choice may be acted on, and keeps it.
func (s *Service) Choose(ctx context.Context, by readback.Token, id string, choice readback.ChoiceRequest) (readback.Choice, error) {
	run, err := ingest.RunID(id)
	if err != nil {
		return readback.Choice{}, err
	}
	if err := ingest.CheckChoice(choice); err != nil {
		return readback.Choice{}, err
	}
	return s.Ledger.Choose(ctx, by, run, choice)
}

// Label keeps labels, or none if one of them is refused.
func (s *Service) Label(ctx context.Context, by readback.Token, labels []rpc.Label) (rpc.LabelCounts, error) {
	if err := authority.Require(by, authority.Review); err != nil {
		return rpc.LabelCounts{}, err
	}
	if err := ingest.Labels(labels); err != nil {
		return rpc.LabelCounts{}, err
	}
	return s.Ledger.Label(ctx, by, labels)
}

// Unlabelled gives the choices with no label in a random sample of runs.
func (s *Service) Unlabelled(ctx context.Context, by readback.Token, filter rpc.QueueFilter) (list rpc.ChoiceList, err error) {
	if filter, err = s.beginQueue(ctx, by, filter); err != nil {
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
}

// Workflow bounds the chance that any step goes wrong, where each step is a run of one of the families.
func (s *Service) Workflow(ctx context.Context, by readback.Token, families []string) (rpc.Workflow, error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return rpc.Workflow{}, err
	}
	if len(families) == 0 || len(families) > maxWorkflowSteps {
		return rpc.Workflow{}, readback.Problemf(http.StatusUnprocessableEntity, "name from 1 to %d steps, as in ?family=A&family=B", readback.Ours(maxWorkflowSteps))
	}
	return s.Ledger.Workflow(ctx, families)
}

func (r router) choiceRoutes() {
	route(r, "POST /v1/runs/{id}/choices", "choose", "Ask whether to act on a typed choice", func(ctx context.Context, by token, in *struct {
		RunPath
		JSON[readback.ChoiceRequest]
	},
	) (*reply[readback.Choice], error) {
		choice, err := in.decode()
		if err != nil {
			return nil, err
		}
		return ok(r.Choose(ctx, by, in.ID, choice))
	})
	route(r, "GET /v1/choices/unlabelled", "list-unlabelled", "List choices that wait for a label", func(ctx context.Context, by token, in *rpc.QueueFilter) (*reply[rpc.ChoiceList], error) {
		return ok(r.Unlabelled(ctx, by, *in))
	})
	route(r, "POST /v1/labels", "label", "Label choices", func(ctx context.Context, by token, in *JSON[rpc.LabelList]) (*reply[rpc.LabelCounts], error) {
		list, err := in.decode()
		if err != nil {
			return nil, err
		}
		return ok(r.Label(ctx, by, list.Labels))
	})
	route(r, "GET /v1/workflow", "get-workflow", "Bound a workflow's error rate", func(ctx context.Context, by token, in *struct {
		Families []string `query:"family,explode" doc:"One for each step"`
	},
	) (*reply[rpc.Workflow], error) {
		return ok(r.Workflow(ctx, by, in.Families))
	})
}
