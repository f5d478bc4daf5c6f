package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies/content"
)

type httpSpec struct {
	URL      string            `json:"url" required:"true" about:"An RFC 6570 template over params and vars."`
	Method   string            `json:"method,omitempty" about:"GET, the default, HEAD, or POST for a query API."`
	Headers  map[string]string `json:"headers,omitempty" about:"Request headers. Write a secret as ${secret:NAME} and a variable as {name}."`
	Body     json.RawMessage   `json:"body,omitzero" about:"With POST: a map or a list, sent as JSON."`
	Items    contract.CEL      `json:"items,omitempty" about:"CEL: the part of a reply that is the source's value. Default: body."`
	Next     *nextSpec         `json:"next,omitzero" about:"How to ask for the next page. A Link header needs none."`
	Total    contract.CEL      `json:"total,omitempty" about:"CEL: how many items there are on all pages together."`
	AbsentOn []int             `json:"absent_on,omitempty" about:"Statuses that prove that the thing does not exist, and make the source null."`
	OAuth2   *oauth2Spec       `json:"oauth2,omitzero" about:"How to get an access token."`
	Basic    *basicSpec        `json:"basic,omitzero" about:"A user and a password for basic authentication."`
	AWS      *awsSpec          `json:"aws,omitzero" about:"Keys with which to sign requests, by AWS Signature Version 4."`
	content.Spec
}

type nextSpec struct {
	URL   contract.CEL `json:"url,omitempty" about:"CEL: the next page's address; null or empty at the end."`
	Param string       `json:"param,omitempty" about:"The query parameter or template variable that takes the cursor."`
	Value contract.CEL `json:"value,omitempty" about:"CEL: the cursor; null or empty at the end."`
}

// source is what a compiled httpSpec has besides its exchange.
type source struct {
	// absentOn lists the statuses that mean "does not exist": the read's value is then null.
	absentOn []int
	// credentials is set if requests carry an access token.
	credentials *credentials
	basic       *basicLogin
	aws         *awsKeys
	// head is set if only headers are read. The decoder then has no format.
	head    bool
	decoder *content.Decoder
}

// absenceStatuses leaves out those that speak of access, load or failure.
var absenceStatuses = []int{http.StatusNoContent, http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity}

func (spec *httpSpec) Address() string { return spec.URL }

func (spec *httpSpec) Compile(c *contract.Compiler, p contract.Place) any {
	for _, status := range spec.AbsentOn {
		if !slices.Contains(absenceStatuses, status) {
			c.Refuse(p.At("absent_on"), "has %d, which cannot mean that something does not exist; use one of %v", status, absenceStatuses)
		}
	}
	c.DeclarePage()
	x := &contract.Exchange{Items: c.OnReply(spec.Items, p.At("items")), Total: c.OnReply(spec.Total, p.At("total")), Verbatim: true}
	c.Source.Exchange, c.Source.MayBeAbsent = x, len(spec.AbsentOn) > 0
	if next := spec.Next; next != nil {
		if (next.URL == "") == (next.Param == "") || (next.Param == "") != (next.Value == "") {
			c.Refuse(p.At("next"), "must have either url, or param and value")
		}
		x.NextURL, x.NextCursor = c.OnReply(next.URL, p.At("next").At("url")), c.OnReply(next.Value, p.At("next").At("value"))
		c.DeclareCursor(next.Param)
	}
	x.URL, x.Headers = c.URL(spec.URL, p.At("url")), c.Headers(spec.Headers, p.At("headers"))
	x.Method, x.Body = spec.methodAndBody(c, p)
	s := &source{absentOn: spec.AbsentOn, head: x.Method == http.MethodHead, decoder: spec.Decoder(c, p)}
	if s.head && spec.As != "" {
		c.Refuse(p.At("as"), "needs a body, which HEAD does not get")
	} else if !s.head {
		s.decoder.Format = cmp.Or(s.decoder.Format, content.AsJSON)
	}
	spec.compileAuthorization(c, s, p)
	return s
}

func (spec *httpSpec) methodAndBody(c *contract.Compiler, p contract.Place) (string, *contract.JSONTemplate) {
	method := cmp.Or(strings.ToUpper(spec.Method), http.MethodGet)
	body, _ := expr.Decode(spec.Body) // Compiler.JSON says what is wrong with it
	query, _ := body.Field("query")
	switch kind := expr.KindOf(body.Val()); {
	case method != http.MethodGet && method != http.MethodHead && method != http.MethodPost:
		c.Refuse(p.At("method"), "is %s, but Readback only reads: use GET, or POST for a query", spec.Method)
	case method != http.MethodPost && spec.Body != nil:
		c.Refuse(p.At("body"), "needs `method: POST`")
	case !body.IsNull() && kind != expr.KindMap && kind != expr.KindList:
		c.Refuse(p.At("body"), "must be a map or a list, which is sent as JSON")
	case expr.KindOf(query.Val()) == expr.KindText && reading.IsMutation(expr.TextOf(query.Raw)):
		c.Refuse(p.At("body"), "holds a GraphQL mutation, but Readback only reads")
	}
	return method, c.JSON(spec.Body, p.At("body"), expr.KindMap, expr.KindList)
}
