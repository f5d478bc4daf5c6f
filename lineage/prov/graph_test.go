package prov_test

import (
	"slices"
	"testing"

	"github.com/readback/readback/lineage/prov"
)

func TestNothingObservedCanBeAsserted(t *testing.T) {
	step := prov.StepNode(prov.KindTransform, &prov.Span{TraceID: "t", SpanID: "s", Sender: "me"})
	open := []prov.NodeID{step, "datum:d", "dataset:n#d", "job:n#j", "job-run:r", "source:s"}
	closed := []prov.NodeID{
		"receipt:r/1", "claim:r", "evidence:r/after/s", "read-back:r", "decision:f/1", "effect:r/1", "run:r", "trace:t",
		"contract:c", "version:model=m", "agent:a", "step:transform/t/s/other", "nonsense",
	}
	relations := []prov.Relation{
		prov.Used, prov.WasGeneratedBy, prov.WasDerivedFrom, prov.WasInformedBy, prov.WasAssociatedWith, prov.WasAttributedTo,
	}
	all := slices.Concat(open, closed)
	for _, from := range all {
		accepted := 0
		for _, to := range all {
			for _, relation := range relations {
				e := prov.Edge{From: from, Relation: relation, To: to, By: "me"}
				if e.Assertable() == nil {
					accepted++
				}
				if e.Basis = prov.Observed; e.Assertable() == nil {
					t.Errorf("%v passes for observed", e)
				}
			}
		}
		if (accepted > 0) != slices.Contains(open, from) {
			t.Errorf("%d edges from %s may be asserted", accepted, from)
		}
	}
}

func TestOnlyPipelinesWriteSources(t *testing.T) {
	for e, allowed := range map[prov.Edge]bool{
		{Relation: prov.WasGeneratedBy, To: "job-run:r"}:                  true,
		{Relation: prov.WasGeneratedBy, To: "job-run:r", Within: "run:r"}: false,
		{Relation: prov.WasGeneratedBy, To: "step:transform/t/s/me"}:      false,
		{Relation: prov.WasGeneratedBy, To: "run:r"}:                      false,
		{Relation: prov.WasDerivedFrom, To: "receipt:r/1"}:                false,
	} {
		if e.From, e.By = "source:s", "me"; (e.Assertable() == nil) != allowed {
			t.Errorf("%v: %v", e, e.Assertable())
		}
	}
}

func TestSourceNode(t *testing.T) {
	for location, want := range map[string]prov.NodeID{
		"https://pay.example/v1/refunds?order=1#top": "source:https://pay.example/v1/refunds",
		"postgres://me:p@ss@db/shop?password=x":      "source:postgres://db/shop",
		"https://social.example/@me":                 "source:https://social.example/@me",
		"/reports/what?.csv":                         "source:/reports/what?.csv",
	} {
		if got := prov.SourceNode(location); got != want {
			t.Errorf("%s: got %s, want %s", location, got, want)
		}
	}
}
