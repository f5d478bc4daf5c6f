package ledger

import (
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
)

// pairLabels counts the labelled choices of one pair that a registration lists.
type pairLabels struct {
	Labels int `json:"labels"`
	Wrong  int `json:"wrong"`
}

// pairKey names a choice's pair under its run's registration, if that lists it.
func (f *families) pairKey(r *record.Record, c readback.ChoiceRequest) (key string, listed bool) {
	registration, _ := f.registrations.Get(r.RegistrationKey())
	i := slices.Index(registration.Pairs, readback.Pair{Operation: c.Operation, Target: c.Target})
	return fmt.Sprintf("%s/%d", r.RegistrationKey(), i), i >= 0
}

// countLabel takes in a choice's first label, or its change from correct to wrong.
func (f *families) countLabel(r *record.Record, c readback.Choice, first bool) {
	key, listed := f.pairKey(r, c.ChoiceRequest)
	counts, _ := f.pairs.Get(key)
	if first {
		counts.Labels++
		f.countLabels(r.RegistrationKey(), 1)
	}
	if !*c.Correct {
		counts.Wrong++
	}
	if listed {
		f.pairs.Put(key, counts)
	}
}

// answer fills in a choice's answer from what is known now. It never looks at a confidence.
func (f *families) answer(t *writer.Tx, r *record.Record, c *readback.Choice) {
	c.Answer, c.Bound = readback.AnswerEscalate, 1
	standing, err := f.standingOf(t, r)
	if err != nil {
		f.warn("deciding for a choice", "run", r.ID, "cause", err)
		c.Why = "the family's decision could not be worked out"
		return
	}
	registration := standing.Registration
	if registration == nil {
		c.Why = "the run was not opened under a registration"
		return
	}
	c.Budget = registration.ActionBudget
	key, listed := f.pairKey(r, c.ChoiceRequest)
	if !listed {
		c.Why = "the registration does not list this pair"
		return
	}
	counts, _ := f.pairs.Get(key)
	c.Bound = promotion.TermsOf(registration).PairUpper(len(registration.Pairs), counts.Labels, counts.Wrong)
	switch {
	case r.Convicted():
		c.Why = say.Meaning(readback.DenialRefuted)
	case r.Counting.Ordinal == 0: // its failure could never take the promotion away
		c.Why = "the run does not count towards promotion: " + say.Meaning(r.Counting.Excluded)
	case standing.Decision != readback.Promote:
		c.Why = fmt.Sprintf("the family's decision is %s", standing.Decision)
	case !promotion.MayAct(readback.Promote, c.Bound, c.Budget):
		c.Why = fmt.Sprintf("the pair's bound is over the budget, with %d wrong of %d labelled", counts.Wrong, counts.Labels)
	default:
		c.Answer = readback.AnswerAct
	}
}
