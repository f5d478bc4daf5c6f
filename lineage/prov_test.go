package lineage

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/readback/readback/lineage/prov"
)

func TestPROVIsWhatMarshallingItWouldGive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, d := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"{", `"`, `\`})), newDrawing()
		start := prov.KindRun.Node(text.Draw(t, "start"))
		for range rapid.IntRange(0, 12).Draw(t, "edges") {
			kind := rapid.SampledFrom([]prov.NodeKind{prov.KindDatum, prov.KindJobRun, prov.KindAgent}).Draw(t, "kind")
			n := prov.Node{ID: kind.Node(text.Draw(t, "name")), Label: text.Draw(t, "label"), Status: text.Draw(t, "status"), Digest: "d", At: time.Unix(1, 0)}
			d.describe([]prov.Node{n})
			d.cuts[n.ID] = prov.CutDepth
			relation := rapid.SampledFrom([]prov.Relation{prov.Used, prov.WasGeneratedBy, prov.WasInformedBy, prov.WasAttributedTo}).Draw(t, "relation")
			d.draw(prov.Edge{From: start, Relation: relation, To: n.ID, By: text.Draw(t, "by")})
		}
		g := d.graph([]prov.NodeID{start}, prov.Up)
		written := PROV(g)
		var document map[string]map[string]any
		if err := json.Unmarshal(written, &document); err != nil {
			t.Fatalf("%v in %s", err, written)
		}
		if again, _ := json.Marshal(document, json.Deterministic(true)); string(again) != string(written) {
			t.Fatalf("got  %s\nwant %s", written, again)
		}
		for _, n := range g.Nodes {
			if member, _ := document[string(n.Class)][provName(n.ID)].(map[string]any); member["prov:label"] != n.Label {
				t.Fatalf("%q is %v", n.ID, member)
			}
		}
	})
}
