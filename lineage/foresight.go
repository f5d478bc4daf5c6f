package lineage

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// A query costs as much as fifty more keys in one, so a walk fetches early what it is likely to need.
// Nothing in this file decides what a graph holds: it only fills the memo, and what it leaves out is fetched when needed.

const (
	// Descendants are fetched early unless they are more than fewKin, and than kinPerRun for each run, or than mostKin.
	// A walk takes only the newest of a crowd, and its levels are then wide enough to pay for their own queries.
	fewKin, kinPerRun, mostKin = 64, record.MaxAncestors, 1000
	// stagesPerRun bounds in the same way the lists of stages that are remembered.
	stagesPerRun = 100
)

// foresee fetches for a level's runs, and for those that their parents or stages lead to within some steps.
func (w *walk) foresee(ctx context.Context, level []prov.NodeID, steps int) error {
	var handles []record.Handle
	for _, id := range level {
		if id.Kind() == prov.KindRun && !w.foreseen[id] {
			handles = append(handles, handleOf(id))
		}
	}
	records, err := w.find(ctx, handles)
	if err != nil || len(records) == 0 {
		return err
	}
	if records, err = w.withKin(ctx, records, steps); err != nil {
		return err
	}
	var runs []*readback.Run
	var nodes, shelves []prov.NodeID
	for _, r := range records {
		if id := prov.RunNode(r.ID); !w.foreseen[id] {
			w.foreseen[id], runs, nodes, shelves = true, append(runs, &r.Run), append(nodes, id), append(shelves, homes(&r.Run)...)
			w.observe(&r.Run, r.Start)
		}
	}
	// No two of these touch the same part of the memo.
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.Go(func() error {
		if w.direction == prov.Up {
			return w.fetchCalls(ctx, runs)
		}
		return w.fetchStages(ctx, nodes)
	})
	fetching.Go(func() error {
		if _, err := w.fetchShelves(ctx, append(w.takeExpected(w.direction), shelves...), w.direction); err != nil {
			return err
		}
		within := handlesWithin(w.knownLeads(shelves, prov.Up))
		fetching.Go(func() error {
			_, err := w.find(ctx, within)
			return err
		})
		_, err := w.fetchShelves(ctx, w.takeExpected(w.direction), w.direction)
		return err
	})
	return fetching.Wait()
}

// withKin adds the runs' ancestors or descendants.
func (w *walk) withKin(ctx context.Context, records []*record.Record, steps int) ([]*record.Record, error) {
	var positions []uint64
	for _, r := range records {
		positions = append(positions, r.Position)
	}
	if w.direction == prov.Up {
		for _, r := range records {
			positions = append(positions, r.Ancestors[:min(len(r.Ancestors), steps)]...)
		}
	} else if steps > 1 {
		descendants, err := w.store.FewDescendants(ctx, positions, min(max(fewKin, kinPerRun*len(records)), mostKin))
		if err != nil {
			return nil, err
		}
		positions = append(positions, descendants...)
	}
	return w.records(ctx, positions)
}

func (m *memo) fetchStages(ctx context.Context, runs []prov.NodeID) error {
	stages, err := m.store.FewStages(ctx, runs, min(mostKin+stagesPerRun*len(runs), maxGraphEdges))
	for id, positions := range stages {
		m.stages[id] = positions
	}
	return err
}

// foreseeOwnGraphs fetches what [memo.drawRun] asks for.
func (m *memo) foreseeOwnGraphs(ctx context.Context, runs []*readback.Run) error {
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.Go(func() error { return m.fetchCalls(ctx, runs) })
	fetching.Go(func() error {
		var shelves, steps []prov.NodeID
		for _, r := range runs {
			shelves = append(shelves, homes(r)...)
		}
		if err := m.fetchShelvesInParts(ctx, shelves); err != nil {
			return err
		}
		anchors := m.knownLeads(shelves, prov.Up)
		for _, e := range anchors { // a span that names its run may be in any trace
			if e.To.IsOf(twoWay) {
				steps = append(steps, e.To)
			}
		}
		if err := m.fetchShelvesInParts(ctx, steps); err != nil {
			return err
		}
		_, err := m.find(ctx, handlesWithin(anchors))
		return err
	})
	return fetching.Wait()
}

func (m *memo) fetchShelvesInParts(ctx context.Context, nodes []prov.NodeID) error {
	if fitted, err := m.fetchShelves(ctx, nodes, prov.Up); fitted || err != nil || len(nodes) == 1 {
		return err
	}
	for half := range slices.Chunk(nodes, (len(nodes)+1)/2) {
		if err := m.fetchShelvesInParts(ctx, half); err != nil {
			return err
		}
	}
	return nil
}

// expect notes a node whose edges are to be fetched along with the next that are needed.
func (m *memo) expect(id prov.NodeID, direction prov.Direction) {
	m.expected[direction] = append(m.expected[direction], id)
}

func (m *memo) takeExpected(direction prov.Direction) []prov.NodeID {
	nodes := m.expected[direction]
	m.expected[direction] = nil
	return nodes
}

func handlesWithin(edges []prov.Edge) (handles []record.Handle) {
	seen := map[prov.NodeID]bool{"": true}
	for _, e := range edges {
		if !seen[e.Within] {
			seen[e.Within], handles = true, append(handles, handleOf(e.Within))
		}
	}
	return handles
}
