package prov

import (
	"slices"
)

// The spans of a sensitive or erased run leave no names behind, only the sorts of thing that they named.
// A walk that passes such a thing can then tell that it may be missing the run.
var (
	// UntracedOutput is left by a span that generated something.
	UntracedOutput = KindUntraced.Node("output")
	// UntracedModel is left by one that named a model.
	UntracedModel = KindUntraced.Node("model")
)

// Untraced gives what is left by a span that used the node.
func Untraced(used NodeID) NodeID {
	if _, isModel := used.Model(); isModel {
		return UntracedModel
	}
	switch kind, _ := used.Split(); kind {
	case KindSource, KindVersion, KindContract, KindJob:
		return KindUntraced.Node(string(kind))
	case KindReceipt, KindEvidence, KindClaim:
		return KindUntraced.Node("finding")
	default:
		return KindUntraced.Node("data")
	}
}

// LineageOutline is the declaration that a span keeps when its content is withheld. It is nil if the span has no lineage.
func (s *Span) LineageOutline() *Declaration {
	var left []NodeID
	if slices.ContainsFunc(ModelAttributes, func(name string) bool { return s.Attributes[name] != "" }) {
		left = append(left, UntracedModel)
	}
	if d := s.Declared; d != nil {
		for _, name := range d.Used {
			left = append(left, Untraced(NodeID(name)))
		}
		if len(d.Generated) > 0 {
			left = append(left, UntracedOutput)
		}
	}
	if len(left) == 0 {
		return nil
	}
	slices.Sort(left)
	return &Declaration{Untraced: slices.Compact(left)}
}

// UntracedEdge leaves a mark on the run or the trace of a span. It is within neither, so erasure leaves it in place.
func UntracedEdge(home, mark NodeID, sender string) Edge {
	return Edge{From: home, Relation: Used, To: mark, By: sender}
}
