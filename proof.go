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

var basisMeanings = map[Wholeness]string{
	BasisPaged:    "its pages were read to their end",
	BasisCounted:  "the source's own total equals the rows that were read",
	BasisPlain:    "nothing in the reply could point to further rows",
	BasisDeclared: "the contract says that the source has no pages",
	BasisProtocol: "a query's result or a file arrives whole, or not at all",
	BasisUnproven: "nothing shows that there are no further rows",
}

// Meaning explains the basis without quoting anything that was read.
func (b Wholeness) Meaning() string { return basisMeanings[b] }

// Proven reports whether the list is known to be whole.
func (b Wholeness) Proven() bool { return b != BasisUnproven && basisMeanings[b] != "" }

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

var freshnessMeanings = map[Freshness]string{
	FreshDirect:     "nothing in the reply shows or invites a shared cache's copy",
	FreshAskedAgain: "it was read under an address that no cache had seen",
	FreshMaxAge:     "it may be a cache's copy, no older than the contract's max_age",
}

// Meaning explains the freshness without quoting anything that was read.
func (f Freshness) Meaning() string { return freshnessMeanings[f] }

// Weaker gives the freshness of something that rests on two replies.
func (f Freshness) Weaker(other Freshness) Freshness {
	return later([]Freshness{"", FreshDirect, FreshAskedAgain, FreshMaxAge}, f, other)
}
