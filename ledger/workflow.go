package ledger

import (
	"context"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/promotion"
)

// Workflow bounds the chance that any step goes wrong, where each step is a run of one of the families.
func (l *Ledger) Workflow(ctx context.Context, families []string) (readback.Workflow, error) {
	return opWorkflow.call(ctx, l, families)
}

// A step is a workflow's step with what its bound is made from.
type step struct {
	readback.WorkflowStep
	terms    promotion.Terms
	evidence promotion.Evidence
}

var opWorkflow = define("workflow", func(ctx context.Context, w *writer, families []string) (flow readback.Workflow, _ error) {
	steps, err := submit(ctx, w, nil, func(t *tx) (_ map[string]step, err error) {
		steps := map[string]step{}
		for _, family := range families {
			if steps[family], err = t.step(family); err != nil {
				return nil, err
			}
		}
		return steps, nil
	})
	if err != nil {
		return flow, err
	}
	for _, family := range families {
		s := steps[family]
		s.Upper = s.bound(len(steps))
		flow.Steps, flow.Upper = append(flow.Steps, s.WorkflowStep), min(1, flow.Upper+s.Upper)
	}
	return flow, nil
})

// step gives a family's newest registration that is not retired.
func (t *tx) step(family string) (step, error) {
	s := step{WorkflowStep: readback.WorkflowStep{Family: family, Why: "it has no current registration"}}
	known := false
	for _, c := range t.contracts.committed {
		known = known || c.Family == family
	}
	if !known {
		return s, readback.Problemf(http.StatusNotFound, "no contract has the family %.100q", family)
	}
	for number := 1; ; number++ {
		r, exists := t.registrations.get(RegistrationKey(family, number))
		if !exists {
			return s, nil
		}
		if t.retirementOf(r) != "" {
			continue
		}
		p, err := t.decide(RegistrationKey(family, number))
		if err != nil {
			return s, err
		}
		s.Versions, s.Why, s.terms, s.evidence = r.Versions, "", TermsOf(&r.Registration), p.evidence()
		if e := s.evidence; e.FailureAlarm || e.BlindAlarm || e.Ahead.Alarm {
			s.Why = "a drift alarm has fired, so its history no longer describes it"
		} else if e.Exposed() {
			s.Why = "calibration has shown that its contract misses a kind of fault"
		}
	}
}

// bound shares the step's α among the workflow's families. Runs that finished ahead of an open one can only raise it.
func (s step) bound(families int) float64 {
	if s.Why != "" {
		return 1
	}
	s.terms.Families *= families
	known := s.evidence
	known.Runs, known.Unknown = known.Runs+known.Ahead.Runs+known.Ahead.Convicted, known.Unknown+known.Ahead.Bad
	return max(s.terms.Assess(s.evidence).Upper, s.terms.Assess(known).Upper)
}
