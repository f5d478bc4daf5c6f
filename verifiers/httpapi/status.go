package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

const (
	// maxRetryWait caps what a source can ask for.
	maxRetryWait = 24 * time.Hour
	// A rate limit's reset is a count of seconds, or from these sizes on a Unix time.
	epochSeconds = 1e9
	epochMillis  = 1e12
)

var throttlingWords = regexp.MustCompile(`(?i)rate[ _-]?limit|too many requests|throttl|quota[ _]?exceeded`)

// checkStatus passes only 200: every other success says that the body is not the whole, present state.
func (a *answer) checkStatus() error {
	reason, advice := readback.ReasonBadStatus, "check the url and the source's health"
	switch {
	case a.status == http.StatusOK:
		return nil
	case a.throttled():
		reason, advice = readback.ReasonThrottled, "it is limiting requests, so allow a longer within or read less often"
	case a.status == http.StatusUnauthorized || a.status == http.StatusProxyAuthRequired || a.asksToSignIn():
		reason, advice = readback.ReasonAuth, "renew Readback's credentials for it"
	case a.status == http.StatusForbidden:
		reason, advice = readback.ReasonAuth, "give Readback's credentials permission to read it"
	case a.status == http.StatusPartialContent:
		reason, advice = readback.ReasonIncomplete, "that is only a part, so remove any Range header and page with next"
	case a.status == http.StatusAccepted:
		reason, advice = readback.ReasonIncomplete, "its answer is not ready yet"
	case a.status == http.StatusNotFound || a.status == http.StatusGone || a.status == http.StatusNoContent:
		advice = fmt.Sprintf("check the url and Readback's permissions, and use absent_on: [%d] only if this proves that the thing does not exist", a.status)
	}
	status := strings.TrimSpace(fmt.Sprint(a.status, " ", http.StatusText(a.status)))
	return reading.Unresolvedf(reason, "the source answered %s; %s%s", status, advice, a.quote())
}

// quote gives the source's own words for the end of a detail.
func (a *answer) quote() string {
	if len(a.body) == 0 || a.isHTML() {
		return ""
	}
	text := a.body[:min(len(a.body), maxRefusalBytes)]
	if value, err := contract.Decode(text); err == nil {
		text = value.JSON() // undoes escapes that would hide a secret from scrubbing
	}
	return ". It said: " + string(text)
}

func (a *answer) throttled() bool {
	return a.status == http.StatusTooManyRequests ||
		a.status == http.StatusForbidden && (a.header.Get("Retry-After") != "" || a.quotaSpent() || throttlingWords.Match(a.body))
}

// rateLimit reads a numeric rate-limit header under any of its usual spellings.
func (a *answer) rateLimit(field string) (float64, bool) {
	text := cmp.Or(a.header.Get("X-Ratelimit-"+field), a.header.Get("X-Rate-Limit-"+field), a.header.Get("Ratelimit-"+field))
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil
}

func (a *answer) quotaSpent() bool {
	remaining, ok := a.rateLimit("Remaining")
	return ok && remaining <= 0
}

// retryAt is when the source wants the next request, or the zero time.
func (a *answer) retryAt() time.Time {
	// The source's times are taken relative to its own clock, which may differ from ours.
	theirNow, err := http.ParseTime(a.header.Get("Date"))
	if err != nil {
		theirNow = a.at
	}
	after := a.header.Get("Retry-After")
	reset, hasReset := a.rateLimit("Reset")
	_, hasRemaining := a.rateLimit("Remaining")

	var seconds float64
	if n, err := strconv.ParseFloat(after, 64); err == nil {
		seconds = n
	} else if date, err := http.ParseTime(after); err == nil {
		seconds = date.Sub(theirNow).Seconds()
	} else if hasReset && (a.quotaSpent() || !hasRemaining && a.throttled()) {
		if seconds = reset; seconds >= epochMillis {
			seconds /= 1000
		}
		if seconds >= epochSeconds {
			seconds -= float64(theirNow.Unix())
		}
	}
	if seconds > 0 {
		return a.at.Add(time.Duration(min(seconds, maxRetryWait.Seconds()) * float64(time.Second))).UTC()
	}
	return time.Time{}
}

// checkAge refuses a cache's copy from before the request, which could miss the very write in question.
func (a *answer) checkAge() error {
	// Age is in whole seconds, so a fresh answer may show one too many.
	if age, err := strconv.ParseFloat(a.header.Get("Age"), 64); err == nil && age > a.took.Seconds()+1 {
		return reading.Unresolvedf(readback.ReasonRequirement, "a cache answered with a copy %.0f seconds old, despite no-cache; read from an address that is not cached", age)
	}
	return nil
}
