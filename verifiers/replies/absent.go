package replies

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

var (
	pathWord     = regexp.MustCompile(`[\w-]{3,}`)
	absentObject = regexp.MustCompile(`^(NoSuchKey|NoSuchVersion|BlobNotFound)$`)
	noRoute      = regexp.MustCompile(`(?i)no route|route\b.{0,200}\bnot found|cannot (get|post) /|unrecognized request url|no such (app|host|service)`)
)

// CheckAbsence accepts only the API's own word that a thing does not exist. A proxy or a router
// answers with the same status when the API is gone, or the address is wrong.
func (a Answer) CheckAbsence(path string) error {
	text := a.content()
	// A bucket that is missing may be a slip in the address.
	if report, ok := a.xmlError(); ok && absentObject.MatchString(report.Code) {
		return nil
	} else if ok {
		return reading.Unresolvedf(readback.ReasonBadStatus, "the source answered %d, but not that the object is absent; check the url%s", a.Status, a.quote())
	}
	namesTheThing := slices.ContainsFunc(pathWord.FindAllString(strings.ToLower(path), -1), func(word string) bool {
		return bytes.Contains(bytes.ToLower(text), []byte(strings.TrimSuffix(word, "s")))
	})
	if !noRoute.Match(text) && (len(text) == 0 || json.Valid(text) || !a.isHTML() && namesTheThing) {
		return nil
	}
	return reading.Unresolvedf(readback.ReasonBadStatus,
		"the source answered %d as a proxy or a router does, not as the API would, so that does not show that the thing is absent; check the url%s", a.Status, a.quote())
}
