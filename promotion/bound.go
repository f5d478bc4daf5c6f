// Package promotion decides whether a family has earned autonomy. It is pure.
//
// Start with [Terms], which a registration fixes. [Place] and [OutcomeOf] say how a run counts, an [Account]
// follows the runs, and [Terms.Assess] turns its counts into a decision, with bounds and what is missing.
// The ledger and the audit both count by this package, and by nothing else.
package promotion

import "math"

// Upper bounds a failure rate from k failures in n trials. However often it is
// looked at, the chance that it is ever below the true rate is at most a.
// Counts that make no sense give 1.
func Upper(n, k int, a float64) float64 { return test{level: a}.upper(n, k) }

// Lower is the mirror of [Upper]. Counts that make no sense give 0.
func Lower(n, k int, a float64) float64 { return 1 / (1 + test{level: a}.upperOdds(n, n-k)) }

// A test rules out the failure rates that are too high to have given the counts.
type test struct {
	// level is the chance that it ever rules out the true rate.
	level float64
	// weight is staked on there being no failure at all, and the rest evenly on all lower rates.
	weight float64
}

func (t test) upper(n, k int) float64 { return 1 / (1 + 1/t.upperOdds(n, k)) }

// upperOdds works in odds, which keep their precision at both ends of the scale.
// Positive floats sort as their bits do, so the bisection ends on adjacent floats.
func (t test) upperOdds(n, k int) float64 {
	low, high := uint64(0), math.Float64bits(math.Inf(1))
	for high-low > 1 {
		if middle := low + (high-low)/2; t.excludesOdds(n, k, math.Float64frombits(middle)) {
			high = middle
		} else {
			low = middle
		}
	}
	return math.Float64frombits(high)
}

// excludes reports whether the upper bound is at most rate, without solving for it.
func (t test) excludes(n, k int, rate float64) bool { return t.excludesOdds(n, k, rate/(1-rate)) }

// exceeds reports whether the lower bound is over rate, without solving for it.
func exceeds(n, k int, a, rate float64) bool {
	return test{level: a}.excludesOdds(n, n-k, (1-rate)/rate)
}

// excludesOdds reports whether the mixture likelihood ratio against these odds reaches 1/level.
// The series has n-k terms, but only about √k of them matter.
func (t test) excludesOdds(n, k int, odds float64) bool {
	if k < 0 || k >= n || !(t.level > 0 && t.level < 1) {
		return false
	}
	goal := float64(k+1) / t.level
	if k == 0 && t.weight > 0 {
		goal -= t.weight * math.Exp(float64(n)*math.Log1p(odds))
	}
	goal /= 1 - t.weight
	term, sum := 1.0, 1.0
	for i := range n - k {
		ratio := float64(n-k-i) / float64(k+2+i) * odds
		term *= ratio
		if sum += term; sum >= goal {
			return true
		}
		// The ratios only fall, so a geometric series bounds the rest.
		if ratio < 1 && sum+term*ratio/(1-ratio) < goal {
			return false
		}
	}
	return false
}

// least is the smallest count for which enough holds, given that it then holds for all larger ones.
func least(enough func(int) bool) int {
	low, high := -1, 0
	for high < math.MaxInt/4 && !enough(high) {
		low, high = high, 2*high+1
	}
	for high-low > 1 {
		if middle := low + (high-low)/2; enough(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}
