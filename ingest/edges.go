package ingest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/readback/readback"
)

// The most names that one span may declare, and the most edges that one batch may.
const (
	maxDeclared   = 1000
	maxBatchEdges = 100_000
)

// declarationOf gives nil for a span that declares nothing.
func declarationOf(sent attributes) *readback.Declaration {
	var d readback.Declaration
	for i := range sent {
		switch a := &sent[i]; a.key {
		case readback.AttrUsed:
			d.Used = appendNames(d.Used, a.value())
		case readback.AttrGenerated:
			d.Generated = appendNames(d.Generated, a.value())
		case readback.AttrKind:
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
	edges []readback.Edge
	// refused counts the spans whose declarations were left out, and refusal says why for the first.
	refused int
	refusal error
}

func (l *declaredLineage) add(spans []readback.Span) {
	for i := range spans {
		if spans[i].Declared == nil {
			continue
		}
		declared, err := declaredEdges(&spans[i])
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
func (s *Spans) keepEdges(ctx context.Context, sender readback.Token, declared declaredLineage) (remarks []string, _ error) {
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
func declaredEdges(span *readback.Span) ([]readback.Edge, error) {
	d, a := span.Declared, span.Attributes
	if len(d.Used)+len(d.Generated) > maxDeclared {
		return nil, fmt.Errorf("a span may declare %d names", maxDeclared)
	}
	model := cmp.Or(a["gen_ai.response.model"], a["gen_ai.request.model"], a["llm.model_name"], a["ai.model.id"], a["openclaw.model"])
	kind := readback.NodeKind(d.Kind)
	switch {
	case slices.Contains(readback.StepKinds, kind):
	case kind != "":
		return nil, fmt.Errorf("%s is %.40q, and must be one of %v", readback.AttrKind, kind, readback.StepKinds)
	case len(span.Stated) > 0:
		kind = readback.KindEffect
	case model != "":
		kind = readback.KindInference
	default:
		kind = readback.KindTransform
	}
	step, within := readback.StepNode(kind, span), readback.KindTrace.Node(span.TraceID)
	if span.Run != "" {
		within = readback.RunNode(span.Run)
	}
	edges := []readback.Edge{{From: within, Relation: readback.WasInformedBy, To: step}}
	if kind == readback.KindInference && model != "" {
		edges = append(edges, readback.Edge{From: step, Relation: readback.Used, To: readback.VersionNode("model", model)})
	}
	if slices.Contains(d.Used, "") || slices.Contains(d.Generated, "") {
		return nil, fmt.Errorf("%s and %s take a name or a list of names, none empty", readback.AttrUsed, readback.AttrGenerated)
	}
	for _, name := range d.Used {
		edges = append(edges, readback.Edge{From: step, Relation: readback.Used, To: declaredNode(name)})
	}
	for _, name := range d.Generated {
		edges = append(edges, readback.Edge{From: declaredNode(name), Relation: readback.WasGeneratedBy, To: step})
	}
	for i := range edges {
		edges[i].By, edges[i].Within = span.Sender, within
		if err := edges[i].Assertable(); err != nil {
			return nil, err
		}
	}
	return edges, nil
}

// declaredNode takes a name for a datum's, unless it is the id of an entity.
func declaredNode(text string) readback.NodeID {
	kind, name := readback.NodeID(text).Split()
	switch {
	case name == "" || kind.Class() != readback.ClassEntity:
		if dataset, ok := readback.StoredObjectNode(withoutURLSecrets(text)); ok {
			return dataset
		}
		return readback.KindDatum.Node(withoutURLSecrets(text))
	case kind == readback.KindSource:
		return readback.SourceNode(name)
	case kind == readback.KindDataset || kind == readback.KindJob:
		// It is cleaned as an OpenLineage event's would be, or the two would not join.
		if namespace, within, ok := strings.Cut(name, "#"); ok {
			namespace, within = new(assertions).name("", lineageName{namespace, within})
			return kind.Node(namespace + "#" + within)
		}
	}
	return kind.Node(withoutURLSecrets(name))
}
