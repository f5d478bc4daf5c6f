package promotion

import (
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
)

// CompareAlpha is the chance that a comparison ever names a version as worse that is not, however often it is made.
const CompareAlpha = 0.05

// Seen gives all of a standing's counted runs, with those that wait behind an open one. Its Runs are the finished ones.
func Seen(s readback.Standing) readback.Counts {
	c := s.Counts
	c.Runs, c.Failures, c.Unknown = c.Runs+s.Ahead, c.Failures+s.AheadFailures, c.Unknown+s.AheadUnknown
	c.Verified = c.Runs - c.Failures - c.Unknown
	return c
}

// LeftOut counts the work of a registration's own agents that is not among its counted runs.
func LeftOut(s readback.Standing) (runs, refuted int) {
	for why, n := range s.Uncounted {
		if why != readback.ExcludedNegative && why != readback.ExcludedOtherAgent {
			runs, refuted = runs+n, refuted+s.UncountedFailures[why]
		}
	}
	return runs, refuted
}

// Describe bounds the error rate over a standing's counted runs and its second stream.
//
// Each end takes the runs with no definite verdict as ending against it. So neither gains from an unreadable
// source or a run left open, and both hold in the order of opening, whatever the order of finishing.
func Describe(s readback.Standing) readback.Interval {
	// A comparison rests on both ends of two intervals.
	const level = CompareAlpha / 4
	c := Seen(s)
	i := readback.Interval{Runs: c.Runs + s.Others.Runs, Refuted: c.Failures + s.Others.Failures, Unknown: c.Unknown + s.Others.Unknown}
	opened := i.Runs + c.Unfinished
	i.Lower, i.Upper = Lower(opened, i.Refuted, level), Upper(opened, i.Refuted+i.Unknown+c.Unfinished, level)
	return i
}

// Finding is what a comparison shows.
type Finding string

// The findings.
const (
	NotShown     Finding = "not_shown"
	FirstWorse   Finding = "first_worse"
	SecondWorse  Finding = "second_worse"
	Incomparable Finding = "incomparable" // different contracts or rules judged them
)

// Compare finds a version worse only if its whole interval lies above the other's. Both must have been described.
func Compare(first, second readback.Standing) Finding {
	switch a, b := first.Descriptive, second.Descriptive; {
	case !judgedAlike(first.Tuple, second.Tuple):
		return Incomparable
	case a == nil || b == nil:
		return NotShown
	case a.Lower > b.Upper:
		return FirstWorse
	case b.Lower > a.Upper:
		return SecondWorse
	}
	return NotShown
}

func judgedAlike(a, b readback.Tuple) bool {
	return a.ContractDigest == b.ContractDigest && a.Semantics == b.Semantics
}

// Pick gives the standings that a person may mean by a text: versions such as "model=m-2,prompt=7",
// of which the names may be left out, or else a registration's number.
func Pick(f readback.Family, text string) []readback.Standing {
	for _, parts := range [][]string{{text}, strings.Split(text, ",")} {
		found := slices.DeleteFunc(f.Matching("", nil), func(s readback.Standing) bool {
			return slices.ContainsFunc(parts, func(part string) bool { return !hasVersion(s.Versions, part) })
		})
		if whole := slices.DeleteFunc(slices.Clone(found), func(s readback.Standing) bool { return len(s.Versions) != len(parts) }); len(whole) > 0 {
			return whole
		}
		if len(found) > 0 {
			return found
		}
	}
	return slices.DeleteFunc(slices.Clone(f.Registrations), func(s readback.Standing) bool {
		return s.Registration == nil || strconv.Itoa(s.Registration.Number) != text
	})
}

func hasVersion(versions readback.Versions, part string) bool {
	for name, version := range versions {
		if part == version || part == name+"="+version {
			return true
		}
	}
	return false
}

// A Contrast is a version that is shown to be worse than another.
type Contrast struct{ Worse, Better readback.Standing }

// Contrasts holds each of a family's first few current versions against the best that it is worse than.
// It reports whether any two can be compared.
func Contrasts(f readback.Family, few int) (found []Contrast, compared bool) {
	current, _ := Current(f)
	for i, s := range current[:min(len(current), few)] {
		var best *readback.Standing
		for j, other := range current {
			finding := Compare(s, other)
			compared = compared || i != j && finding != Incomparable
			if finding == FirstWorse && (best == nil || other.Descriptive.Upper < best.Descriptive.Upper) {
				best = &current[j]
			}
		}
		if best != nil {
			found = append(found, Contrast{s, *best})
		}
	}
	return found, compared
}
