package promotion

import (
	"cmp"
	"slices"

	"github.com/readback/readback"
)

// NeedsPerson reports whether a standing has gone wrong in a way that no further runs can mend.
func NeedsPerson(s readback.Standing) bool {
	return s.Decision == readback.Demote || s.Others.Withholds || s.Alarms.Blind
}

// Current splits a family's standings, and keeps their order. The current ones are those that a gate would answer with.
// The exception is one that an edit of the contract has left behind: it stays current only if it needs a person.
func Current(f readback.Family) (current, past []readback.Standing) {
	answers, inUse := map[string]*readback.Registration{}, map[string]readback.Tuple{}
	for _, s := range f.Matching("", nil) {
		answers[s.Key()] = s.Registration
		if s.Retired == "" {
			inUse[s.Contract] = s.Tuple
		}
	}
	for _, s := range f.Registrations {
		registration, answered := answers[s.Key()]
		now, used := inUse[s.Contract]
		if answered && registration == s.Registration && (!used || judgedAlike(now, s.Tuple) || NeedsPerson(s)) {
			current = append(current, s)
		} else {
			past = append(past, s)
		}
	}
	return current, past
}

// WorstFirst orders each family's current standings, with the past ones after them, and the families by their first.
// Those that are equally bad keep their order.
func WorstFirst(families []readback.Family) {
	for i, f := range families {
		current, past := Current(f)
		slices.SortStableFunc(current, ByWorst)
		families[i].Registrations = slices.Concat(current, past)
	}
	worst := func(f readback.Family) (s readback.Standing) {
		if len(f.Registrations) > 0 {
			s = f.Registrations[0]
		}
		return s
	}
	slices.SortStableFunc(families, func(a, b readback.Family) int { return ByWorst(worst(a), worst(b)) })
}

// ByWorst orders standings by their decisions and alarms, and then by the error rate that each is shown to have.
func ByWorst(a, b readback.Standing) int {
	rank := func(s readback.Standing) int {
		return slices.Index([]bool{s.Decision == readback.Demote, NeedsPerson(s), s.Decision == readback.Hold, true}, true)
	}
	shown := func(s readback.Standing) float64 { return cmp.Or(s.Descriptive, &readback.Interval{}).Lower }
	return cmp.Or(rank(a)-rank(b), cmp.Compare(shown(b), shown(a)))
}
