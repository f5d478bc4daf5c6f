package httpapi

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// isAbsence reports whether the status is one of absent_on. On a later page the same status means that the list broke off.
func (c *chain) isAbsence(a *answer) bool {
	return c.pages == 1 && slices.Contains(c.job.Source.HTTP.AbsentOn, a.status) && !a.throttled() && !a.asksToSignIn()
}

var (
	pathWord = regexp.MustCompile(`[\w-]{3,}`)
	noRoute  = regexp.MustCompile(`(?i)no route|route\b.{0,200}\bnot found|cannot (get|post) /|unrecognized request url|no such (app|host|service)`)
)

// checkAbsence accepts only the API's own word that a thing does not exist. A proxy or a router
// answers with the same status when the API is gone, or the address is wrong.
func (a *answer) checkAbsence() error {
	text := a.content()
	namesTheThing := slices.ContainsFunc(pathWord.FindAllString(strings.ToLower(a.request.URL.Path), -1), func(word string) bool {
		return bytes.Contains(bytes.ToLower(text), []byte(strings.TrimSuffix(word, "s")))
	})
	if !noRoute.Match(text) && (len(text) == 0 || json.Valid(text) || !a.isHTML() && namesTheThing) {
		return nil
	}
	return reading.Unresolvedf(readback.ReasonBadStatus,
		"the source answered %d as a proxy or a router does, not as the API would, so that does not show that the thing is absent; check the url%s", a.status, a.quote())
}
