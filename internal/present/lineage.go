package present

import (
	"fmt"
	"io"
	"strings"

	"github.com/readback/readback"
)

var cutAdvice = map[readback.Cut]string{
	readback.CutDepth:    "raise --depth",
	readback.CutRuns:     "there may be more runs; raise --limit",
	readback.CutSize:     "the graph is too large; start from this node",
	readback.CutUntraced: "some lineage is not on record, as a sensitive or erased run's is not",
}

// Lineage writes a walk as a tree, and then the receipts and decisions that it reached.
func Lineage(w io.Writer, g readback.Graph) {
	nodes, onward := map[readback.NodeID]readback.Node{}, map[readback.NodeID][]readback.Edge{}
	for _, n := range g.Nodes {
		nodes[n.ID] = n
	}
	arrow := "%s ->"
	for _, e := range g.Edges {
		if g.Direction == readback.Down {
			e.From, e.To, arrow = e.To, e.From, "<- %s"
		}
		onward[e.From] = append(onward[e.From], e)
	}
	shown := map[readback.NodeID]bool{}
	var branch func(id readback.NodeID, depth int, lead string)
	branch = func(id readback.NodeID, depth int, lead string) {
		n, indent := nodes[id], strings.Repeat("  ", depth)
		line := indent + lead + strings.TrimSpace(title(n)+" "+n.Status)
		// A node is opened once, where it is nearest to the start.
		if shown[id] || n.Depth < depth {
			if len(onward[id]) > 0 {
				line += " …"
			}
			fmt.Fprintln(w, Plain(line))
			return
		}
		shown[id] = true
		fmt.Fprintln(w, Plain(line))
		for _, e := range onward[id] {
			// The basis comes before anything that an asserter wrote, so no name can pass for it.
			basis := "[observed] "
			if e.Basis != readback.Observed {
				basis = "[asserted by " + e.By + "] "
			}
			branch(e.To, depth+1, basis+fmt.Sprintf(arrow, e.Relation)+" ")
		}
		if n.Cut != "" {
			fmt.Fprintf(w, "%s  -- cut here: %s\n", indent, Plain(cutAdvice[n.Cut]))
		}
	}
	for _, id := range g.Start {
		branch(id, 0, "")
	}
	if g.Direction == readback.Down {
		outcomes(w, g, readback.Observed, "Receipts and decisions that rest on it")
		outcomes(w, g, readback.Asserted, "Receipts and decisions linked to it only by assertions")
	}
	if !g.Complete {
		fmt.Fprintln(w, "\nThe walk was cut, so this is not everything.")
	}
	if g.Next != 0 {
		fmt.Fprintf(w, "For older runs, add --before %d\n", g.Next)
	}
}

func title(n readback.Node) string {
	if n.Run != "" && n.Kind != readback.KindRun && strings.HasPrefix(n.Label, string(n.Kind)) {
		return n.Label
	}
	if n.Kind == readback.KindEvidence && n.RunLabel != "" {
		return "evidence " + n.Label + " of " + n.RunLabel
	}
	return string(n.Kind) + " " + n.Label
}

func outcomes(w io.Writer, g readback.Graph, basis readback.Basis, heading string) {
	var t *Table
	for _, n := range g.Nodes {
		if n.Basis == basis && (n.Kind == readback.KindReceipt || n.Kind == readback.KindDecision) {
			if t == nil {
				t = section(w, heading)
				defer t.End()
			}
			t.Row(n.Status, n.ID, n.Label, n.RunLabel)
		}
	}
}
