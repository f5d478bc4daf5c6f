package contract

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"

	"github.com/readback/readback/contract/expr"
)

// toolSpec is what the mcp and webmcp rungs have in common.
type toolSpec struct {
	URL   string          `json:"url"`
	Tool  string          `json:"tool"`
	Pin   string          `json:"pin"`
	Args  json.RawMessage `json:"args,omitzero"`
	Items celText         `json:"items,omitempty"`
	Total celText         `json:"total,omitempty"`
}

type mcpSpec struct {
	toolSpec
	Headers map[string]string `json:"headers,omitempty"`
}

type webMCPSpec struct {
	toolSpec
	Login     string   `json:"login,omitempty"`
	Origins   []string `json:"origins,omitempty"`
	AllowPost []string `json:"allow_post,omitempty"`
}

type toolRung struct {
	name, pin string
	// exchange holds the url, the headers, the args as its body, and the expressions on a reply.
	exchange HTTP
	confines Confines
}

var writtenPin = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func (sc *sourceCompiler) tool(spec toolSpec, parse func(string, *templateNames) (*urlTemplate, error), names *templateNames, p place) *toolRung {
	t := &toolRung{name: spec.Tool, pin: spec.Pin}
	var err error
	if t.exchange.url, err = parse(spec.URL, names); err != nil {
		sc.refuse(p.at("url"), "%v", err)
	}
	if spec.Tool == "" {
		sc.refuse(p, "needs tool, the name of the one tool to call")
	}
	if !writtenPin.MatchString(spec.Pin) {
		sc.refuse(p.at("pin"), "must be the digest that `readback discover URL` prints for the tool")
	}
	t.exchange.body = sc.args(spec.Args, names, p.at("args"), expr.KindMap)
	t.exchange.items = sc.optional(spec.Items, p.at("items"), sc.replying, nil)
	t.exchange.total = sc.optional(spec.Total, p.at("total"), sc.replying, nil)
	return t
}

func (sc *sourceCompiler) mcp(spec *mcpSpec, p place) *toolRung {
	names := &templateNames{known: sc.variables}
	t := sc.tool(spec.toolSpec, parseURL, names, p)
	t.exchange.headers = sc.headers(spec.Headers, names, p.at("headers"))
	sc.noteUses(names)
	return t
}

func (sc *sourceCompiler) webMCP(spec *webMCPSpec, p place) *toolRung {
	names := &templateNames{known: sc.variables}
	t := sc.tool(spec.toolSpec, parsePageURL, names, p)
	t.confines, sc.source.Login = sc.confines(t.exchange.url, spec.Login, spec.Origins, spec.AllowPost, p), spec.Login
	if len(names.secrets) > 0 {
		sc.refuse(p, `uses a secret, which the page's scripts would see; sign in with "readback login" and name it under login`)
	}
	sc.noteUses(names)
	return t
}

// exchange gives the rules for a request and its reply. With none, a reply's body is the value.
func (s *Source) exchange() *HTTP {
	switch {
	case s.HTTP != nil:
		return s.HTTP
	case s.tool != nil:
		return &s.tool.exchange
	}
	return &HTTP{}
}

// ToolCall is an expanded mcp or webmcp rung. URL, Header and Args may hold secrets.
type ToolCall struct {
	URL *url.URL
	// Location is the URL with secret references left unexpanded.
	Location  string
	Header    http.Header
	Tool, Pin string
	// Args is a JSON object.
	Args json.RawMessage
	// Confines are set for webmcp.
	Confines Confines
}

// ToolCall expands the templates of an mcp or webmcp rung.
func (r *Read) ToolCall(secrets map[string]string) (ToolCall, error) {
	t := r.source.tool
	request, err := r.Request(secrets, expr.Value{})
	if request.Body == nil {
		request.Body = []byte("{}")
	}
	return ToolCall{request.URL, request.Location, request.Header, t.name, t.pin, request.Body, t.confines}, err
}
