package reading

import "github.com/readback/readback"

// Whole notes how a list that was read is known to be whole. A source whose rung notes nothing is unproven,
// and one of many reads states the weakest of them.
func (m *Meter) Whole(basis readback.Wholeness) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.whole = m.whole.Weaker(basis)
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
	m.fresh = m.fresh.Weaker(how)
}
