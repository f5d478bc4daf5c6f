package lineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback"
)

// A drawing collects the parts of a graph.
type drawing struct {
	// described has the nodes that a record says more about than their ids do.
	described map[readback.NodeID]readback.Node
	edges     map[readback.Edge]bool
	cuts      map[readback.NodeID]readback.Cut
}

func newDrawing() drawing {
	return drawing{map[readback.NodeID]readback.Node{}, map[readback.Edge]bool{}, map[readback.NodeID]readback.Cut{}}
}

func (d drawing) describe(nodes []readback.Node) {
	for _, n := range nodes {
		d.described[n.ID] = n
	}
}

func (d drawing) draw(e readback.Edge) {
	e.Within, e.ByAdmin = "", false
	d.edges[e] = true
}

// ends gives the end of an edge that a walk comes from, and the one that it goes to.
func ends(e readback.Edge, direction readback.Direction) (near, far readback.NodeID) {
	if direction == readback.Down {
		return e.To, e.From
	}
	return e.From, e.To
}

// depths gives how far each node is from the start, by the edges that are at least as well known as basis.
// With no direction, edges lead both ways.
func (d drawing) depths(start []readback.NodeID, direction readback.Direction, basis readback.Basis) map[readback.NodeID]int {
	next := map[readback.NodeID][]readback.NodeID{}
	for e := range d.edges {
		if near, far := ends(e, direction); e.Basis >= basis {
			next[near] = append(next[near], far)
			if direction == "" {
				next[far] = append(next[far], near)
			}
		}
	}
	depths := map[readback.NodeID]int{}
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
func (d drawing) graph(start []readback.NodeID, direction readback.Direction) readback.Graph {
	g := readback.Graph{Start: start, Direction: direction, Complete: true}
	observed := d.depths(start, direction, readback.Observed)
	for id, depth := range d.depths(start, direction, readback.Asserted) {
		n := d.described[id]
		n.ID, n.Kind, n.Class, n.Depth, n.Cut = id, id.Kind(), id.Kind().Class(), depth, d.cuts[id]
		n.Label = cmp.Or(n.Label, plainLabel(id))
		if _, ok := observed[id]; ok {
			n.Basis = readback.Observed
		}
		g.Nodes, g.Complete = append(g.Nodes, n), g.Complete && n.Cut == ""
	}
	slices.SortFunc(g.Nodes, func(a, b readback.Node) int { return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.ID, b.ID)) })
	g.Edges = slices.SortedFunc(maps.Keys(d.edges), func(a, b readback.Edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Relation, b.Relation), cmp.Compare(a.By, b.By))
	})
	return g
}

func plainLabel(id readback.NodeID) string {
	kind, name := id.Split()
	if parts := strings.Split(name, "/"); kind == readback.KindStep && len(parts) > 2 {
		return "span " + parts[2]
	}
	return name
}
