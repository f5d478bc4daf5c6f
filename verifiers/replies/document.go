package replies

import (
	"encoding/xml"
	"net/http"
	"regexp"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// IsFramed reports whether a body that breaks off gives an error. The transport checks the end of what it decompresses.
func IsFramed(resp *http.Response) bool {
	return resp.ContentLength >= 0 || resp.Uncompressed || resp.ProtoMajor > 1 || len(resp.TransferEncoding) > 0
}

var pageStart = regexp.MustCompile(`(?is)^(<\?.*?\?>|<!--.*?-->|\s)*<(!doctype\s+html|html|head|body|meta|script)[\s>]`)

// isPage goes by the body, and by its stated type only if that leaves it open.
func (a Answer) isPage() bool {
	text := a.content()
	labelled := strings.Contains(strings.ToLower(a.Header.Get("Content-Type")), "text/html")
	return pageStart.Match(text[:min(len(text), 4<<10)]) || labelled && (len(text) == 0 || a.isHTML() && text[len(text)-1] == '>' && !strings.HasPrefix(string(text[:min(len(text), 5)]), "<?xml"))
}

// CheckDocument refuses what gateways and APIs send with a 200 in the place of a document that is not JSON: a web page, or a report of failure.
func (a Answer) CheckDocument(source *contract.Source, wantsPage bool) error {
	switch page := a.isPage(); {
	case page && a.AsksToSignIn():
		return errSignIn
	case page && !wantsPage:
		return reading.Unresolvedf(readback.ReasonWrongType, "the source answered with a web page; check the url or, if a page is what you want, add `headers: {Accept: text/html}`")
	case len(a.Body) > MaxRefusalBytes:
		return nil
	}
	if report, ok := a.xmlError(); ok && !source.Reads("Error") {
		return reported([]byte(report.String()), "an error")
	}
	if body, err := expr.Decode(a.content()); err == nil {
		return CheckReport(body, source.Reads)
	}
	return nil
}

// xmlError is how S3 and its kin refuse a request. Its other elements repeat the request.
type xmlError struct {
	XMLName       xml.Name `xml:"Error"`
	Code, Message string
}

func (e xmlError) String() string { return e.Code + ": " + e.Message }

func (a Answer) xmlError() (report xmlError, ok bool) {
	ok = a.isHTML() && xml.Unmarshal(a.content(), &report) == nil && report.Code != ""
	return report, ok
}
