package otlp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/lineage/prov"
)

// The most names that one span may declare, and the most edges that one batch may.
const (
	maxDeclared   = 1000
	maxBatchEdges = 100_000
)

// declarationOf gives nil for a span that declares nothing.
func declarationOf(sent attributes) *prov.Declaration {
	var d prov.Declaration
	for i := range sent {
		switch a := &sent[i]; a.key {
		case prov.AttrUsed:
			d.Used = appendNames(d.Used, a.value())
		case prov.AttrGenerated:
			d.Generated = appendNames(d.Generated, a.value())
		case prov.AttrKind:
			d.Kind = strings.ToLower(strings.TrimSpace(a.text()))
		}
	}
	if d.Kind == "" && len(d.Used)+len(d.Generated) == 0 {
		return nil
	}
	return new(d)
}

// appendNames gives "" for a value that is no name, so that the sender can be told.
func appendNames(names []string, value pcommon.Value) []string {
	switch value.Type() {
	case pcommon.ValueTypeSlice:
		for _, element := range value.Slice().All() {
			names = appendNames(names, element)
		}
		return names
	case pcommon.ValueTypeStr, pcommon.ValueTypeInt:
		return append(names, strings.TrimSpace(strings.ToValidUTF8(value.AsString(), "\ufffd")))
	default:
		return append(names, "")
	}
}

// declaredLineage is what the spans of a batch declare.
type declaredLineage struct {
	edges []prov.Edge
	// refused counts the spans whose declarations were left out, and refusal says why for the first.
	refused int
	refusal error
	marks   map[prov.Edge]bool
}

func (l *declaredLineage) mark(e prov.Edge) {
	if l.marks == nil {
		l.marks = map[prov.Edge]bool{}
	}
	if !l.marks[e] {
		l.marks[e], l.edges = true, append(l.edges, e)
	}
}

func (l *declaredLineage) add(spans []prov.Span) {
	for i := range spans {
		if spans[i].Declared == nil {
			continue
		}
		declared, err := declaredEdges(&spans[i])
		if len(spans[i].Declared.Untraced) > 0 { // most spans of a trace leave the same marks
			for _, mark := range declared {
				l.mark(mark)
			}
			continue
		}
		if err == nil && len(l.edges)+len(declared) > maxBatchEdges {
			err = fmt.Errorf("a batch may declare %d edges; send smaller batches", maxBatchEdges)
		}
		if err == nil {
			l.edges = append(l.edges, declared...)
		} else if l.refused++; l.refused == 1 {
			l.refusal = fmt.Errorf("span %s: %w", spans[i].SpanID, err)
		}
	}
}

// keepEdges stores what the spans declare. The remark tells the sender of any declaration that was left out.
func (s *Receiver) keepEdges(ctx context.Context, sender readback.Token, declared declaredLineage) (remarks []string, _ error) {
	edges := declared.edges
	if declared.refused > 0 {
		remarks = []string{fmt.Sprintf("the lineage of %d of the spans was left out, first that of %v", declared.refused, declared.refusal)}
	}
	if len(edges) == 0 {
		return remarks, nil
	}
	for i := range edges {
		edges[i].ByAdmin = sender.Role == readback.RoleAdmin
	}
	if err := s.store.InsertEdges(ctx, edges); err != nil {
		return nil, spansNotKept(ctx, "store the spans' lineage", err)
	}
	return remarks, nil
}

// declaredEdges gives all of a span's edges or none, as a part would pass for the whole.
func declaredEdges(span *prov.Span) ([]prov.Edge, error) {
	d, a := span.Declared, span.Attributes
	if len(d.Used)+len(d.Generated) > maxDeclared {
		return nil, fmt.Errorf("a span may declare %d names", maxDeclared)
	}
	within := prov.KindTrace.Node(span.TraceID)
	if span.Run != "" {
		within = prov.RunNode(span.Run)
	}
	var edges []prov.Edge
	for _, mark := range d.Untraced {
		edges = append(edges, prov.UntracedEdge(within, mark, span.Sender))
	}
	if len(edges) > 0 {
		return edges, nil
	}
	var model string
	for _, name := range prov.ModelAttributes {
		model = cmp.Or(model, strings.TrimSpace(a[name]))
	}
	kind := prov.NodeKind(d.Kind)
	switch {
	case slices.Contains(prov.StepKinds, kind):
	case kind != "":
		return nil, fmt.Errorf("%s is %.40q, and must be one of %v", prov.AttrKind, kind, prov.StepKinds)
	case len(span.Stated) > 0:
		kind = prov.KindEffect
	case model != "":
		kind = prov.KindInference
	default:
		kind = prov.KindTransform
	}
	step := prov.StepNode(kind, span)
	edges = []prov.Edge{{From: within, Relation: prov.WasInformedBy, To: step}}
	if kind == prov.KindInference && model != "" {
		edges = append(edges, prov.Edge{From: step, Relation: prov.Used, To: prov.ModelNode(model)})
	}
	if slices.Contains(d.Used, "") || slices.Contains(d.Generated, "") {
		return nil, fmt.Errorf("%s and %s take a name or a list of names, none empty", prov.AttrUsed, prov.AttrGenerated)
	}
	for _, name := range d.Used {
		edges = append(edges, prov.Edge{From: step, Relation: prov.Used, To: declaredNode(name)})
		// A pipeline's event names a file or an address by its source's node, which no span may say that it generated.
		if dataset, source := declaredNode(name), asInEvents(name); source != dataset {
			edges = append(edges, prov.Edge{From: dataset, Relation: prov.WasDerivedFrom, To: source})
		}
	}
	for _, name := range d.Generated {
		edges = append(edges, prov.Edge{From: declaredNode(name), Relation: prov.WasGeneratedBy, To: step})
	}
	for i := range edges {
		edges[i].By, edges[i].Within = span.Sender, within
		if err := edges[i].Assertable(); err != nil {
			return nil, err
		}
	}
	return edges, nil
}

// declaredNode is [asInEvents], but leaves a dataset that is also a source a dataset.
func declaredNode(text string) prov.NodeID {
	id := asInEvents(text)
	if kind, name := prov.NodeID(text).Split(); kind == prov.KindDataset && id.Kind() != kind {
		namespace, within := cleanPair(name)
		return kind.Node(namespace + "#" + within)
	}
	return id
}

// asInEvents takes a name for a datum's, unless it is the id of an entity. It is cleaned as an OpenLineage event's would be, or the two would not join.
func asInEvents(text string) prov.NodeID {
	kind, name := prov.NodeID(text).Split()
	if name == "" || kind.Class() != prov.ClassEntity {
		kind, name = prov.KindDatum, text
	}
	switch paired := strings.Contains(name, "#"); {
	case kind == prov.KindDatum:
		if dataset, ok := prov.StoredObjectNode(ingest.WithoutURLSecrets(name)); ok {
			return dataset
		}
	case kind == prov.KindSource:
		return prov.SourceNode(name)
	case kind == prov.KindDataset && paired:
		return prov.DatasetNode(cleanPair(name))
	case kind == prov.KindJob && paired:
		return prov.JobNode(cleanPair(name))
	}
	return kind.Node(ingest.WithoutURLSecrets(name))
}

// cleanPair splits the NAMESPACE#NAME of a node's id.
func cleanPair(pair string) (namespace, name string) {
	namespace, name, _ = strings.Cut(pair, "#")
	return ingest.WithoutLogin(namespaceUnescapes.Replace(namespace), name)
}

var namespaceUnescapes = strings.NewReplacer("%25", "%", "%23", "#")
