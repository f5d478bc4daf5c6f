package lineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback/lineage/prov"
)

// A drawing collects the parts of a graph.
type drawing struct {
	// described has the nodes that a record says more about than their ids do.
	described map[prov.NodeID]prov.Node
	edges     map[prov.Edge]bool
	cuts      map[prov.NodeID]prov.Cut
}

func newDrawing() drawing {
	return drawing{map[prov.NodeID]prov.Node{}, map[prov.Edge]bool{}, map[prov.NodeID]prov.Cut{}}
}

func (d drawing) describe(nodes []prov.Node) {
	for _, n := range nodes {
		d.described[n.ID] = n
	}
}

func (d drawing) draw(e prov.Edge) {
	e.Within, e.ByAdmin = "", false
	d.edges[e] = true
}

// ends gives the end of an edge that a walk comes from, and the one that it goes to.
func ends(e prov.Edge, direction prov.Direction) (near, far prov.NodeID) {
	if direction == prov.Down {
		return e.To, e.From
	}
	return e.From, e.To
}

// depths gives how far each node is from the start, by the edges that are at least as well known as basis.
// With no direction, edges lead both ways.
func (d drawing) depths(start []prov.NodeID, direction prov.Direction, basis prov.Basis) map[prov.NodeID]int {
	next := map[prov.NodeID][]prov.NodeID{}
	for e := range d.edges {
		if near, far := ends(e, direction); e.Basis >= basis {
			next[near] = append(next[near], far)
			if direction == "" {
				next[far] = append(next[far], near)
			}
		}
	}
	depths := map[prov.NodeID]int{}
	for _, id := range start {
		depths[id] = 0
	}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		for _, id := range next[queue[0]] {
			if _, seen := depths[id]; !seen {
				depths[id], queue = depths[queue[0]]+1, append(queue, id)
			}
		}
	}
	return depths
}

// graph gives the drawing in an order that depends on nothing but its content.
func (d drawing) graph(start []prov.NodeID, direction prov.Direction) prov.Graph {
	g := prov.Graph{Start: start, Direction: direction, Complete: true}
	observed := d.depths(start, direction, prov.Observed)
	for id, depth := range d.depths(start, direction, prov.Asserted) {
		n := d.described[id]
		n.ID, n.Kind, n.Class, n.Depth, n.Cut = id, id.Kind(), id.Kind().Class(), depth, d.cuts[id]
		n.Label = cmp.Or(n.Label, plainLabel(id))
		if _, ok := observed[id]; ok {
			n.Basis = prov.Observed
		}
		g.Nodes, g.Complete = append(g.Nodes, n), g.Complete && n.Cut == ""
	}
	slices.SortFunc(g.Nodes, func(a, b prov.Node) int { return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.ID, b.ID)) })
	g.Edges = slices.SortedFunc(maps.Keys(d.edges), func(a, b prov.Edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Relation, b.Relation), cmp.Compare(a.By, b.By))
	})
	return g
}

func plainLabel(id prov.NodeID) string {
	kind, name := id.Split()
	if parts := strings.Split(name, "/"); kind == prov.KindStep && len(parts) > 2 {
		return "span " + parts[2]
	}
	return name
}
