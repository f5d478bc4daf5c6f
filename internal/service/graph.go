package service

import (
	"context"
	"path"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/lineage"
	"github.com/readback/readback/lineage/prov"
)

// GetLineage walks the graph across runs.
var GetLineage = declare(operation[rpc.LineageRequest, prov.Graph]{
	name: "get-lineage", summary: "Walk the lineage graph across runs",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/lineage",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in rpc.LineageRequest) (g prov.Graph, err error) {
		if in, err = ingest.Walk(in); err != nil {
			return g, err
		}
		if err := s.Ledger.Sync(ctx); err != nil {
			return g, err
		}
		in.ID = s.unveil(ctx, by, in.ID)
		if g, err = lineage.NewReader(s.Store, s.Ledger).Walk(ctx, in); err != nil {
			return g, err
		}
		return g, s.stateDecisions(ctx, g)
	},
})

// GetRunGraph gives one run's own graph.
var GetRunGraph = declare(operation[ByID, prov.Graph]{
	name: "get-run-graph", summary: "Read a run's own graph",
	who:   runReaders,
	route: "GET /v1/runs/{id}/graph",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in ByID) (g prov.Graph, err error) {
		r, err := s.record(ctx, by, in.ID, 0)
		if err != nil {
			return g, err
		}
		// The store must know the runs of the trace, to tell whose spans are this run's.
		if err := s.Ledger.Sync(ctx); err != nil {
			return g, err
		}
		graphs, err := s.runGraphs(ctx, by, []*record.Record{r})
		if err != nil {
			return g, err
		}
		return graphs[0], nil
	},
})

func (s *Service) runGraphs(ctx context.Context, by readback.Token, records []*record.Record) ([]prov.Graph, error) {
	all := authority.Can(by, authority.ReadAll)
	view := func(r readback.Run) readback.Run { return authority.View(by, r) }
	graphs, err := lineage.NewReader(s.Store, s.Ledger).RunGraphs(ctx, records, view, func(r *record.Record, asserter string) bool {
		// An opener may name any trace, so it sees the agent's steps only in one that Readback made.
		return all || asserter == by.Name || asserter == readback.CapabilityName(r.ID) || asserter == r.Agent && !r.TraceGiven
	})
	if err != nil || !all {
		return graphs, err
	}
	return graphs, s.stateDecisions(ctx, graphs...)
}

// GetRunPROV gives one run's own graph as PROV-JSON.
var GetRunPROV = declare(operation[ByID, []byte]{
	name: "get-run-prov", summary: "Download a run's graph as PROV-JSON",
	who:   runReaders,
	route: "GET /v1/runs/{id}/prov",
	wide:  true,
	do: func(ctx context.Context, s *Service, by token, in ByID) ([]byte, error) {
		g, err := GetRunGraph.Call(ctx, s, by, in)
		if err != nil {
			return nil, err
		}
		return lineage.PROV(g), nil
	},
})

// stateDecisions gives each decision among the graphs' nodes its standing, which only the writer knows.
func (s *Service) stateDecisions(ctx context.Context, graphs ...prov.Graph) error {
	var nodes []*prov.Node
	var families []string
	for _, g := range graphs {
		for i, n := range g.Nodes {
			if n.Kind == prov.KindDecision {
				_, registration := n.ID.Split()
				nodes, families = append(nodes, &g.Nodes[i]), append(families, path.Dir(registration))
			}
		}
	}
	decisions, err := s.decisionsOf(ctx, families)
	for _, n := range nodes {
		if decision, known := decisions[n.ID]; known {
			n.Status = decision.String()
		}
	}
	return err
}

// decisionsOf gives the standing of each registration of the families.
func (s *Service) decisionsOf(ctx context.Context, names []string) (map[prov.NodeID]readback.Decision, error) {
	decisions := map[prov.NodeID]readback.Decision{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		families, err := s.Ledger.Families(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, family := range families {
			for _, standing := range family.Registrations {
				if r := standing.Registration; r != nil {
					decisions[prov.DecisionNode(r.Family, r.Number)] = standing.Decision
				}
			}
		}
	}
	return decisions, nil
}
