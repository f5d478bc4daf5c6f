package httpapi

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
	"github.com/readback/readback/verifiers/replies/content"
)

const (
	// maxDigested bounds a body that is read as bytes, of which only the first keptBytes are held.
	maxDigested = 1 << 30
	keptBytes   = 64 << 10
)

var errTooManyBytes = reading.Unresolvedf(readback.ReasonTooLarge, "the body is larger than %d GiB; for its size and ETag, use `method: HEAD`", maxDigested>>30)

// accepts has the Accept header for a format. Servers know the others by too many names.
var accepts = map[content.Format]string{
	content.AsJSON: "application/json", content.AsXML: "application/xml, text/xml, */*;q=0.1", content.AsCSV: "text/csv, */*;q=0.1",
}

// negotiate asks for the source's format, unless the contract's headers do.
func (s *source) negotiate(header http.Header) {
	if header.Get("Accept") == "" {
		header.Set("Accept", cmp.Or(accepts[s.decoder.Format], "*/*"))
	}
	// net/http unpacks only the compression that it asked for itself. Sizes and digests are of what is stored.
	if header.Del("Accept-Encoding"); s.head || s.decoder.Format == content.AsBytes {
		header.Set("Accept-Encoding", "identity")
	}
}

// readBody reads that of a 200.
func (c *chain) readBody(a *answer, resp *http.Response) (err error) {
	a.framed = replies.IsFramed(resp)
	switch {
	case c.head:
		return nil
	case c.decoder.Format != content.AsBytes:
		a.Body, err = c.job.Meter.Body(resp)
		return err
	case resp.ContentLength > maxDigested:
		return errTooManyBytes
	}
	a.digest = content.NewDigest()
	if a.Body, err = io.ReadAll(io.LimitReader(resp.Body, keptBytes)); err != nil {
		return err
	}
	size, err := io.Copy(a.digest, io.MultiReader(bytes.NewReader(a.Body), io.LimitReader(resp.Body, maxDigested)))
	if size > maxDigested {
		return errTooManyBytes
	}
	return err
}

// decode gives what expressions see as body, and counts the page.
func (c *chain) decode(a *answer) (expr.Value, error) {
	format := c.decoder.Format
	if format == content.AsJSON {
		if err := c.job.Meter.Page(len(a.Body)); err != nil {
			return expr.Value{}, err
		}
		return a.Decode(c.job.Source)
	}
	// Nearly anything decodes as text or as bytes, so it takes more to show that this is what was asked for.
	isObject := c.aws != nil && a.Header.Get("X-Amz-Request-Id") != ""
	if !isObject {
		if err := a.CheckDocument(c.job.Source, strings.Contains(a.request.Header.Get("Accept"), "html")); err != nil {
			return expr.Value{}, err
		}
	}
	switch {
	case c.head:
		return described(a.Header), c.job.Meter.Page(0)
	case !a.framed && !format.ShowsItsEnd():
		return expr.Value{}, reading.Unresolvedf(readback.ReasonIncomplete, "the answer has neither a length nor chunks, so nothing shows that it was not cut short")
	case a.digest != nil:
		return a.digest.Value(), c.job.Meter.Page(len(a.Body))
	}
	body, err := c.decoder.Decode(a.Body, "the answer", c.job.Meter)
	if err != nil {
		return body, err
	} else if format == content.AsXML {
		root, _ := body.Field(body.Names()[0])
		return body, replies.CheckReport(root, c.job.Source.Names)
	}
	return body, replies.CheckReport(body, c.job.Source.Reads)
}

// described is the body of an answer to HEAD. It has no field for what the headers leave out.
func described(header http.Header) expr.Value {
	var members []expr.Member
	add := func(name string, value ref.Val, known bool) {
		if known {
			members = append(members, expr.Member{Name: name, Value: value})
		}
	}
	size, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	add("size", types.Int(size), err == nil)
	modified, err := http.ParseTime(header.Get("Last-Modified"))
	add("modified", types.String(modified.UTC().Format(time.RFC3339)), err == nil)
	add("type", types.String(header.Get("Content-Type")), header.Get("Content-Type") != "")
	add("etag", types.String(strings.Trim(strings.TrimPrefix(header.Get("ETag"), "W/"), `"`)), header.Get("ETag") != "")
	return expr.Value{Raw: expr.ObjectOf(members...)}
}
