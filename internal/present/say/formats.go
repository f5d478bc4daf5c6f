package say

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/readback/readback"
)

// Number writes 1200 as "1,200".
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count writes "1 run" or "2 runs", for a noun whose plural ends in s.
func Count(n int, noun string) string { return CountOf(n, noun, noun+"s") }

// CountOf is [Count] for any other plural.
func CountOf(n int, one, many string) string {
	if n == 1 {
		many = one
	}
	return Number(n) + " " + many
}

// Rate writes 0.012345 as "1.23%", and never with an exponent.
func Rate(rate float64) string { return RateTo(rate, 3) }

// RateTo is [Rate] with that many significant digits.
func RateTo(rate float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*rate, 'g', digits, 64), 64) // what was formatted parses
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

// Rates writes a range, as "1% to 5%".
func Rates(lower, upper float64) string { return Rate(lower) + " to " + Rate(upper) }

// Duration writes how long a span took. One that ends before it starts took no time.
func Duration(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", max(0, d.Seconds()*1000))
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Instant writes a time to the millisecond, in UTC.
func Instant(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") }

// Second is [Instant] to the second.
func Second(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Minute is [Instant] to the minute.
func Minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Digest gives enough of a digest to tell a contract's versions apart, with its "sha256:".
func Digest(digest string) string { return fmt.Sprintf("%.19s", digest) }

// BareDigest is [Digest] without the prefix.
func BareDigest(digest string) string { return strings.TrimPrefix(Digest(digest), "sha256:") }

// VersionPairs gives each version as NAME=VALUE, in order.
func VersionPairs(versions readback.Versions) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		pairs = append(pairs, name+"="+versions[name])
	}
	return pairs
}

// Versions is [VersionPairs] on one line.
func Versions(versions readback.Versions) string { return strings.Join(VersionPairs(versions), " ") }
