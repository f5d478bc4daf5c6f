package replies

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// A shared cache's copy could miss the very write in question. So each answer goes to AssessFreshness and, unless it is accepted,
// the request is sent again to the Uncached address. PastCaches does that for a rung that sends its own requests.

// Step is what a rung must do about a reply that may be a copy.
type Step uint8

// The steps.
const (
	// Insist means ask again, and give up with [StillCached] if the source refuses the new address.
	Insist Step = iota
	// Try means ask again, then at the [Padded] address, and keep the first reply if the source refuses both.
	// The reply neither shows a copy nor allows one, but a proxy stands in the way, and can be set to keep it all the same.
	Try
	// Accept means use the reply.
	Accept
)

// AssessFreshness gives the step, and how the reply is fresh if it is kept. maxAge is the source's max_age.
func AssessFreshness(a Answer, maxAge time.Duration) (Step, readback.Freshness) {
	lifetime := sharedLifetime(a.Header)
	age, hasAge := seconds(a.Header.Get("Age"))
	if !hasAge {
		age = lifetime // a copy that does not say its age is no older than it may be kept
	}
	switch {
	case !a.isHit() && lifetime == 0 && !behindProxy(a.Header) && !a.isDated():
		return Accept, readback.FreshDirect
	case maxAge > 0 && age <= maxAge && (hasAge || lifetime > 0):
		return Accept, readback.FreshMaxAge
	case !a.isHit() && lifetime == 0:
		return Try, readback.FreshDirect
	}
	return Insist, ""
}

// NonceParam is the query parameter that makes an address new. Servers are used to ignoring it, as jQuery sends it.
const NonceParam = "_"

// Uncached gives the same resource under an address that no cache has seen.
func Uncached(u *url.URL) *url.URL {
	unseen := *u
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		return pair == "" || strings.HasPrefix(pair, NonceParam+"="+noncePrefix) // a link to the next page may repeat ours
	})
	unseen.RawQuery = strings.Join(append(pairs, NonceParam+"="+noncePrefix+rand.Text()), "&")
	return &unseen
}

// Padded gives another address of the resource for a source that refuses unknown parameters. It adds only
// empty ones, which a server skips and a cache keys on. An address comes round again after maxPadding others.
func Padded(u *url.URL) *url.URL {
	padded := *u
	padded.RawQuery += strings.Repeat("&", 1+int((firstPadding+paddings.Add(1))%maxPadding))
	return &padded
}

var (
	paddings atomic.Int64
	// firstPadding keeps processes that start afresh, as the command check does, out of step.
	firstPadding = time.Now().UnixMicro()
)

const (
	maxPadding  = 997
	noncePrefix = "readback"
	staleAdvice = "read from an address that is not cached, or accept an old copy with `max_age: 60s` on the source"
)

// ConfirmFresh fails unless the reply from the new address is the source's own.
func ConfirmFresh(first, second Answer) error {
	if second.isHit() {
		return reading.Unresolvedf(readback.ReasonStale, "a cache answered with its copy, also under a new address; %s", staleAdvice)
	}
	if header := repeatedID(first.Header, second.Header); header != "" {
		return reading.Unresolvedf(readback.ReasonStale, "the reply under a new address has the first one's %s, so both may be a cache's copy; %s", header, staleAdvice)
	}
	return nil
}

// StillCached is the error for a reply that may be a copy, when the new address got this status.
func StillCached(status int) error {
	return reading.Unresolvedf(readback.ReasonStale,
		"the reply may be a cache's copy, and the source answered %d when asked again with the parameter %s added; %s", status, NonceParam, staleAdvice)
}

var (
	hitWords = regexp.MustCompile(`(?i)(\b|_)(hit|stale|updating)(\b|_)`)
	// hitHeaders tell of a hit in other ways. Varnish adds the id of the request that filled the cache.
	hitHeaders = map[string]*regexp.Regexp{
		"X-Varnish":     regexp.MustCompile(`^\d+ \d+$`),
		"X-Cache-Hits":  regexp.MustCompile(`[1-9]`),
		"Server-Timing": regexp.MustCompile(`(?i)\bcdn-cache(-|;\s*desc="?)hit\b`),
	}
)

