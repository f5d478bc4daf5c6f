package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/lineage/prov"
)

var cutAdvice = map[prov.Cut]string{
	prov.CutDepth:    "raise --depth",
	prov.CutRuns:     "there may be more runs; raise --limit",
	prov.CutSize:     "the graph is too large; start from this node",
	prov.CutUntraced: "some lineage is not on record, as a sensitive or erased run's is not",
}

// Lineage writes a walk as a tree, and then the receipts and decisions that it reached.
func Lineage(w io.Writer, g prov.Graph) {
	nodes, onward := map[prov.NodeID]prov.Node{}, map[prov.NodeID][]prov.Edge{}
	for _, n := range g.Nodes {
		nodes[n.ID] = n
	}
	arrow := "%s ->"
	for _, e := range g.Edges {
		if g.Direction == prov.Down {
			e.From, e.To, arrow = e.To, e.From, "<- %s"
		}
		onward[e.From] = append(onward[e.From], e)
	}
	shown := map[prov.NodeID]bool{}
	var branch func(id prov.NodeID, depth int, lead string)
	branch = func(id prov.NodeID, depth int, lead string) {
		n, indent := nodes[id], strings.Repeat("  ", depth)
		line := indent + lead + strings.TrimSpace(title(n)+" "+n.Status)
		// A node is opened once, where it is nearest to the start.
		if shown[id] || n.Depth < depth {
			if len(onward[id]) > 0 {
				line += " …"
			}
			fmt.Fprintln(w, say.Plain(line))
			return
		}
		shown[id] = true
		fmt.Fprintln(w, say.Plain(line))
		for _, e := range onward[id] {
			// The basis comes before anything that an asserter wrote, so no name can pass for it.
			basis := "[observed] "
			if e.Basis != prov.Observed {
				basis = "[asserted by " + e.By + "] "
			}
			branch(e.To, depth+1, basis+fmt.Sprintf(arrow, e.Relation)+" ")
		}
		if n.Cut != "" {
			fmt.Fprintf(w, "%s  -- cut here: %s\n", indent, say.Plain(cutAdvice[n.Cut]))
		}
	}
	for _, id := range g.Start {
		branch(id, 0, "")
	}
	if g.Direction == prov.Down {
		outcomes(w, g, prov.Observed, "Receipts and decisions that rest on it")
		outcomes(w, g, prov.Asserted, "Receipts and decisions linked to it only by assertions")
	}
	if !g.Complete {
		fmt.Fprintln(w, "\nThe walk was cut, so this is not everything.")
	}
	if g.Next != 0 {
		fmt.Fprintf(w, "For older runs, add --before %d\n", g.Next)
	}
}

func title(n prov.Node) string {
	if n.Run != "" && n.Kind != prov.KindRun && strings.HasPrefix(n.Label, string(n.Kind)) {
		return n.Label
	}
	if n.Kind == prov.KindEvidence && n.RunLabel != "" {
		return "evidence " + n.Label + " of " + n.RunLabel
	}
	return string(n.Kind) + " " + n.Label
}

func outcomes(w io.Writer, g prov.Graph, basis prov.Basis, heading string) {
	var t *Table
	for _, n := range g.Nodes {
		if n.Basis == basis && (n.Kind == prov.KindReceipt || n.Kind == prov.KindDecision) {
			if t == nil {
				t = section(w, heading)
				defer t.End()
			}
			t.Row(n.Status, n.ID, n.Label, n.RunLabel)
		}
	}
}
