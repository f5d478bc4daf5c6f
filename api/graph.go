package api

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/readback/readback"
	"github.com/readback/readback/authority"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/lineage"
)

// Lineage walks the graph across runs.
func (s *Service) Lineage(ctx context.Context, by readback.Token, request readback.LineageRequest) (g readback.Graph, err error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return g, err
	}
	if request, err = ingest.Walk(request); err != nil {
		return g, err
	}
	if err := s.Ledger.Sync(ctx); err != nil {
		return g, err
	}
	if g, err = s.Store.Walk(ctx, request); err != nil {
		return g, err
	}
	return g, s.stateDecisions(ctx, g.Nodes)
}

// RunGraph gives one run's own graph.
func (s *Service) RunGraph(ctx context.Context, by readback.Token, id string) (g readback.Graph, err error) {
	r, err := s.record(ctx, by, id, 0)
	if err != nil {
		return g, err
	}
	// The store must know the runs of the trace, to tell whose spans are this run's.
	if err := s.Ledger.Sync(ctx); err != nil {
		return g, err
	}
	run, all := authority.View(by, r.Run), authority.Can(by, authority.ReadAll)
	g, err = s.Store.RunGraph(ctx, &run, func(asserter string) bool {
		// An opener may name any trace, so it sees the agent's steps only in one that Readback made.
		return all || asserter == by.Name || asserter == readback.CapabilityName(r.ID) || asserter == r.Agent && !r.TraceGiven
	})
	if err != nil || !all {
		return g, err
	}
	return g, s.stateDecisions(ctx, g.Nodes)
}

// RunPROV gives one run's own graph as PROV-JSON.
func (s *Service) RunPROV(ctx context.Context, by readback.Token, id string) ([]byte, error) {
	g, err := s.RunGraph(ctx, by, id)
	if err != nil {
		return nil, err
	}
	return json.Marshal(lineage.PROV(g), json.Deterministic(true))
}

// stateDecisions gives each decision among the nodes its standing, which only the writer knows.
func (s *Service) stateDecisions(ctx context.Context, nodes []readback.Node) error {
	if !slices.ContainsFunc(nodes, func(n readback.Node) bool { return n.Kind == readback.KindDecision }) {
		return nil
	}
	families, err := s.Ledger.Families(ctx, "")
	decisions := map[readback.NodeID]string{}
	for _, family := range families {
		for _, standing := range family.Registrations {
			if r := standing.Registration; r != nil {
				decisions[readback.DecisionNode(r.Family, r.Number)] = standing.Decision.String()
			}
		}
	}
	for i, n := range nodes {
		if n.Kind == readback.KindDecision {
			nodes[i].Status = decisions[n.ID]
		}
	}
	return err
}

func (r router) graphRoutes() {
	route(r, "GET /v1/lineage", "get-lineage", "Walk the lineage graph across runs", func(ctx context.Context, by token, in *readback.LineageRequest) (*reply[readback.Graph], error) {
		return ok(r.Lineage(ctx, by, *in))
	})
	route(r, "GET /v1/runs/{id}/graph", "get-run-graph", "Read a run's own graph", func(ctx context.Context, by token, in *RunPath) (*reply[readback.Graph], error) {
		return ok(r.RunGraph(ctx, by, in.ID))
	})
	route(r, "GET /v1/runs/{id}/prov", "get-run-prov", "Download a run's graph as PROV-JSON", func(ctx context.Context, by token, in *RunPath) (*reply[[]byte], error) {
		document, err := r.RunPROV(ctx, by, in.ID)
		return verbatim("application/json", document, err)
	})
}
