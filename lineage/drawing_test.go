package lineage

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
)

// However assertions loop and cross, they change no node's claim to be observed.
func TestAssertionsNeverMakeANodeObserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := rapid.Map(rapid.IntRange(0, 7), func(i int) readback.NodeID { return readback.KindDatum.Node(strconv.Itoa(i)) })
		direction := rapid.SampledFrom([]readback.Direction{readback.Up, readback.Down}).Draw(t, "direction")
		start, d := node.Draw(t, "start"), newDrawing()
		for range rapid.IntRange(0, 24).Draw(t, "edges") {
			basis := rapid.SampledFrom([]readback.Basis{readback.Asserted, readback.Observed}).Draw(t, "basis")
			d.draw(readback.Edge{From: node.Draw(t, "from"), To: node.Draw(t, "to"), Basis: basis})
		}
		want := map[readback.NodeID]bool{start: true}
		for range len(d.edges) {
			for e := range d.edges {
				if near, far := ends(e, direction); want[near] && e.Basis == readback.Observed {
					want[far] = true
				}
			}
		}
		for _, n := range d.graph([]readback.NodeID{start}, direction).Nodes {
			if (n.Basis == readback.Observed) != want[n.ID] {
				t.Fatalf("%s is %s", n.ID, n.Basis)
			}
			delete(want, n.ID)
		}
		if len(want) > 0 {
			t.Fatalf("%v are missing", want)
		}
	})
}
