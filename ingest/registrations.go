package ingest

import (
	"cmp"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/promotion"
)

const maxPairs = 1000

// Registration checks a request, and gives the draft that it stands for, with its defaults.
func Registration(req readback.RegistrationRequest) (r readback.Registration, _ error) {
	if err := cmp.Or(checkName("contract", req.Contract), CheckVersions(req.Versions), checkPairs(req)); err != nil {
		return r, err
	}
	terms := promotion.DefaultTerms(req.Budget)
	override(&terms.Alpha, req.Alpha)
	override(&terms.Families, req.Families)
	override(&terms.Gates.Scheduled, req.Gates.ScheduledRuns)
	override(&terms.Gates.Negatives, req.Gates.Negatives)
	override(&terms.Gates.Labels, req.Gates.Labels)
	if err := terms.Validate(); err != nil {
		return r, invalid("%v", err)
	}
	pairs := slices.SortedFunc(slices.Values(req.Pairs), func(a, b readback.Pair) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Target, b.Target))
	})
	return readback.Registration{
		Tuple: readback.Tuple{Contract: req.Contract, Versions: req.Versions}, Budget: terms.Budget, Alpha: terms.Alpha, Families: terms.Families,
		Gates: readback.Gates{ScheduledRuns: terms.Gates.Scheduled, Negatives: terms.Gates.Negatives, Labels: terms.Gates.Labels},
		Pairs: slices.Compact(pairs), ActionBudget: req.ActionBudget, Replaces: req.Replaces,
	}, nil
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

func checkPairs(req readback.RegistrationRequest) error {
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
