package lineage

import (
	"cmp"
	"context"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

// A memo remembers what the store answered during one request, so that its walks ask nothing twice.
type memo struct {
	store      *store.Store
	catalog    Catalog
	adminNames []string
	// calls has the edges to models, without their From, by the home of the spans that name them.
	calls      map[prov.NodeID][]prov.Edge
	gaps       map[prov.NodeID][]contract.Address
	byPosition map[uint64]*record.Record
	byHandle   map[record.Handle][]*record.Record
	leadingOn  map[prov.Direction]map[prov.NodeID][]prov.Edge
}

func (reader Reader) newMemo() *memo {
	return &memo{
		store: reader.store, catalog: reader.catalog, calls: map[prov.NodeID][]prov.Edge{}, gaps: map[prov.NodeID][]contract.Address{},
		byPosition: map[uint64]*record.Record{}, byHandle: map[record.Handle][]*record.Record{},
		leadingOn: map[prov.Direction]map[prov.NodeID][]prov.Edge{prov.Up: {}, prov.Down: {}},
	}
}

// records gives the run at each position, newest first.
func (m *memo) records(ctx context.Context, positions []uint64) (records []*record.Record, _ error) {
	found, err := m.store.Records(ctx, missingFrom(m.byPosition, positions))
	for _, r := range found {
		m.byPosition[r.Position] = r
	}
	for _, position := range newestFirst(positions) {
		if r := m.byPosition[position]; r != nil {
			records = append(records, r)
		}
	}
	return records, err
}

// find is [store.Store.Find].
func (m *memo) find(ctx context.Context, handles []record.Handle) (records []*record.Record, _ error) {
	missing := missingFrom(m.byHandle, handles)
	positions, err := m.store.Positions(ctx, missing)
	if err != nil {
		return nil, err
	}
	found, err := m.records(ctx, positions)
	if err != nil {
		return nil, err
	}
	byHandle := map[record.Handle][]*record.Record{}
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
func (m *memo) asserted(ctx context.Context, nodes []prov.NodeID, direction prov.Direction) (edges []prov.Edge, _ error) {
	missing := missingFrom(m.leadingOn[direction], nodes)
	unremembered, err := m.fetchLeads(ctx, missing, direction, twoWay)
	if len(unremembered) > 0 && err == nil { // one direction alone may still be whole
		unremembered, err = m.fetchLeads(ctx, missing, direction, nil)
	}
	for _, l := range unremembered {
		edges = append(edges, l.Edge)
	}
	for _, id := range slices.Sorted(slices.Values(nodes)) {
		edges = append(edges, m.leadingOn[direction][id]...)
	}
	return edges, err
}

// fetchLeads remembers what [store.Store.Leads] gives. If that is too much to be known whole, it gives it instead.
func (m *memo) fetchLeads(ctx context.Context, nodes []prov.NodeID, direction prov.Direction, either []prov.NodeKind) (unremembered []store.Lead, _ error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	leads, err := m.store.Leads(ctx, nodes, direction, either, maxGraphEdges+1)
	if err != nil || len(leads) > maxGraphEdges {
		return leads, err
	}
	for _, id := range nodes {
		m.leadingOn[direction][id] = nil
		if id.IsOf(either) {
			m.leadingOn[prov.Up][id], m.leadingOn[prov.Down][id] = nil, nil
		}
	}
	for _, l := range leads {
		near, _ := ends(l.Edge, l.Direction)
		m.leadingOn[l.Direction][near] = append(m.leadingOn[l.Direction][near], l.Edge)
	}
	return nil, nil
}

func missingFrom[K comparable, V any](m map[K]V, keys []K) []K {
	return slices.DeleteFunc(slices.Clone(keys), func(key K) bool {
		_, has := m[key]
		return has
	})
}

// twoWay are the kinds of node whose edges a walk needs in both directions, which are stored side by side.
var twoWay = []prov.NodeKind{prov.KindRun, prov.KindTrace, prov.KindStep}

// newestFirst sorts positions, and drops repeats.
func newestFirst(positions []uint64) []uint64 {
	return slices.Compact(slices.SortedFunc(slices.Values(positions), func(a, b uint64) int { return cmp.Compare(b, a) }))
}
