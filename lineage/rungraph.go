package lineage

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// RunGraphs gives each run's own graph: its record, and the steps that its spans declared with what they used and generated.
// view gives a run as the caller may see it, and sees says whose assertions the caller may see for it.
func (reader Reader) RunGraphs(ctx context.Context, records []*record.Record, view func(readback.Run) readback.Run, sees func(r *record.Record, asserter string) bool) ([]prov.Graph, error) {
	m, runs := reader.newMemo(), make([]*readback.Run, len(records))
	for i, r := range records {
		m.remember(r)
		runs[i] = new(view(r.Run))
	}
	if err := m.foreseeOwnGraphs(ctx, runs); err != nil {
		return nil, err
	}
	graphs := make([]prov.Graph, len(runs))
	for i, r := range runs {
		clear(m.expected) // each graph ends where it does, so nothing beyond is wanted
		w, err := m.drawRun(ctx, r, func(asserter string) bool { return sees(records[i], asserter) })
		if err != nil {
			return nil, err
		}
		graphs[i] = w.graph([]prov.NodeID{prov.RunNode(r.ID)}, "")
	}
	return graphs, nil
}

func (m *memo) drawRun(ctx context.Context, r *readback.Run, sees func(asserter string) bool) (*walk, error) {
	w, start := m.newWalk(prov.Up), []prov.NodeID{prov.RunNode(r.ID)}
	own := observe(r, nil)
	w.read[r.ID], w.runs[start[0]] = r, []*readback.Run{r}
	w.describe(own.nodes)
	for _, e := range own.edges {
		w.draw(e)
	}
	models, err := w.modelEdges(ctx, []*readback.Run{r})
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
