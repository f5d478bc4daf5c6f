package usage

import (
	"slices"
	"strings"
	"time"

	"github.com/readback/readback/lineage/prov"
)

const (
	// clockGrain allows for SDKs that start a span on a whole millisecond.
	clockGrain = 2 * time.Millisecond
	// twinReach is how many calls may start between two spans of one call.
	twinReach = 64
	// maxTwins is how many spans one call may have side by side.
	maxTwins = 8
)

// nestTwins puts one instrumentor's span of a model call below another's span of the same call, where they lie side by side.
// The call then counts once, as any nested one does. It gives the roots that are left.
func nestTwins(roots, all []*node) []*node {
	calls := slices.DeleteFunc(slices.Clone(all), func(n *node) bool { return n.kind != modelCall || n.span.Start.Unix() <= 0 })
	slices.SortStableFunc(calls, func(a, b *node) int { return a.span.Start.Compare(b.span.Start) })
	wraps, twins := map[*node]bool{}, map[*node][]*node{}
	for _, n := range calls {
		wraps[n.parent], twins[n] = true, []*node{n}
	}
	moved := false
	for i, inner := range calls {
		if inner.parent != nil && inner.parent.kind == modelCall {
			continue
		}
		var outer *node
		for _, n := range calls[max(0, i-twinReach):min(len(calls), i+twinReach)] {
			if !wraps[n] && encloses(n.span, inner.span) && (outer == nil || millis(n.span) < millis(outer.span)) && allOneCall(twins[n], twins[inner]) {
				outer = n
			}
		}
		if outer != nil && !outer.isBelow(inner) && !inner.isBelow(outer) {
			inner.parent, outer.children = outer, append(outer.children, inner)
			wraps[outer], moved = true, true
			joined := slices.Concat(twins[outer], twins[inner])
			for _, n := range joined {
				twins[n] = joined
			}
		}
	}
	if !moved {
		return roots
	}
	for _, n := range all {
		n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.parent != n })
	}
	return slices.DeleteFunc(roots, func(n *node) bool { return n.parent != nil })
}

func encloses(outer, inner *prov.Span) bool {
	return outer != inner && !outer.Start.After(inner.Start.Add(clockGrain)) && !inner.End.After(outer.End.Add(clockGrain))
}

func (n *node) isBelow(other *node) bool {
	for n != nil && n != other {
		n = n.parent
	}
	return n != nil
}

func allOneCall(some, others []*node) bool {
	return len(some)+len(others) <= maxTwins && !slices.ContainsFunc(some, func(a *node) bool {
		return slices.ContainsFunc(others, func(b *node) bool { return !sameCall(a, b) })
	})
}

// sameCall wants two spans to agree in all that both state. Calls that ran side by side can do so too,
// so they must also name one response, or else be the work of two instrumentors.
func sameCall(a, b *node) bool {
	for _, i := range []int{input, output} {
		if a.stated[i] && b.stated[i] && a.amount[i] != b.amount[i] {
			return false
		}
	}
	if a.span.Error != b.span.Error || a.retrieval != b.retrieval || a.model.name != "" && b.model.name != "" && !sameModel(a.model.name, b.model.name) {
		return false
	}
	first, second := attributes(a.span.Attributes), attributes(b.span.Attributes)
	if x, y := first.first("gen_ai.response.id"), second.first("gen_ai.response.id"); x != "" && y != "" {
		return x == y
	}
	if x, y := first[prov.AttrScope], second[prov.AttrScope]; x != y {
		return true
	}
	// An instrumentor gives its spans the same attributes.
	return first.hasKeyBeyond(second) || second.hasKeyBeyond(first)
}

// hasKeyBeyond passes over Readback's own attributes, which the agent sets and no instrumentor does.
func (a attributes) hasKeyBeyond(other attributes) bool {
	for key := range a {
		if _, has := other[key]; !has && !strings.HasPrefix(key, "readback.") {
			return true
		}
	}
	return false
}
