package lineage

import (
	"context"

	"github.com/readback/readback"
)

// RunGraphs gives each run's own graph: its record, and the steps that its spans declared with what they used and generated.
// The runs are as the caller may see them, and sees says whose assertions the caller may, for the run at an index.
func (s *Store) RunGraphs(ctx context.Context, runs []readback.Run, sees func(i int, asserter string) bool) ([]readback.Graph, error) {
	m := s.newMemo()
	if len(runs) > 1 {
		// Drawing them all as one leaves in the memo what each will ask for, at the cost of one run's queries.
		if _, err := m.drawRuns(ctx, runs, func(string) bool { return true }); err != nil {
			return nil, err
		}
	}
	graphs := make([]readback.Graph, len(runs))
	for i := range runs {
		w, err := m.drawRuns(ctx, runs[i:i+1], func(asserter string) bool { return sees(i, asserter) })
		if err != nil {
			return nil, err
		}
		graphs[i] = w.graph([]readback.NodeID{readback.RunNode(runs[i].ID)}, "")
	}
	return graphs, nil
}

func (m *memo) drawRuns(ctx context.Context, runs []readback.Run, sees func(asserter string) bool) (*walk, error) {
	w := m.newWalk(readback.Up)
	var start []readback.NodeID
	for i := range runs {
		w.take(&runs[i])
		start = append(start, readback.RunNode(runs[i].ID))
	}
	for _, edges := range w.observed {
		for _, e := range edges {
			w.draw(e)
		}
	}
	anchors, err := w.assertedFrom(ctx, start)
	if err != nil {
		return nil, err
	}
	var steps []readback.NodeID
	for _, e := range anchors {
		if sees(e.By) {
			w.draw(e)
			steps = append(steps, e.To)
		}
	}
	for _, w.direction = range []readback.Direction{readback.Up, readback.Down} {
		if len(steps) == 0 {
			break
		}
		edges, err := w.assertedFrom(ctx, steps)
		if err != nil {
			return nil, err
		}
		for _, e := range edges {
			if e.From.Kind() != readback.KindRun && sees(e.By) {
				w.draw(e)
			}
		}
	}
	return w, nil
}
