package paging

import (
	"slices"
	"strings"
)

var (
	pagingWords = strings.Fields("page pages paging pagination next offset total count remaining limit range partial incomplete rest last results rows items records " +
		"resume continue position checkpoint seek since")
	// A header with one of these words limits requests, whatever else its name says, as X-RateLimit-Reset-After does.
	rateWords = strings.Fields("rate ratelimit quota throttle retry")
	// A header with one of these counts something other than rows.
	meterWords = strings.Fields("call calls accept access time timing content usage")
	// A header with one of these words, and none that speaks of paging, is about the exchange and not the list.
	exchangeWords = strings.Fields(`
		age allow alt amz amzn aspnet auth authenticate authentication authorization azure backend build cache cdn cf clacks connection cookie correlation cors
		cross csp csrf debug deprecated deprecation digest dns edge elapsed encoding env environment envoy etag expect expires fly forwarded frame generator
		gitea github gitlab guploader hosted idempotency ip keep kong language latency modified nel oauth origin pad permissions permitted policy pop
		powered pragma priority protocol proxied proxy ray referrer release report reporting revision robots runtime scope scopes security served shopify
		signature slack span strict stripe sunset timer timestamp tk trace traceparent tracestate tracking transfer ua upgrade upstream varnish vary vercel
		via xss`)
	// So is one that ends in one of these. Before another word they say nothing, as in X-Api-Bookmark.
	exchangeEndings = strings.Fields(`
		action agent api app at by client cluster colo compatible context control controller cost date dc diagnostic download duration endpoints feature
		goog google handler hash hits host hostname id info instance media meta method mode ms name node odata options p path policies preference processor
		protection proto region req request requestid resource response route selected server service session shard shardid shopid stack stage status svc
		tag tenant tier to traceid transaction type unit user uuid version with`)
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
	case hasAny(words, exchangeWords), hasAny(words[max(len(words)-1, 0):], exchangeEndings):
		return HarmlessHeader
	}
	return UnknownHeader
}
