package reading

import (
	"slices"

	"github.com/readback/readback"
)

// Each is in order of strength. A source of many reads states the weakest of them.
var (
	bases       = []readback.Wholeness{"", readback.BasisProtocol, readback.BasisCounted, readback.BasisPaged, readback.BasisPlain, readback.BasisDeclared, readback.BasisUnproven}
	freshnesses = []readback.Freshness{"", readback.FreshDirect, readback.FreshAskedAgain, readback.FreshMaxAge}
)

func weaker[T comparable](order []T, a, b T) T {
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// Whole notes how a list that was read is known to be whole. A source whose rung notes nothing is unproven.
func (m *Meter) Whole(basis readback.Wholeness) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.whole = weaker(bases, m.whole, basis)
}

// Unproven notes that a list may have further rows. The advice says why, and quotes the
// line of contract that would settle it, the safest choice first. The first call counts.
func (m *Meter) Unproven(advice string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.whole != readback.BasisUnproven {
		m.whole, m.unproven = readback.BasisUnproven, advice
	}
}

// Fresh notes how a reply is known to show the present state.
func (m *Meter) Fresh(how readback.Freshness) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fresh = weaker(freshnesses, m.fresh, how)
}
