package paging

import (
	"slices"
	"strings"
)

var (
	pagingWords = strings.Fields("page pages paging pagination next offset total count remaining limit range partial incomplete rest last results rows items records")
	// A header with one of these words limits requests, whatever else its name says, as X-RateLimit-Reset-After does.
	rateWords = strings.Fields("rate ratelimit quota throttle retry")
	// A header with one of these counts something other than rows.
	meterWords = strings.Fields("call calls accept access time timing content usage")
	// A header with one of these words, and none that speaks of paging, is about the exchange and not the list.
	exchangeWords = strings.Fields(`
		age allow alt api app auth authenticate authentication authorization backend build by cache cdn cf client clacks connection cookie correlation
		cors cross csp csrf date debug deprecation deprecated digest dns download edge elapsed encoding env environment envoy etag expect expires feature fly
		forwarded frame generator github gitea gitlab goog google guploader host hosted id idempotency instance ip keep kong language latency location media
		meta modified ms nel node oauth origin pad permissions permitted policy pop powered pragma preference priority protocol proxied proxy ray referrer
		region release report reporting req request response revision robots runtime scope scopes security served server service session shard shopify
		signature slack span stack stage status strict stripe sunset tag tenant timer timestamp tk trace traceparent tracestate tracking transaction transfer
		type ua upgrade upstream user vary varnish vercel version via xss amz amzn aspnet azure odata p`)
	headerPrefixes = []string{"x-", "wp-", "pagination-", "paging-"}
)

// HeaderField gives a header's name as a field of the body would have it: X-Pagination-Total-Count is total-count.
func HeaderField(name string) string {
	name = strings.ToLower(name)
	for _, prefix := range headerPrefixes {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

var neverPaging = []string{"content-type", "content-length", "date", "server", "cache-control", "etag", "last-modified", "vary", "connection"}

// NeverPages reports whether a header, named in lower case, says nothing of rows whatever its value.
func NeverPages(name string) bool {
	return slices.Contains(neverPaging, name) || hasAny(wordsOf(name), rateWords)
}

// HeaderKind is what is known of a header whose name has no role.
type HeaderKind uint8

// The kinds of header.
const (
	UnknownHeader HeaderKind = iota
	PagingHeader
	HarmlessHeader
)

// KindOfHeader goes by the words of a header's name.
func KindOfHeader(name string) HeaderKind {
	words := wordsOf(strings.ToLower(name))
	switch {
	case hasAny(words, meterWords):
		return HarmlessHeader
	case hasAny(words, pagingWords):
		return PagingHeader
	case hasAny(words, exchangeWords):
		return HarmlessHeader
	}
	return UnknownHeader
}
