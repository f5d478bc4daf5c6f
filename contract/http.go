package contract

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"golang.org/x/net/http/httpguts"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// HTTP is the http rung of a source.
type HTTP struct {
	// AbsentOn lists the statuses that mean "does not exist": the read's value is then null (the zero Value).
	AbsentOn []int
	// Pages reports whether the contract has a `next`.
	Pages bool
	// OAuth2 is set if requests carry an access token.
	OAuth2 *OAuth2

	method  string
	url     *urlTemplate
	headers []header
	body    *bodyTemplate

	items, total, nextURL, nextValue *expr.Expression
	// cursor is next.param. Unless a template uses it, it is set in the query.
	cursor        string
	cursorInQuery bool
}

type header struct {
	name  string
	value template
}

var (
	// absenceStatuses leaves out those that speak of access, load or failure.
	absenceStatuses = []int{http.StatusNoContent, http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity}
	// reservedHeaders would change where a request goes, how it is framed, or make it more than a read.
	reservedHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade"}
	methodHeaders   = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}
)

func (sc *sourceCompiler) http(spec *httpSpec, p place) *HTTP {
	h := &HTTP{AbsentOn: spec.AbsentOn, Pages: spec.Next != nil}
	for _, status := range spec.AbsentOn {
		if !slices.Contains(absenceStatuses, status) {
			sc.refuse(p.at("absent_on"), "has %d, which cannot mean that something does not exist; use one of %v", status, absenceStatuses)
		}
	}
	sc.source.mayBeAbsent = len(spec.AbsentOn) > 0
	h.items = sc.optional(spec.Items, p.at("items"), sc.replying, nil)
	h.total = sc.optional(spec.Total, p.at("total"), sc.replying, nil)
	if next := spec.Next; next != nil {
		if (next.URL == "") == (next.Param == "") || (next.Param == "") != (next.Value == "") {
			sc.refuse(p.at("next"), "must have either url, or param and value")
		}
		h.nextURL = sc.optional(next.URL, p.at("next").at("url"), sc.replying, nil)
		h.nextValue = sc.optional(next.Value, p.at("next").at("value"), sc.replying, nil)
		h.cursor = next.Param
	}
	names := &templateNames{known: sc.variables, cursor: h.cursor}
	var err error
	if h.url, err = parseURL(spec.URL, names); err != nil {
		sc.refuse(p.at("url"), "%v", err)
	}
	h.headers = sc.headers(spec.Headers, names, p.at("headers"))
	sc.methodAndBody(h, spec, names, p)
	if spec.OAuth2 != nil {
		h.OAuth2 = sc.oauth2(spec.OAuth2, h.headers, names, p.at("oauth2"))
	}
	for _, name := range names.asked {
		if slices.Contains(sc.Params, name) {
			sc.FieldUses[expr.FieldUse{Slot: expr.SlotParams, Name: name}] = true
		}
	}
	h.cursorInQuery, sc.source.Secrets = !names.cursorUsed, names.secrets
	return h
}

func (sc *sourceCompiler) headers(spec map[string]string, names *templateNames, p place) []header {
	var headers []header
	for _, written := range slices.Sorted(maps.Keys(spec)) {
		name := http.CanonicalHeaderKey(written)
		value, err := parseText(spec[written], names)
		switch p := p.at(written); {
		case !httpguts.ValidHeaderFieldName(name):
			sc.refuse(p, "is not a valid header name")
		case slices.Contains(reservedHeaders, name), slices.Contains(methodHeaders, name) && spec[written] != http.MethodGet:
			sc.refuse(p, "cannot be set by a contract")
		case slices.ContainsFunc(headers, func(h header) bool { return h.name == name }):
			sc.refuse(p, "is repeated, in another letter case")
		case !httpguts.ValidHeaderFieldValue(spec[written]):
			sc.refuse(p, "holds a line break or a control character")
		case err != nil:
			sc.refuse(p, "%v", err)
		}
		headers = append(headers, header{name, value})
	}
	return headers
}

func (sc *sourceCompiler) methodAndBody(h *HTTP, spec *httpSpec, names *templateNames, p place) {
	h.method = cmp.Or(strings.ToUpper(spec.Method), http.MethodGet)
	switch {
	case h.method != http.MethodGet && h.method != http.MethodPost:
		sc.refuse(p.at("method"), "is %s, but Readback only reads: use GET, or POST for a query", spec.Method)
	case h.method == http.MethodGet && spec.Body != nil:
		sc.refuse(p.at("body"), "needs `method: POST`")
	}
	if spec.Body == nil {
		return
	}
	body, err := expr.Decode(spec.Body)
	if k := expr.KindOf(body.Val()); err == nil && k != expr.KindMap && k != expr.KindList {
		sc.refuse(p.at("body"), "must be a map or a list, which is sent as JSON")
	}
	if query, _ := body.Field("query"); expr.KindOf(query.Val()) == expr.KindText && mutation.MatchString(expr.TextOf(query.Raw)) {
		sc.refuse(p.at("body"), "holds a GraphQL mutation, but Readback only reads")
	}
	if err == nil {
		h.body, err = parseBody(body.Val(), names)
	}
	if err != nil {
		sc.refuse(p.at("body"), "%v", err)
	}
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
	h := r.source.exchange()
	for _, name := range r.source.Secrets {
		if secrets[name] == "" {
			return Request{}, unresolved(readback.ReasonAuth, "the secret %s is not set", name)
		}
	}
	values := bindings{read: r, secrets: secrets, cursorName: h.cursor, cursor: cursor}
	request := Request{Method: h.method, Header: make(http.Header, len(h.headers)+1)}
	var err error
	if request.URL, request.Location, err = h.expandURL(values); err != nil {
		return Request{}, err
	}
	if h.body != nil {
		body, err := h.body.expand(values)
		if err != nil {
			return Request{}, err
		}
		request.Body, request.Header["Content-Type"] = expr.Value{Raw: body}.JSON(), []string{"application/json"}
	}
	for _, header := range h.headers {
		text, err := header.value.expand(values)
		if err != nil {
			return Request{}, err
		}
		if !httpguts.ValidHeaderFieldValue(text) {
			return Request{}, unusable("the header %s would hold a line break or a control character", header.name)
		}
		request.Header[header.name] = []string{text}
	}
	return request, nil
}

