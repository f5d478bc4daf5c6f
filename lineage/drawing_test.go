package lineage

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback/lineage/prov"
)

// However assertions loop and cross, they change no node's claim to be observed.
func TestAssertionsNeverMakeANodeObserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := rapid.Map(rapid.IntRange(0, 7), func(i int) prov.NodeID { return prov.KindDatum.Node(strconv.Itoa(i)) })
		direction := rapid.SampledFrom([]prov.Direction{prov.Up, prov.Down}).Draw(t, "direction")
		start, d := node.Draw(t, "start"), newDrawing()
		for range rapid.IntRange(0, 24).Draw(t, "edges") {
			basis := rapid.SampledFrom([]prov.Basis{prov.Asserted, prov.Observed}).Draw(t, "basis")
			d.draw(prov.Edge{From: node.Draw(t, "from"), To: node.Draw(t, "to"), Basis: basis})
		}
		want := map[prov.NodeID]bool{start: true}
		for range len(d.edges) {
			for e := range d.edges {
				if near, far := ends(e, direction); want[near] && e.Basis == prov.Observed {
					want[far] = true
				}
			}
		}
		for _, n := range d.graph([]prov.NodeID{start}, direction).Nodes {
			if (n.Basis == prov.Observed) != want[n.ID] {
				t.Fatalf("%s is %s", n.ID, n.Basis)
			}
			delete(want, n.ID)
		}
		if len(want) > 0 {
			t.Fatalf("%v are missing", want)
		}
	})
}
