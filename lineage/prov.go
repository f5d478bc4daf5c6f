package lineage

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback/lineage/prov"
)

// provRoles gives PROV's names for the From and the To of each relation.
var provRoles = map[prov.Relation][2]string{
	prov.Used:              {"prov:activity", "prov:entity"},
	prov.WasGeneratedBy:    {"prov:entity", "prov:activity"},
	prov.WasDerivedFrom:    {"prov:generatedEntity", "prov:usedEntity"},
	prov.WasInformedBy:     {"prov:informed", "prov:informant"},
	prov.WasAssociatedWith: {"prov:activity", "prov:agent"},
	prov.WasAttributedTo:   {"prov:entity", "prov:agent"},
}

// A provRecord is one member of the object that a document has for each sort of record. It is a node, an edge or neither.
type provRecord struct {
	sort, name string
	node       *prov.Node
	edge       *prov.Edge
}

// PROV gives a graph as PROV-JSON, with the members of every object in the order of their names.
// An export makes millions of these, so it is written out directly: building maps to marshal takes ten times as long.
func PROV(g prov.Graph) []byte {
	names := make(map[prov.NodeID]string, len(g.Nodes))
	records := append(make([]provRecord, 0, 1+len(g.Nodes)+len(g.Edges)), provRecord{sort: "prefix"})
	for i := range g.Nodes {
		n := &g.Nodes[i]
		names[n.ID] = provName(n.ID)
		records = append(records, provRecord{sort: string(n.Class), name: names[n.ID], node: n})
	}
	for i := range g.Edges {
		records = append(records, provRecord{sort: string(g.Edges[i].Relation), name: "_:e" + strconv.Itoa(i+1), edge: &g.Edges[i]})
	}
	slices.SortFunc(records, func(a, b provRecord) int {
		return cmp.Or(strings.Compare(a.sort, b.sort), strings.Compare(a.name, b.name))
	})
	w := append(make(provWriter, 0, 256*len(records)), '{')
	for i, r := range records {
		if i == 0 || r.sort != records[i-1].sort {
			w.open(r.sort)
		}
		switch {
		case r.node != nil:
			w.node(r.name, r.node)
		case r.edge != nil:
			w.edge(r.name, r.edge, names)
		default:
			w.known("node", "urn:readback:node:")
			w.known("readback", "urn:readback:prov:")
		}
		if i == len(records)-1 || r.sort != records[i+1].sort {
			w.close()
		}
	}
	w.close()
	return w
}

// A provWriter appends the members of JSON objects. No name needs escaping.
type provWriter []byte

func (w *provWriter) node(name string, n *prov.Node) {
	var at string
	if !n.At.IsZero() {
		at = n.At.UTC().Format(time.RFC3339Nano)
	}
	w.open(name)
	w.text("prov:label", n.Label)
	if at != "" && n.Class == prov.ClassActivity {
		w.known("prov:startTime", at)
	}
	w.literal("prov:type", "readback:"+string(n.Kind), "prov:QUALIFIED_NAME")
	if at != "" && n.Class != prov.ClassActivity {
		w.literal("readback:at", at, "xsd:dateTime")
	}
	for _, a := range [][2]string{{"readback:cut", string(n.Cut)}, {"readback:digest", n.Digest}, {"readback:status", n.Status}} {
		if a[1] != "" {
			w.text(a[0], a[1])
		}
	}
	w.close()
}

func (w *provWriter) edge(name string, e *prov.Edge, names map[prov.NodeID]string) {
	roles, ends := provRoles[e.Relation], [2]prov.NodeID{e.From, e.To}
	first := 0
	if roles[1] < roles[0] {
		first = 1
	}
	w.open(name)
	w.known(roles[first], names[ends[first]])
	w.known(roles[1-first], names[ends[1-first]])
	w.known("readback:basis", e.Basis.String())
	w.text("readback:by", e.By)
	w.close()
}

func (w *provWriter) literal(name, value, datatype string) {
	w.open(name)
	w.known("$", value)
	w.known("type", datatype)
	w.close()
}

func (w *provWriter) name(name string) {
	if !bytes.HasSuffix(*w, []byte("{")) {
		*w = append(*w, ',')
	}
	*w = append(append(append(*w, '"'), name...), '"', ':')
}

func (w *provWriter) open(name string) {
	w.name(name)
	*w = append(*w, '{')
}

func (w *provWriter) close() { *w = append(*w, '}') }

// known takes a value that needs no escaping.
func (w *provWriter) known(name, value string) {
	w.name(name)
	*w = append(append(append(*w, '"'), value...), '"')
}

func (w *provWriter) text(name, value string) {
	w.name(name)
	*w, _ = jsontext.AppendQuote(*w, value) // it puts U+FFFD for bytes that are not UTF-8
}

// provEscapes finishes what url.QueryEscape begins, for PROV-N's rule that a local name does not end in a dot.
var provEscapes = strings.NewReplacer("+", "%20", ".", "%2E")

func provName(id prov.NodeID) string {
	kind, name := id.Split()
	return "node:" + string(kind) + "/" + provEscapes.Replace(url.QueryEscape(name))
}
