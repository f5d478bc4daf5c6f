package httpapi

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

var (
	signInForm    = regexp.MustCompile(`(?i)type\s*=\s*["']?password|<(title|h1)[^>]*>[^<]*\b(sign|log)[ -]?[io]n\b`)
	refusalWords  = regexp.MustCompile(`(?i)unauthenticated|unauthori[sz]ed|forbidden|not_authed|invalid_auth|token_expired|invalid_token`)
	byteOrderMark = []byte("\uFEFF")
	// scriptGuard keeps browsers from running an answer as a script. Canvas sends it.
	scriptGuard = []byte("while(1);")
)

// content is the body without what may stand in front of it. Content-Type is not consulted:
// APIs mislabel JSON, and sign-in gateways HTML.
func (a *answer) content() []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimPrefix(a.body, byteOrderMark), scriptGuard))
}

func (a *answer) isHTML() bool { return bytes.HasPrefix(a.content(), []byte("<")) }

func (a *answer) asksToSignIn() bool {
	return a.isHTML() && signInForm.Match(a.body[:min(len(a.body), reading.SmallBytes)])
}

// decode gives the body's JSON, unless that is itself a report of failure.
func (a *answer) decode() (body contract.Value, err error) {
	switch {
	case a.asksToSignIn():
		return body, reading.Unresolvedf(readback.ReasonAuth, "the source answered with a sign-in page; renew Readback's credentials for it")
	case a.isHTML():
		return body, reading.Unresolvedf(readback.ReasonWrongType, "the source answered with HTML or XML instead of JSON; check the url and the Accept header")
	case len(a.content()) == 0:
		return body, reading.Unresolvedf(readback.ReasonWrongType, "the source answered with an empty body instead of JSON; check the url")
	}
	switch body, err = contract.Decode(a.content()); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return body, reading.Unresolvedf(readback.ReasonIncomplete, "the answer breaks off in the middle of its JSON")
	case errors.Is(err, contract.ErrNesting):
		return body, reading.Unresolvedf(readback.ReasonTooLarge, "the answer is refused: %v", contract.ErrNesting)
	case err != nil:
		return body, reading.Unresolvedf(readback.ReasonWrongType, "the answer cannot be used; check the url and the Accept header: %v", err)
	}
	return body, checkNoFailure(body)
}

// failureFields are all that a bare error report consists of.
var failureFields = []string{"error", "errors", "error_description", "message", "code", "ok", "extensions"}

// checkNoFailure finds errors that come with status 200. Beside data they mean that the data has
// holes, as in GraphQL. Among other fields they are a record's own, such as a failed job's.
func checkNoFailure(body contract.Value) error {
	for _, name := range []string{"errors", "error"} {
		report, _ := body.Field(name)
		if !isSet(report) {
			continue
		}
		_, hasData := body.Field("data")
		if !hasData && slices.ContainsFunc(body.Names(), func(n string) bool { return !slices.Contains(failureFields, n) }) {
			continue
		}
		reason, text := readback.ReasonBadStatus, report.JSON()
		if throttlingWords.Match(text) {
			reason = readback.ReasonThrottled
		} else if refusalWords.Match(text) {
			reason = readback.ReasonAuth
		}
		return reading.Unresolvedf(reason, "the source answered 200 but reported errors, so its data may have holes: %s", text)
	}
	for _, name := range []string{"incomplete_results", "incompleteSearch", "timed_out"} {
		if flag, _ := body.Field(name); isSet(flag) && isListing(body) {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the source gave up part way (%s); narrow the query", name)
		}
	}
	return nil
}

// isSet tells a value that says something from the ways in which APIs write "none".
func isSet(v contract.Value) bool {
	if v.IsNull() {
		return false
	}
	if items, ok := v.Items(); ok {
		return len(items) > 0
	}
	if names := v.Names(); len(names) > 0 {
		return slices.ContainsFunc(names, func(name string) bool {
			member, _ := v.Field(name)
			return isSet(member)
		})
	}
	return !slices.Contains([]string{`""`, `false`, `"false"`, `0`, `-1`, `{}`}, string(v.JSON()))
}
