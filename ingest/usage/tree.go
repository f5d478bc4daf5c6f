package usage

import (
	"github.com/readback/readback/lineage/prov"
)

type node struct {
	step
	span     *prov.Span
	parent   *node
	children []*node
}

type spanKey struct{ trace, span string }

// forest gives the roots of trees that hold each span once, however many senders sent it.
// A span whose parent is missing is a root, and so is one span of each cycle of parents.
func forest(spans []prov.Span) (roots, all []*node) {
	nodes := make(map[spanKey]*node, len(spans))
	for i := range spans {
		if key := (spanKey{spans[i].TraceID, spans[i].SpanID}); nodes[key] == nil {
			nodes[key] = &node{step: readStep(&spans[i]), span: &spans[i]}
			all = append(all, nodes[key])
		}
	}
	climbedFrom := make(map[*node]*node, len(all))
	for _, start := range all {
		for n := start; n != nil && climbedFrom[n] == nil; {
			climbedFrom[n] = start
			parent := nodes[spanKey{n.span.TraceID, n.span.ParentID}]
			if parent == nil || climbedFrom[parent] == start {
				roots = append(roots, n)
				break
			}
			n.parent, parent.children = parent, append(parent.children, n)
			n = parent
		}
	}
	return roots, all
}

const openClawSummary = "openclaw.model.usage"

// foldSummaries takes out of OpenClaw's usage spans what its call spans, which lie beside them, already say.
func foldSummaries(all []*node) {
	called, said, summed := map[string]bool{}, map[string]amount{}, map[string]statedParts{}
	for _, n := range all {
		if n.kind == modelCall && n.span.Name != openClawSummary {
			called[n.span.TraceID] = true
			if attributes(n.span.Attributes).first("openclaw.model", "openclaw.provider") != "" || n.span.Name == "openclaw.model.call" {
				said[n.span.TraceID] = said[n.span.TraceID].plus(n.amount)
			}
		}
	}
	for _, n := range all {
		if trace := n.span.TraceID; n.span.Name == openClawSummary && called[trace] {
			n.kind, summed[trace] = otherStep, summed[trace].or(n.stated)
			n.amount, said[trace] = n.amount.beyond(said[trace]), said[trace].beyond(n.amount)
		}
	}
	for _, n := range all {
		if n.kind == modelCall {
			n.stated = n.stated.or(summed[n.span.TraceID])
		}
	}
}

func (a amount) plus(b amount) amount {
	return amount{a[input] + b[input], a[output] + b[output], a[dollars] + b[dollars]}
}

func (a amount) beyond(b amount) amount {
	return amount{max(0, a[input]-b[input]), max(0, a[output]-b[output]), max(0, a[dollars]-b[dollars])}
}

func markOrphans(spans []prov.Span) {
	present := make(map[string]bool, len(spans))
	for i := range spans {
		present[spans[i].SpanID] = true
	}
	for i := range spans {
		spans[i].Orphan = spans[i].ParentID != "" && !present[spans[i].ParentID]
	}
}
