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

// usualRun is room for the nodes or the edges of one run, which spares a map its growing.
const usualRun = 24

func newDrawing() drawing {
	return drawing{make(map[prov.NodeID]prov.Node, usualRun), make(map[prov.Edge]bool, usualRun), map[prov.NodeID]prov.Cut{}}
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

// An arc is an edge as it leads on from one node to another, which it names by its index.
type arc struct {
	to    int
	basis prov.Basis
}

// unreached is the depth of a node that no way leads to.
const unreached = -1

// depths gives how far each node is from the first few, by the arcs that are at least as well known as basis.
func depths(arcs [][]arc, starts int, basis prov.Basis) []int {
	depth, queue := slices.Repeat([]int{unreached}, len(arcs)), make([]int, 0, len(arcs))
	for i := range starts {
		depth[i], queue = 0, append(queue, i)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, a := range arcs[queue[0]] {
			if a.basis >= basis && depth[a.to] == unreached {
				depth[a.to], queue = depth[queue[0]]+1, append(queue, a.to)
			}
		}
	}
	return depth
}

// graph gives the drawing in an order that depends on nothing but its content. With no direction, edges lead both ways.
func (d drawing) graph(start []prov.NodeID, direction prov.Direction) prov.Graph {
	g := prov.Graph{Start: start, Direction: direction, Complete: true}
	if len(d.edges) > 0 {
		g.Edges = slices.AppendSeq(make([]prov.Edge, 0, len(d.edges)), maps.Keys(d.edges))
	}
	slices.SortFunc(g.Edges, byEnds)
	most := len(start) + len(d.edges)
	indexes, ids, arcs := make(map[prov.NodeID]int, most), make([]prov.NodeID, 0, most), make([][]arc, 0, most)
	index := func(id prov.NodeID) int {
		i, known := indexes[id]
		if !known {
			i = len(ids)
			indexes[id], ids, arcs = i, append(ids, id), append(arcs, nil)
		}
		return i
	}
	for _, id := range start {
		index(id)
	}
	starts := len(ids)
	for _, e := range g.Edges {
		near, far := ends(e, direction)
		from, to := index(near), index(far)
		if arcs[from] = append(arcs[from], arc{to, e.Basis}); direction == "" {
			arcs[to] = append(arcs[to], arc{from, e.Basis})
		}
	}
	depth, observed := depths(arcs, starts, prov.Asserted), depths(arcs, starts, prov.Observed)
	order := make([]int, 0, len(ids))
	for i := range ids {
		if depth[i] != unreached {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		if depth[a] != depth[b] {
			return depth[a] - depth[b]
		}
		return strings.Compare(string(ids[a]), string(ids[b]))
	})
	g.Nodes = slices.Grow(g.Nodes, len(order))
	for _, i := range order {
		n, kind := d.described[ids[i]], ids[i].Kind()
		n.ID, n.Kind, n.Class, n.Depth, n.Cut = ids[i], kind, kind.Class(), depth[i], d.cuts[ids[i]]
		if n.Label == "" {
			n.Label = plainLabel(n.ID)
		}
		if observed[i] != unreached {
			n.Basis = prov.Observed
		}
		g.Nodes, g.Complete = append(g.Nodes, n), g.Complete && n.Cut == ""
	}
	return g
}

func byEnds(a, b prov.Edge) int {
	if order := strings.Compare(string(a.From), string(b.From)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(string(a.To), string(b.To)), cmp.Compare(a.Relation, b.Relation), strings.Compare(a.By, b.By))
}

func plainLabel(id prov.NodeID) string {
	kind, name := id.Split()
	if parts := strings.Split(name, "/"); kind == prov.KindStep && len(parts) > 2 {
		return "span " + parts[2]
	}
	return name
}
