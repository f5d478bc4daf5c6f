package contract

import (
	"maps"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// Exchange is a request, and how to take its JSON reply apart. A rung fills it in with a [Compiler]; [Read.Request] and [Read.Page] follow it.
type Exchange struct {
	Method  string
	URL     *URLTemplate
	Headers []Header
	Body    *JSONTemplate

	// Items gives the source's value, and Total the number of items on all pages. Either of the others leads to the next page.
	Items, Total, NextURL, NextCursor *expr.Expression
	// Verbatim says that, without Items, the source's value is the body as it came.
	Verbatim bool
}

// Header is a compiled header of a request.
type Header struct {
	Name  string
	value Template
}

var (
	// reservedHeaders would change where a request goes, how it is framed, or make it more than a read.
	reservedHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade"}
	methodHeaders   = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}
)

// Headers compiles the headers of a request.
func (sc *Compiler) Headers(spec map[string]string, p Place) (headers []Header) {
	for _, written := range slices.Sorted(maps.Keys(spec)) {
		name := http.CanonicalHeaderKey(written)
		value, err := parseText(spec[written], &sc.names)
		switch p := p.At(written); {
		case !httpguts.ValidHeaderFieldName(name):
			sc.Refuse(p, "is not a valid header name")
		case slices.Contains(reservedHeaders, name), slices.Contains(methodHeaders, name) && spec[written] != http.MethodGet:
			sc.Refuse(p, "cannot be set by a contract")
		case slices.ContainsFunc(headers, func(h Header) bool { return h.Name == name }):
			sc.Refuse(p, "is repeated, in another letter case")
		case !httpguts.ValidHeaderFieldValue(spec[written]):
			sc.Refuse(p, "holds a line break or a control character")
		case err != nil:
			sc.Refuse(p, "%v", err)
		}
		headers = append(headers, Header{name, value})
	}
	return headers
}

// Request is an expanded HTTP request. All but Location may hold secrets.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	// Body is JSON, or nil.
	Body []byte
	// Location is the URL with secret references left unexpanded.
	Location string
}

// Request expands the templates. cursor is the zero Value for the first page, and
// Page.Cursor after that. secrets holds the value of each of Source.Secrets.
func (r *Read) Request(secrets map[string]string, cursor expr.Value) (Request, error) {
	x := r.source.Exchange
	for _, name := range r.source.Secrets {
		if secrets[name] == "" {
			return Request{}, unresolved(readback.ReasonAuth, "the secret %s is not set", name)
		}
	}
	values := bindings{read: r, secrets: secrets, cursorName: r.source.cursor, cursor: cursor}
	request := Request{Method: x.Method, Header: make(http.Header, len(x.Headers)+1)}
	var err error
	if request.URL, request.Location, err = r.source.expandURL(values); err != nil {
		return Request{}, err
	}
	if x.Body != nil {
		body, err := x.Body.expand(values)
		if err != nil {
			return Request{}, err
		}
		request.Body, request.Header["Content-Type"] = expr.Value{Raw: body}.JSON(), []string{"application/json"}
	}
	for _, header := range x.Headers {
		text, err := header.value.expand(values)
		if err != nil {
			return Request{}, err
		}
		if !httpguts.ValidHeaderFieldValue(text) {
			return Request{}, NotSent("the header %s would hold a line break or a control character", header.Name)
		}
		request.Header[header.Name] = []string{text}
	}
	return request, nil
}

func (s *Source) expandURL(values bindings) (*url.URL, string, error) {
	expand := func(values bindings) (string, error) {
		text, err := s.Exchange.URL.expand(values)
		if err == nil && s.cursorInQuery && !values.cursor.IsNull() {
			text = withParam(text, s.cursor, expr.TextOf(values.cursor.Raw))
		}
		return text, err
	}
	text, err := expand(values)
	location := text
	if err == nil && len(values.secrets) > 0 {
		values.secrets = nil
		location, err = expand(values)
	}
	if err != nil {
		return nil, "", err
	}
	parsed, err := url.Parse(text)
	if err != nil {
		// The parser's own message would quote the secrets.
		return nil, "", NotSent("%s is not a valid URL", location)
	}
	return parsed, location, nil
}
