package lineage

import (
	"context"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// RunGraphs gives each run's own graph: its record, and the steps that its spans declared with what they used and generated.
// view gives a run as the caller may see it, and sees says whose assertions the caller may see for it.
func (reader Reader) RunGraphs(ctx context.Context, records []*record.Record, view func(readback.Run) readback.Run, sees func(r *record.Record, asserter string) bool) ([]prov.Graph, error) {
	m, runs := reader.newMemo(), make([]readback.Run, len(records))
	for i, r := range records {
		m.byPosition[r.Position], runs[i] = r, view(r.Run)
	}
	if len(runs) > 1 {
		// Drawing them all as one leaves in the memo what each will ask for, at the cost of one run's queries.
		if _, err := m.drawRuns(ctx, runs, func(string) bool { return true }); err != nil {
			return nil, err
		}
	}
	graphs := make([]prov.Graph, len(runs))
	for i := range runs {
		w, err := m.drawRuns(ctx, runs[i:i+1], func(asserter string) bool { return sees(records[i], asserter) })
		if err != nil {
			return nil, err
		}
		graphs[i] = w.graph([]prov.NodeID{prov.RunNode(runs[i].ID)}, "")
	}
	return graphs, nil
}

func (m *memo) drawRuns(ctx context.Context, runs []readback.Run, sees func(asserter string) bool) (*walk, error) {
	w := m.newWalk(prov.Up)
	var start []prov.NodeID
	for i := range runs {
		w.take(&runs[i], nil)
		start = append(start, prov.RunNode(runs[i].ID))
	}
	for _, edges := range w.observed {
		for _, e := range edges {
			w.draw(e)
		}
	}
	models, err := w.modelEdges(ctx, slices.Collect(maps.Values(w.read)))
	if err != nil {
		return nil, err
	}
	for _, e := range models {
		if sees(e.By) {
			w.draw(e)
		}
	}
	anchors, err := w.assertedFrom(ctx, start)
	if err != nil {
		return nil, err
	}
	var steps []prov.NodeID
	for _, e := range anchors {
		if sees(e.By) {
			w.draw(e)
			steps = append(steps, e.To)
		}
	}
	for _, w.direction = range []prov.Direction{prov.Up, prov.Down} {
		edges, err := w.assertedFrom(ctx, steps)
		if err != nil {
			return nil, err
		}
		for _, e := range edges {
			if e.From.Kind() != prov.KindRun && sees(e.By) {
				w.draw(e)
			}
		}
	}
	return w, nil
}
