package lineage

import (
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/ledger"
)

// A memo remembers what the store answered during one request, so that its walks ask nothing twice.
type memo struct {
	store      *Store
	byPosition map[uint64]*ledger.Record
	byHandle   map[ledger.Handle][]*ledger.Record
	leadingOn  map[readback.Direction]map[readback.NodeID][]readback.Edge
}

func (s *Store) newMemo() *memo {
	return &memo{
		store: s, byPosition: map[uint64]*ledger.Record{}, byHandle: map[ledger.Handle][]*ledger.Record{},
		leadingOn: map[readback.Direction]map[readback.NodeID][]readback.Edge{readback.Up: {}, readback.Down: {}},
	}
}

// records gives the run at each position, newest first.
func (m *memo) records(ctx context.Context, positions []uint64) (records []*ledger.Record, _ error) {
	found, err := m.store.records(ctx, missingFrom(m.byPosition, positions))
	for _, r := range found {
		m.byPosition[r.Position] = r
	}
	for _, position := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(positions)))) {
		if r := m.byPosition[position]; r != nil {
			records = append(records, r)
		}
	}
	return records, err
}

// find is [Store.Find].
func (m *memo) find(ctx context.Context, handles []ledger.Handle) (records []*ledger.Record, _ error) {
	missing := missingFrom(m.byHandle, handles)
	positions, err := m.store.positionsOf(ctx, missing)
	if err != nil {
		return nil, err
	}
	found, err := m.records(ctx, positions)
	if err != nil {
		return nil, err
	}
	byHandle := map[ledger.Handle][]*ledger.Record{}
	for _, r := range found {
		for _, h := range r.Handles() {
			byHandle[h] = append(byHandle[h], r)
		}
	}
	for _, h := range missing {
		m.byHandle[h] = byHandle[h]
	}
	seen := map[readback.RunID]bool{}
	for _, h := range handles {
		for _, r := range m.byHandle[h] {
			if !seen[r.ID] {
				seen[r.ID], records = true, append(records, r)
			}
		}
	}
	return records, nil
}

// asserted gives the stored edges that lead on from the nodes. If it gives more than maxGraphEdges, there may be more still.
func (m *memo) asserted(ctx context.Context, nodes []readback.NodeID, direction readback.Direction) (edges []readback.Edge, err error) {
	remembered := m.leadingOn[direction]
	missing := missingFrom(remembered, nodes)
	if len(missing) > 0 {
		if edges, err = m.store.asserted(ctx, missing, direction, maxGraphEdges+1); err != nil {
			return nil, err
		}
	}
	fetched := len(edges)
	for _, id := range slices.Sorted(slices.Values(nodes)) {
		edges = append(edges, remembered[id]...)
	}
	if fetched <= maxGraphEdges {
		for _, id := range missing {
			remembered[id] = nil
		}
		for _, e := range edges[:fetched] {
			near, _ := ends(e, direction)
			remembered[near] = append(remembered[near], e)
		}
	}
	return edges, nil
}

func missingFrom[K comparable, V any](m map[K]V, keys []K) []K {
	return slices.DeleteFunc(slices.Clone(keys), func(key K) bool {
		_, has := m[key]
		return has
	})
}
