package replies

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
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
func (a Answer) content() []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimPrefix(a.Body, byteOrderMark), scriptGuard))
}

func (a Answer) isHTML() bool { return bytes.HasPrefix(a.content(), []byte("<")) }

// AsksToSignIn reports whether the body is a sign-in page.
func (a Answer) AsksToSignIn() bool {
	return a.isHTML() && signInForm.Match(a.Body[:min(len(a.Body), reading.SmallBytes)])
}

var errSignIn = reading.Unresolvedf(readback.ReasonAuth, "the source answered with a sign-in page; renew Readback's credentials for it")

// Decode gives the body's JSON, unless that is itself a report of failure.
func (a Answer) Decode(source *contract.Source) (body expr.Value, err error) {
	switch {
	case a.AsksToSignIn():
		return body, errSignIn
	case a.isHTML():
		return body, reading.Unresolvedf(readback.ReasonWrongType, "the source answered with HTML or XML instead of JSON; check the url and the Accept header, or read XML with `as: xml`")
	case len(a.content()) == 0:
		return body, reading.Unresolvedf(readback.ReasonWrongType, "the source answered with an empty body instead of JSON; check the url")
	}
	switch body, err = expr.Decode(a.content()); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return body, reading.Unresolvedf(readback.ReasonIncomplete, "the answer breaks off in the middle of its JSON")
	case errors.Is(err, expr.ErrNesting):
		return body, reading.Unresolvedf(readback.ReasonTooLarge, "the answer is refused: %v", expr.ErrNesting)
	case err != nil:
		return body, reading.Unresolvedf(readback.ReasonWrongType, "the answer cannot be used; check the url and the Accept header: %v", err)
	}
	return body, CheckReport(body, source.Reads)
}

// CheckReport refuses a body that says that the request failed, in whole or in part. isData tells the fields that the contract judges itself.
func CheckReport(body expr.Value, isData func(field string) bool) error {
	if name := failureFlag(body); name != "" && !isData(name) {
		return reported(body.JSON(), "that the request failed (if "+name+" is data, read it in a check or in require)")
	}
	return checkNoFailure(body)
}

// failureFields are all that a bare error report consists of.
var failureFields = []string{"error", "errors", "error_description", "message", "code", "ok", "extensions"}

// checkNoFailure finds errors that come with status 200. Beside data they mean that the data has
// holes, as in GraphQL. Among other fields they are a record's own, such as a failed job's.
func checkNoFailure(body expr.Value) error {
	for _, name := range []string{"errors", "error"} {
		report, _ := body.Field(name)
		if !isSet(report) {
			continue
		}
		_, hasData := body.Field("data")
		if !hasData && !isBareList(body) && slices.ContainsFunc(body.Names(), func(n string) bool { return !slices.Contains(failureFields, n) }) {
			continue
		}
		return reported(report.JSON(), "errors, so its data may have holes")
	}
	shards, _ := body.Field("_shards")
	if failed, _ := shards.Field("failed"); isSet(failed) {
		return reading.Unresolvedf(readback.ReasonIncomplete, "some shards did not answer (_shards.failed); check the source's health")
	}
	for _, name := range []string{"incomplete_results", "incompleteSearch", "timed_out"} {
		if flag, _ := body.Field(name); isSet(flag) && isListing(body) {
			return reading.Unresolvedf(readback.ReasonIncomplete, "the source gave up part way (%s); narrow the query", name)
		}
	}
	return nil
}

// isBareList reports whether an object holds a list and, apart from how the request went, says nothing else.
func isBareList(body expr.Value) (found bool) {
	for _, name := range body.Names() {
		switch member, _ := body.Field(name); {
		case aboutFailure.MatchString(paging.Plain(name)):
		case isList(member):
			found = true
		case isSet(member):
			return false
		}
	}
	return found && !body.IsResource()
}

func reported(text []byte, what string) error {
	reason := readback.ReasonBadStatus
	if throttlingWords.Match(text) {
		reason = readback.ReasonThrottled
	} else if refusalWords.Match(text) {
		reason = readback.ReasonAuth
	}
	return reading.Unresolvedf(reason, "the source answered 200 but reported %s: %s", what, text[:min(len(text), MaxRefusalBytes)])
}

var (
	errorStatus = regexp.MustCompile(`(?i)^"(error|fail|failure)"$`)
	// aboutFailure matches the plain names of what a failed reply says about itself.
	aboutFailure = regexp.MustCompile(`^(ok|success|status|statuscode|code|msg|message|messages|reason|details?|warnings?|needed|provided|requestid|timestamp|meta|responsemetadata|error.*)$`)
)

// failureFlag names the field by which a reply says that the request failed. A reply that
// also describes some thing, other than a list of rows, is speaking of that thing.
func failureFlag(body expr.Value) string {
	for _, name := range body.Names() {
		flag, _ := body.Field(name)
		switch plain := paging.Plain(name); {
		case (plain == "ok" || plain == "success") && isFalse(flag):
		case plain == "status" && errorStatus.Match(flag.JSON()):
		case plain == "status" && string(flag.JSON()) == `"failed"` && isListing(body) && rowsIn(body) == 0:
		default:
			continue
		}
		describes := slices.ContainsFunc(body.Names(), func(other string) bool {
			member, _ := body.Field(other)
			return !aboutFailure.MatchString(paging.Plain(other)) && isSet(member)
		})
		if !body.IsResource() && (!describes || body.IsEnvelope()) {
			return name
		}
	}
	return ""
}

// isSet tells a value that says something from the ways in which APIs write "none".
func isSet(v expr.Value) bool {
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
