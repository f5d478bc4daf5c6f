package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/gate"
	"github.com/readback/readback/verifiers/reading"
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
	if value, err := expr.Decode(text); err == nil {
		text = value.JSON() // undoes escapes that would hide a secret from scrubbing
	}
	return ". It said: " + string(text)
}

func (a *answer) throttled() bool {
	return gate.Throttled(a.status, a.header) || a.status == http.StatusForbidden && throttlingWords.Match(a.body)
}

// heed notes when an answer that could not be used wants the next request. Throttling
// holds for other runs too, also where only the body tells of it.
func (c *chain) heed(a *answer, err error) {
	at := gate.RetryAt(a.header, a.throttled(), a.at)
	c.job.Meter.RetryAt(at)
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok && cause.Reason == readback.ReasonThrottled {
		c.job.Gate.Pause(a.request.URL, at)
	}
}