func (a Answer) isHit() bool {
	// Age is in whole seconds, so a new answer may show one too many.
	if age, ok := seconds(a.Header.Get("Age")); ok && age > a.Took+time.Second {
		return true
	}
	for name, values := range a.Header {
		pattern := hitHeaders[name]
		if pattern == nil && isCacheReport(name) {
			pattern = hitWords
		}
		if pattern != nil && slices.ContainsFunc(values, pattern.MatchString) {
			return true
		}
	}
	return false
}

func isCacheReport(header string) bool {
	return strings.Contains(header, "Cache") && !strings.HasSuffix(header, "Control")
}

// isDated reports whether the reply says that it was made before it was asked for. That is a copy, or a slow clock.
func (a Answer) isDated() bool {
	made, err := http.ParseTime(a.Header.Get("Date"))
	return err == nil && time.Since(made) > a.Took+2*time.Second
}

var requestID = regexp.MustCompile(`(?i)(request|correlation)-?id$`)

// repeatedID finds a cache that ignores the query and does not say that it answered. It gives the header that shows it.
func repeatedID(first, second http.Header) string {
	for name := range first {
		if id := first.Get(name); requestID.MatchString(name) && id != "" && id == second.Get(name) {
			return name
		}
	}
	return ""
}

// unbounded stands for a lifetime that each cache chooses for itself.
const unbounded = 1000 * 24 * time.Hour

// sharedLifetime gives how long a shared cache may serve the reply without asking.
func sharedLifetime(header http.Header) (longest time.Duration) {
	var stated bool
	// Each kind of cache obeys its own header, such as CDN-Cache-Control, so the longest counts.
	for name, values := range header {
		if strings.HasSuffix(name, "Cache-Control") || name == "Surrogate-Control" || name == "Edge-Control" {
			lifetime, says := lifetimeIn(strings.ToLower(strings.Join(values, ",")))
			longest, stated = max(longest, lifetime), stated || says
		}
	}
	if expires := header.Get("Expires"); !stated && expires != "" {
		until, err := http.ParseTime(expires)
		if err != nil {
			return 0 // "0" and "-1" mean expired
		}
		sent, err := http.ParseTime(header.Get("Date"))
		if err != nil {
			return unbounded
		}
		return max(until.Sub(sent), 0)
	}
	return longest
}

func lifetimeIn(control string) (lifetime time.Duration, stated bool) {
	directives := map[string]string{}
	for directive := range strings.SplitSeq(control, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		directives[name] = strings.Trim(value, `"`)
	}
	// With a value, private and no-cache hold back only the headers that they name.
	for _, name := range []string{"no-store", "no-cache", "private"} {
		if value, ok := directives[name]; ok && value == "" {
			return 0, true
		}
	}
	grace, _ := seconds(directives["stale-while-revalidate"])
	for _, name := range []string{"s-maxage", "max-age"} {
		if lifetime, ok := seconds(directives[name]); ok {
			return lifetime + grace, true
		}
	}
	if _, public := directives["public"]; public {
		return unbounded, true
	}
	return 0, false
}

var proxyNames = regexp.MustCompile(`(?i)nginx|openresty|tengine|varnish|squid|apache|\bats\b|cloudflare|cloudfront|akamai|caddy|cdn`)

// behindProxy reports whether something is in the way that can be set to keep replies unasked.
func behindProxy(header http.Header) bool {
	for name := range header {
		if name == "Via" || name == "Age" || name == "X-Varnish" || isCacheReport(name) {
			return true
		}
	}
	return proxyNames.MatchString(header.Get("Server"))
}

func seconds(text string) (time.Duration, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(n >= 0) {
		return 0, false
	}
	return time.Duration(min(n, unbounded.Seconds()) * float64(time.Second)), true
}
