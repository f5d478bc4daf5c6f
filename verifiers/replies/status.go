package replies

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

var throttlingWords = regexp.MustCompile(`(?i)rate[ _-]?limit|too many requests|throttl|quota[ _]?exceeded`)

// CheckStatus passes only 200: every other success says that the body is not the whole, present state.
func (a Answer) CheckStatus() error {
	reason, advice := readback.ReasonBadStatus, "check the url and the source's health"
	switch {
	case a.Status == http.StatusOK:
		return nil
	case a.Throttled():
		reason, advice = readback.ReasonThrottled, "it is limiting requests, so allow a longer within or read less often"
	case a.Status == http.StatusUnauthorized || a.Status == http.StatusProxyAuthRequired || a.AsksToSignIn():
		reason, advice = readback.ReasonAuth, "renew Readback's credentials for it"
	case a.Status == http.StatusForbidden:
		reason, advice = readback.ReasonAuth, "give Readback's credentials permission to read it"
	case a.Status == http.StatusPartialContent:
		reason, advice = readback.ReasonIncomplete, "that is only a part, so remove any Range header and page with next"
	case a.Status == http.StatusAccepted:
		reason, advice = readback.ReasonIncomplete, "its answer is not ready yet"
	case a.Status == http.StatusNotFound || a.Status == http.StatusGone || a.Status == http.StatusNoContent:
		advice = fmt.Sprintf("check the url and Readback's permissions, and use absent_on: [%d] only if this proves that the thing does not exist", a.Status)
	}
	status := strings.TrimSpace(fmt.Sprint(a.Status, " ", http.StatusText(a.Status)))
	return reading.Unresolvedf(reason, "the source answered %s; %s%s", status, advice, a.quote())
}

// quote gives the source's own words for the end of a detail.
func (a Answer) quote() string {
	if report, ok := a.xmlError(); ok {
		return ". It said: " + report.String()
	}
	if len(a.Body) == 0 || a.isHTML() {
		return ""
	}
	text := a.Body[:min(len(a.Body), MaxRefusalBytes)]
	if value, err := expr.Decode(text); err == nil {
		text = value.JSON() // undoes escapes that would hide a secret from scrubbing
	}
	return ". It said: " + string(text)
}

// Throttled reports whether the answer says that the caller asks too often.
func (a Answer) Throttled() bool {
	return reading.Throttled(a.Status, a.Header) || a.Status == http.StatusForbidden && throttlingWords.Match(a.Body)
}

// Refusal explains the status of another rung's response, if that is no success.
func Refusal(response *http.Response) error {
	a := Answer{Status: response.StatusCode, Header: response.Header}
	switch {
	case a.Status < http.StatusMultipleChoices:
		return nil
	case a.Status < http.StatusBadRequest:
		return reading.Unresolvedf(readback.ReasonRedirected, "the source answered %d, and Readback does not follow it; give the url that it leads to", a.Status)
	case a.Status == http.StatusNotFound || a.Status == http.StatusGone:
		return reading.Unresolvedf(readback.ReasonBadStatus, "the source answered %d; check the url", a.Status)
	}
	return a.CheckStatus()
}

var (
	signInAddress = regexp.MustCompile(`(?i)//(login|signin|sso|auth|accounts)\.|/(log[-_]?[io]n|sign[-_]?[io]n|sso|saml2?|auth|authorize|authenticate|sessions?/new)([/.;#]|$)`)
	query         = regexp.MustCompile(`\?[^#]*`)
)

// LeadsToSignIn counts, so as to leave alone a source whose own address, home, has such a word in it.
func LeadsToSignIn(home, address string) bool {
	words := func(address string) int {
		return len(signInAddress.FindAllString(query.ReplaceAllString(address, ""), -1))
	}
	return words(address) > words(home)
}
