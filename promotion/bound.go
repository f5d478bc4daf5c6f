// Package promotion decides whether a family has earned autonomy. It is pure.
//
// Start with [Terms], which a registration fixes. A [Tally] follows the runs, and
// [Terms.Assess] turns its counts into a decision, with bounds and what is missing.
package promotion

import "math"

// Upper bounds a failure rate from k failures in n trials. However often it is
// looked at, the chance that it is ever below the true rate is at most a.
// Counts that make no sense give 1.
func Upper(n, k int, a float64) float64 { return 1 / (1 + 1/upperOdds(n, k, a)) }

// Lower is the mirror of [Upper]. Counts that make no sense give 0.
func Lower(n, k int, a float64) float64 { return 1 / (1 + upperOdds(n, n-k, a)) }

// upperOdds works in odds, which keep their precision at both ends of the scale.
// Positive floats sort as their bits do, so the bisection ends on adjacent floats.
func upperOdds(n, k int, a float64) float64 {
	low, high := uint64(0), math.Float64bits(math.Inf(1))
	for high-low > 1 {
		if middle := low + (high-low)/2; excludesOdds(n, k, a, math.Float64frombits(middle)) {
			high = middle
		} else {
			low = middle
		}
	}
	return math.Float64frombits(high)
}

// excludes reports whether Upper(n, k, a) is at most rate, without solving for it.
func excludes(n, k int, a, rate float64) bool { return excludesOdds(n, k, a, rate/(1-rate)) }

// excludesOdds reports whether the mixture likelihood ratio against these odds reaches 1/a.
// The series has n-k terms, but only about √k of them matter.
func excludesOdds(n, k int, a, odds float64) bool {
	if k < 0 || k >= n || !(a > 0 && a < 1) {
		return false
	}
	goal := float64(k+1) / a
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
