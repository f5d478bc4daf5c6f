package lineage

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/lineage/prov"
)

// PROVDocument is PROV-JSON: under each sort of record, the records by their names.
type PROVDocument map[string]map[string]any

type provAttributes map[string]any

type provLiteral struct {
	Value string `json:"$"`
	Type  string `json:"type"`
}

// provRoles gives PROV's names for the From and the To of each relation.
var provRoles = map[prov.Relation][2]string{
	prov.Used:              {"prov:activity", "prov:entity"},
	prov.WasGeneratedBy:    {"prov:entity", "prov:activity"},
	prov.WasDerivedFrom:    {"prov:generatedEntity", "prov:usedEntity"},
	prov.WasInformedBy:     {"prov:informed", "prov:informant"},
	prov.WasAssociatedWith: {"prov:activity", "prov:agent"},
	prov.WasAttributedTo:   {"prov:entity", "prov:agent"},
}

// PROV gives a graph as PROV-JSON.
func PROV(g prov.Graph) PROVDocument {
	doc := PROVDocument{"prefix": {"readback": "urn:readback:prov:", "node": "urn:readback:node:"}}
	for _, n := range g.Nodes {
		a := provAttributes{"prov:type": provLiteral{"readback:" + string(n.Kind), "prov:QUALIFIED_NAME"}, "prov:label": n.Label}
		for name, value := range map[string]string{"readback:status": n.Status, "readback:digest": n.Digest, "readback:cut": string(n.Cut)} {
			if value != "" {
				a[name] = value
			}
		}
		if at := n.At.UTC().Format(time.RFC3339Nano); n.Class == prov.ClassActivity && !n.At.IsZero() {
			a["prov:startTime"] = at
		} else if !n.At.IsZero() {
			a["readback:at"] = provLiteral{at, "xsd:dateTime"}
		}
		doc.put(string(n.Class), provName(n.ID), a)
	}
	for i, e := range g.Edges {
		roles := provRoles[e.Relation]
		doc.put(string(e.Relation), "_:e"+strconv.Itoa(i+1),
			provAttributes{roles[0]: provName(e.From), roles[1]: provName(e.To), "readback:basis": e.Basis.String(), "readback:by": e.By})
	}
	return doc
}

func (d PROVDocument) put(sort, name string, a provAttributes) {
	if d[sort] == nil {
		d[sort] = map[string]any{}
	}
	d[sort][name] = a
}

// provEscapes finishes what url.QueryEscape begins, for PROV-N's rule that a local name does not end in a dot.
var provEscapes = strings.NewReplacer("+", "%20", ".", "%2E")

func provName(id prov.NodeID) string {
	kind, name := id.Split()
	return "node:" + string(kind) + "/" + provEscapes.Replace(url.QueryEscape(name))
}
