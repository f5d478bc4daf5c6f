package readback

import "slices"

// Wholeness says how a source's list is known to have all of its rows. A list without one is unproven.
type Wholeness string

// The bases of a whole list, and the lack of one.
const (
	BasisPaged    Wholeness = "paged"
	BasisCounted  Wholeness = "counted"
	BasisPlain    Wholeness = "plain"
	BasisDeclared Wholeness = "declared"
	BasisProtocol Wholeness = "protocol"
	BasisUnproven Wholeness = "unproven"
)

// Proven reports whether the list is known to be whole.
func (b Wholeness) Proven() bool { return b != "" && b != BasisUnproven && slices.Contains(bases, b) }

// bases is in order of strength, after the value that says nothing.
var bases = []Wholeness{"", BasisProtocol, BasisCounted, BasisPaged, BasisPlain, BasisDeclared, BasisUnproven}

// Weaker gives the basis of something that rests on two lists.
func (b Wholeness) Weaker(other Wholeness) Wholeness { return later(bases, b, other) }

func later[T comparable](order []T, a, b T) T {
	return order[max(0, slices.Index(order, a), slices.Index(order, b))]
}

// Freshness says how a reply is known to show the present state.
type Freshness string

// The ways in which a reply is fresh.
const (
	FreshDirect     Freshness = "direct"
	FreshAskedAgain Freshness = "asked_again"
	FreshMaxAge     Freshness = "max_age"
)

// Weaker gives the freshness of something that rests on two replies.
func (f Freshness) Weaker(other Freshness) Freshness {
	return later([]Freshness{"", FreshDirect, FreshAskedAgain, FreshMaxAge}, f, other)
}
