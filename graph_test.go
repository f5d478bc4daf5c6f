package readback_test

import (
	"slices"
	"testing"

	"github.com/readback/readback"
)

func TestNothingObservedCanBeAsserted(t *testing.T) {
	step := readback.StepNode(readback.KindTransform, &readback.Span{TraceID: "t", SpanID: "s", Sender: "me"})
	open := []readback.NodeID{step, "datum:d", "dataset:n#d", "job:n#j", "job-run:r", "source:s"}
	closed := []readback.NodeID{
		"receipt:r/1", "claim:r", "evidence:r/after/s", "read-back:r", "decision:f/1", "effect:r/1", "run:r", "trace:t",
		"contract:c", "version:model=m", "agent:a", "step:transform/t/s/other", "nonsense",
	}
	relations := []readback.Relation{
		readback.Used, readback.WasGeneratedBy, readback.WasDerivedFrom, readback.WasInformedBy, readback.WasAssociatedWith, readback.WasAttributedTo,
	}
	all := slices.Concat(open, closed)
	for _, from := range all {
		accepted := 0
		for _, to := range all {
			for _, relation := range relations {
				e := readback.Edge{From: from, Relation: relation, To: to, By: "me"}
				if e.Assertable() == nil {
					accepted++
				}
				if e.Basis = readback.Observed; e.Assertable() == nil {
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
	for e, allowed := range map[readback.Edge]bool{
		{Relation: readback.WasGeneratedBy, To: "job-run:r"}:                  true,
		{Relation: readback.WasGeneratedBy, To: "job-run:r", Within: "run:r"}: false,
		{Relation: readback.WasGeneratedBy, To: "step:transform/t/s/me"}:      false,
		{Relation: readback.WasGeneratedBy, To: "run:r"}:                      false,
		{Relation: readback.WasDerivedFrom, To: "receipt:r/1"}:                false,
	} {
		if e.From, e.By = "source:s", "me"; (e.Assertable() == nil) != allowed {
			t.Errorf("%v: %v", e, e.Assertable())
		}
	}
}

func TestSourceNode(t *testing.T) {
	for location, want := range map[string]readback.NodeID{
		"https://pay.example/v1/refunds?order=1#top": "source:https://pay.example/v1/refunds",
		"postgres://me:p@ss@db/shop?password=x":      "source:postgres://db/shop",
		"https://social.example/@me":                 "source:https://social.example/@me",
		"/reports/what?.csv":                         "source:/reports/what?.csv",
	} {
		if got := readback.SourceNode(location); got != want {
			t.Errorf("%s: got %s, want %s", location, got, want)
		}
	}
}
