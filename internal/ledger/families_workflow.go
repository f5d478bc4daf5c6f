package ledger

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/promotion"
)

// Workflow bounds the chance that any step goes wrong, where each step is a run of one of the families.
func (l *Ledger) Workflow(ctx context.Context, families []string) (rpc.Workflow, error) {
	return opWorkflow.Call(ctx, l.node, families)
}

// A step is a workflow's step with what its bound is made from.
type step struct {
	rpc.WorkflowStep
	terms    promotion.Terms
	evidence promotion.Evidence
}

var opWorkflow = define("workflow", func(ctx context.Context, w *term, families []string) (flow rpc.Workflow, _ error) {
	steps, err := submit(ctx, w, nil, func(t *tx) (_ map[string]step, err error) {
		steps := map[string]step{}
		for _, family := range families {
			if steps[family], err = t.families.step(t.Tx, family); err != nil {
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
		if s.Upper = 1; s.Why == "" {
			s.Upper, s.Why = s.terms.StepUpper(s.evidence, len(steps))
		}
		flow.Steps, flow.Upper = append(flow.Steps, s.WorkflowStep), min(1, flow.Upper+s.Upper)
	}
	return flow, nil
})

// step gives a family's newest registration that is not retired.
func (f *families) step(t *writer.Tx, family string) (step, error) {
	s := step{WorkflowStep: rpc.WorkflowStep{Family: family, Why: "it has no current registration"}}
	known := false
	for _, c := range f.contracts.versions.Committed() {
		known = known || c.Family == family
	}
	if !known {
		return s, readback.NotFoundf("no contract has the family %.100q", family)
	}
	for number := 1; ; number++ {
		r, exists := f.registrations.Get(record.RegistrationKey(family, number))
		if !exists {
			return s, nil
		}
		if f.retirementOf(r) != "" {
			continue
		}
		p, err := f.decide(t, record.RegistrationKey(family, number))
		if err != nil {
			return s, err
		}
		s.Versions, s.Why, s.terms, s.evidence = r.Versions, "", promotion.TermsOf(&r.Registration), p.evidence()
	}
}
