package ingest

import (
	"cmp"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/promotion"
)

const maxPairs = 1000

// Registration checks what it can of a request without the contract, and puts its lists in order.
func Registration(req rpc.RegistrationRequest) (rpc.RegistrationRequest, error) {
	if err := cmp.Or(checkName("contract", req.Contract), CheckVersions(req.Versions), checkPairs(req)); err != nil {
		return req, err
	}
	if len(req.Agents) > promotion.MaxAgents {
		return req, invalid("there are %d agents, and the limit is %d", len(req.Agents), promotion.MaxAgents)
	}
	req.Agents = slices.Compact(slices.Sorted(slices.Values(req.Agents)))
	req.Pairs = slices.Compact(slices.SortedFunc(slices.Values(req.Pairs), func(a, b readback.Pair) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Target, b.Target))
	}))
	return req, nil
}

func checkPairs(req rpc.RegistrationRequest) error {
	switch {
	case len(req.Pairs) == 0 && req.ActionBudget == 0:
		return nil
	case len(req.Pairs) == 0 || req.ActionBudget == 0:
		return invalid("pairs and action_budget go together; give both or neither")
	case len(req.Pairs) > maxPairs:
		return invalid("there are %d pairs, and the limit is %d", len(req.Pairs), maxPairs)
	}
	if err := promotion.CheckBudget(req.ActionBudget); err != nil {
		return invalid("action_budget: %v", err)
	}
	for i, p := range req.Pairs {
		if err := CheckChoice(readback.ChoiceRequest{Key: "pair", Operation: p.Operation, Target: p.Target}); err != nil {
			return invalid("pair %d: %v", i+1, err)
		}
	}
	return nil
}
