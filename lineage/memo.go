package lineage

import (
	"cmp"
	"context"
	"slices"
	"strings"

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
	// shelves has those of which leadingOn holds every edge.
	shelves map[prov.Direction]map[prov.NodeID]bool
	// stages has the positions of all the stages of some runs.
	stages   map[prov.NodeID][]uint64
	expected map[prov.Direction][]prov.NodeID
}

func (reader Reader) newMemo() *memo {
	return &memo{
		store: reader.store, catalog: reader.catalog, calls: map[prov.NodeID][]prov.Edge{}, gaps: map[prov.NodeID][]contract.Address{},
		byPosition: map[uint64]*record.Record{}, byHandle: map[record.Handle][]*record.Record{},
		leadingOn: map[prov.Direction]map[prov.NodeID][]prov.Edge{prov.Up: {}, prov.Down: {}},
		shelves:   map[prov.Direction]map[prov.NodeID]bool{prov.Up: {}, prov.Down: {}},
		stages:    map[prov.NodeID][]uint64{}, expected: map[prov.Direction][]prov.NodeID{},
	}
}

func (m *memo) remember(r *record.Record) {
	m.byPosition[r.Position], m.byHandle[record.HandleOf(r.ID)] = r, []*record.Record{r}
}

// records gives the run at each position, newest first.
func (m *memo) records(ctx context.Context, positions []uint64) (records []*record.Record, _ error) {
	found, err := m.store.Records(ctx, missingFrom(m.byPosition, positions))
	for _, r := range found {
		m.remember(r)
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

// linked is [store.Store.Linked], but its positions may repeat and be more than limit.
func (m *memo) linked(ctx context.Context, nodes []prov.NodeID, before uint64, limit int) (positions []uint64, err error) {
	if missing := missingFrom(m.stages, nodes); len(missing) > 0 {
		positions, err = m.store.Linked(ctx, missing, before, limit)
	}
	for _, id := range nodes {
		positions = append(positions, m.stages[id]...)
	}
	return slices.DeleteFunc(positions, func(position uint64) bool { return before > 0 && position >= before }), err
}

// asserted gives the stored edges that lead on from the nodes. If it gives more than maxGraphEdges, there may be more still.
func (m *memo) asserted(ctx context.Context, nodes []prov.NodeID, direction prov.Direction) (edges []prov.Edge, _ error) {
	nodes = slices.Sorted(slices.Values(nodes))
	missing := m.unknown(nodes, direction)
	if len(missing) == 0 {
		return m.knownLeads(nodes, direction), nil
	}
	if fitted, err := m.fetchShelves(ctx, append(m.takeExpected(direction), missing...), direction); fitted || err != nil {
		return m.knownLeads(nodes, direction), err
	}
	leads, err := m.store.Leads(ctx, missing, direction, maxGraphEdges+1)
	if err != nil {
		return nil, err
	}
	if len(leads) > maxGraphEdges { // too many to be known whole
		for _, l := range leads {
			edges = append(edges, l.Edge)
		}
	} else {
		for _, id := range missing {
			m.leadingOn[direction][id] = nil
		}
		m.rememberLeads(leads)
	}
	return append(edges, m.knownLeads(nodes, direction)...), nil
}

// unknown gives the nodes whose edges have yet to be fetched.
func (m *memo) unknown(nodes []prov.NodeID, direction prov.Direction) (missing []prov.NodeID) {
	for _, id := range nodes {
		if _, known := m.leadingOn[direction][id]; !known && prov.MayLeadOn(id, direction) && !m.shelves[direction][store.Shelf(id)] {
			missing = append(missing, id)
		}
	}
	return missing
}

func (m *memo) knownLeads(nodes []prov.NodeID, direction prov.Direction) (edges []prov.Edge) {
	for _, id := range nodes {
		edges = append(edges, m.leadingOn[direction][id]...)
	}
	return edges
}

// A shelf may hold far more than the edges that are needed of it, so no more than this is read of whole shelves.
const fewEdges, edgesPerShelf = 2000, 100

// fetchShelves remembers all that is on the nodes' shelves, if that is not too much.
func (m *memo) fetchShelves(ctx context.Context, nodes []prov.NodeID, direction prov.Direction) (fitted bool, _ error) {
	shelves := m.unknown(nodes, direction)
	if len(shelves) == 0 {
		return true, nil
	}
	for i, id := range shelves {
		shelves[i] = store.Shelf(id)
	}
	slices.Sort(shelves)
	shelves = slices.Compact(shelves)
	leads, fitted, err := m.store.Shelved(ctx, shelves, direction, twoWayShelves, min(fewEdges+edgesPerShelf*len(shelves), maxGraphEdges))
	if !fitted {
		return false, err
	}
	for _, shelf := range shelves {
		if m.shelves[direction][shelf] = true; shelf.IsOf(twoWay) {
			m.shelves[prov.Up][shelf], m.shelves[prov.Down][shelf] = true, true
		}
	}
	slices.SortFunc(leads, byStoredOrder)
	m.rememberLeads(slices.Compact(leads))
	return true, nil
}

// rememberLeads takes all the edges of each node that has any among them, in their stored order.
func (m *memo) rememberLeads(leads []store.Lead) {
	for len(leads) > 0 {
		direction := leads[0].Direction
		node, _ := ends(leads[0].Edge, direction)
		var edges []prov.Edge
		for ; len(leads) > 0 && leads[0].Direction == direction; leads = leads[1:] {
			near, far := ends(leads[0].Edge, direction)
			if near != node {
				break
			}
			edges = append(edges, leads[0].Edge)
			m.expect(far, direction)
		}
		m.leadingOn[direction][node] = edges
	}
}

// byStoredOrder sorts the edges of each node and direction as [store.Store.Leads] does.
func byStoredOrder(a, b store.Lead) int {
	nearA, farA := ends(a.Edge, a.Direction)
	nearB, farB := ends(b.Edge, b.Direction)
	if order := strings.Compare(string(nearA), string(nearB)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Direction, b.Direction), cmp.Compare(farA, farB), cmp.Compare(a.Relation, b.Relation), cmp.Compare(a.By, b.By), cmp.Compare(a.Within, b.Within))
}

func missingFrom[K comparable, V any](m map[K]V, keys []K) []K {
	return slices.DeleteFunc(slices.Clone(keys), func(key K) bool {
		_, has := m[key]
		return has
	})
}

// twoWay are the kinds of node whose edges a walk needs in both directions, which are stored side by side.
var (
	twoWayShelves = []prov.NodeKind{prov.KindRun, prov.KindTrace}
	twoWay        = []prov.NodeKind{prov.KindRun, prov.KindTrace, prov.KindStep}
)

// newestFirst sorts positions, and drops repeats.
func newestFirst(positions []uint64) []uint64 {
	return slices.Compact(slices.SortedFunc(slices.Values(positions), func(a, b uint64) int { return cmp.Compare(b, a) }))
}
