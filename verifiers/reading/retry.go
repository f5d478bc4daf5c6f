package reading

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	// maxRetryWait caps what a source can ask for.
	maxRetryWait = 24 * time.Hour
	// A rate limit's reset is a count of seconds, or from these sizes on a Unix time.
	epochSeconds = 1e9
	epochMillis  = 1e12
)

// Observe pauses the target's origin if an answer from it asks for that.
func (p *Pass) Observe(target *url.URL, status int, header http.Header) {
	if throttled := Throttled(status, header); throttled || status == http.StatusServiceUnavailable {
		p.Pause(target, RetryAt(header, throttled, p.limiter.clock.Now()))
	}
}

// Throttled reports whether an answer's status and headers say that the caller asks too often.
func Throttled(status int, header http.Header) bool {
	return status == http.StatusTooManyRequests || status == http.StatusForbidden && (header.Get("Retry-After") != "" || quotaSpent(header))
}

// rateLimit reads a numeric rate-limit header under any of its usual spellings.
func rateLimit(header http.Header, field string) (float64, bool) {
	text := cmp.Or(header.Get("X-Ratelimit-"+field), header.Get("X-Rate-Limit-"+field), header.Get("Ratelimit-"+field))
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil
}

func quotaSpent(header http.Header) bool {
	remaining, ok := rateLimit(header, "Remaining")
	return ok && remaining <= 0
}

// RetryAt is when an answer that has just come wants the next request, or the zero time.
func RetryAt(header http.Header, throttled bool, now time.Time) time.Time {
	// The source's times are taken relative to its own clock, which may differ from ours.
	theirNow, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		theirNow = now
	}
	after := header.Get("Retry-After")
	reset, hasReset := rateLimit(header, "Reset")
	_, hasRemaining := rateLimit(header, "Remaining")

	var seconds float64
	if n, err := strconv.ParseFloat(after, 64); err == nil {
		seconds = n
	} else if date, err := http.ParseTime(after); err == nil {
		seconds = date.Sub(theirNow).Seconds()
	} else if hasReset && (quotaSpent(header) || !hasRemaining && throttled) {
		if seconds = reset; seconds >= epochMillis {
			seconds /= 1000
		}
		if seconds >= epochSeconds {
			seconds -= float64(theirNow.Unix())
		}
	}
	if seconds > 0 {
		return now.Add(time.Duration(min(seconds, maxRetryWait.Seconds()) * float64(time.Second))).UTC()
	}
	return time.Time{}
}