func (h *HTTP) expandURL(values bindings) (*url.URL, string, error) {
	expand := func(values bindings) (string, error) {
		text, err := h.url.expand(values)
		if err == nil && h.cursorInQuery && !values.cursor.IsNull() {
			text = withParam(text, h.cursor, expr.TextOf(values.cursor.Raw))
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
		return nil, "", unusable("%s is not a valid URL", location)
	}
	return parsed, location, nil
}

// Reply is a successful answer to a Request.
type Reply struct {
	Body   expr.Value
	Header http.Header
	Now    time.Time
	// Request is the address and body that were sent, in which a page size may stand.
	Request string
	// Later is set on a page after the first. EarlierRows sums the Rows of those before it.
	Later       bool
	EarlierRows int
}

// Page is what a contract makes of a Reply.
type Page struct {
	// Items is the value of `items`: by default the body. It need not be a list, but is not null.
	Items expr.Value
	// NextURL is the value of next.url, unchecked and possibly relative; "" at the end.
	NextURL string
	// Cursor is the value of next.value, to be passed to Request; null at the end.
	Cursor expr.Value
	// Total is the value of `total`, if HasTotal. One that is worked out from the rows is left out, as it proves nothing.
	Total    int64
	HasTotal bool
	paging.Findings
}

// Page evaluates require, items, next and total. Link headers, unfollowed
// next-page markers and holding Total against the items read are the caller's.
func (r *Read) Page(reply Reply) (Page, error) {
	h := r.source.exchange()
	m := &expr.Machine{Globals: slices.Clone(r.globals)}
	m.Globals[expr.SlotBody], m.Globals[expr.SlotHeaders], m.Globals[expr.SlotNow] = reply.Body.Val(), expr.HeadersOf(reply.Header), types.Timestamp{Time: reply.Now.UTC()}
	if err := r.source.meets(m); err != nil {
		return Page{}, err
	}
	items, lists := reply.Body.Val(), []expr.ListUse(nil)
	if h.items != nil {
		items, lists = m.ExportWithLists(h.items)
	}
	page := Page{Items: expr.Value{Raw: items}}
	if f, ok := items.(*expr.Fault); ok {
		return Page{}, unresolved(f.Reason(readback.ReasonWrongType), "cannot find the items: %s", f)
	}
	// Only absent_on can say that something does not exist. A null is as often a hidden error.
	if page.Items.IsNull() {
		return Page{}, unresolved(readback.ReasonWrongType, "the reply holds null in place of the items")
	}
	next, err := marker(m, "next.url", h.nextURL, expr.KindText)
	if err != nil {
		return Page{}, err
	}
	if !next.IsNull() {
		page.NextURL = expr.TextOf(next.Raw)
	}
	if page.Cursor, err = marker(m, "next.value", h.nextValue, expr.KindText, expr.KindNumber); err != nil {
		return Page{}, err
	}
	if page.HasTotal = h.total != nil && h.total.IsStated(); page.HasTotal {
		if page.Total, err = totalOf(m, h.total); err != nil {
			return Page{}, err
		}
	}
	if r.source.HTTP != nil || r.source.tool != nil {
		page.Findings = r.source.lists().Prove(paging.Chunk{
			Machine: m, Items: h.items, Value: items, Lists: lists, Request: reply.Request,
			EarlierRows: reply.EarlierRows, Later: reply.Later, Counted: page.HasTotal, Follows: h.follows(),
		})
	}
	return page, nil
}

func totalOf(m *expr.Machine, e *expr.Expression) (int64, error) {
	total, err := marker(m, "total", e, expr.KindText, expr.KindNumber)
	if err != nil {
		return 0, err
	}
	// Counts come as text when they are in a header.
	count, ok := expr.NumberOf(expr.TextOf(total.Val())).(types.Int)
	if total.IsNull() || !ok || count < 0 {
		return 0, unresolved(readback.ReasonIncomplete, "total is %s, not a count", expr.Show(total.Val()))
	}
	return int64(count), nil
}

// marker evaluates an expression on how far a list goes. Empty text, and no expression, give null.
func marker(m *expr.Machine, what string, e *expr.Expression, kinds ...expr.Kind) (expr.Value, error) {
	if e == nil {
		return expr.Value{}, nil
	}
	m.Refill()
	v := m.Export(e)
	if f, ok := v.(*expr.Fault); ok {
		return expr.Value{}, unresolved(readback.ReasonIncomplete, "cannot work out %s: %s", what, f)
	}
	if expr.KindOf(v) == expr.KindNull || expr.KindOf(v) == expr.KindText && expr.Length(v) == 0 {
		return expr.Value{}, nil
	}
	if !slices.Contains(kinds, expr.KindOf(v)) {
		return expr.Value{}, unresolved(readback.ReasonIncomplete, "%s is %s, but must be %s or null", what, expr.Show(v), kinds[0])
	}
	return expr.Value{Raw: v}, nil
}

// follows names the fields that next reads. It is nil if the source has no next.
func (h *HTTP) follows() []string {
	if !h.Pages {
		return nil
	}
	return append([]string{}, slices.Concat(h.nextURL.FieldNames(), h.nextValue.FieldNames())...)
}
