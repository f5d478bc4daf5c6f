package httpapi

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// The grammar of RFC 8288. A target may hold commas and semicolons, and so may a quoted value.
const linkParamPattern = `\s*;\s*([^\s=;,]*)(?:\s*=\s*("(?:[^"\\]|\\.)*"|[^";,]*))?`

var (
	linkParam = regexp.MustCompile(linkParamPattern)
	linkValue = regexp.MustCompile(`^[\s,]*<([^>]*)>((?:` + linkParamPattern + `)*)\s*(?:,|$)`)
)

// nextLink gives the target of rel=next, or "". A header that may hide one is an error.
func nextLink(header http.Header) (string, error) {
	var next string
	for _, rest := range header.Values("Link") {
		for strings.Contains(strings.ToLower(rest), "next") {
			link := linkValue.FindStringSubmatch(rest)
			if link == nil {
				return "", reading.Unresolvedf(readback.ReasonIncomplete, "the Link header is malformed and may name a next page: %s", rest)
			}
			rest = rest[len(link[0]):]
			if !leadsOn(link[2]) {
				continue
			}
			target := strings.TrimSpace(link[1])
			if target == "" || next != "" && next != target {
				return "", reading.Unresolvedf(readback.ReasonIncomplete, "the Link header does not name one next page; page with next instead")
			}
			next = target
		}
	}
	return next, nil
}

func leadsOn(params string) (isNext bool) {
	for _, param := range linkParam.FindAllStringSubmatch(strings.ToLower(params), -1) {
		name, value := param[1], strings.Trim(param[2], `"' `)
		if name == "rel" && slices.Contains(strings.Fields(value), "next") {
			isNext = true
		}
		// Sentry links on from its last page too, and marks that link so.
		if name == "results" && value == "false" {
			return false
		}
	}
	return isNext
}
