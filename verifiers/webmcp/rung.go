// Package webmcp is the webmcp rung: it calls one pinned tool that a freshly loaded page offers through document.modelContext.
package webmcp

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/browser"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/tool"
)

//go:embed tools.js
var script string

// Rung declares the rung.
var Rung = reading.Rung{
	Rung:      contract.Rung{Name: "webmcp", About: "Call a tool that a page offers.", Keys: (*webMCPSpec)(nil)},
	InBrowser: true,
	Open:      func(env *reading.Env) reading.Reader { return &Reader{env.Clock, browser.PoolOf(env)} },
}

type webMCPSpec struct {
	tool.Spec
	Login     string   `json:"login,omitempty" about:"The name of a browser state saved by readback login."`
	Origins   []string `json:"origins,omitempty" about:"Further origins from which the page may load."`
	AllowPost []string `json:"allow_post,omitempty" about:"Addresses to which the page may POST a query."`
}

// source is a compiled webMCPSpec.
type source struct {
	tool.Pinned
	confines webpage.Confines
}

func (spec *webMCPSpec) Compile(c *contract.Compiler, p contract.Place) any {
	page := c.PageURL(spec.URL, p.At("url"))
	s := &source{spec.CompileCall(c, page, p), webpage.CompileConfines(c, page, spec.Login, spec.Origins, spec.AllowPost, p)}
	if c.Source.Login = spec.Login; c.UsesSecrets() {
		c.Refuse(p, `uses a secret, which the page's scripts would see; sign in with "readback login" and name it under login`)
	}
	return s
}

// Reader reads webmcp sources.
type Reader struct {
	clock clockwork.Clock
	pool  *browser.Pool
}

// Close stops the pool's idle browsers.
func (r *Reader) Close() { r.pool.Close() }

// Read calls the source's tool, if it still matches its pin.
func (r *Reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	s := job.Source.Compiled.(*source)
	call, err := s.CallFor(job)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(call.Location)
	var result string
	err = r.pool.Borrow(ctx, job, s.confines, func(tab *browser.Tab) (err error) {
		result, err = invoke(tab, call)
		return err
	})
	if err != nil {
		return expr.Value{}, err
	}
	return tool.Value(job, call, []byte(result), r.clock.Now())
}

// Tools lists a page's tools, and calls none.
func (r *Reader) Tools(ctx context.Context, page *url.URL, confines webpage.Confines) (offered []tool.Descriptor, err error) {
	err = r.pool.Borrow(ctx, reading.Job{Meter: new(reading.Meter)}, confines, func(tab *browser.Tab) (err error) {
		offered, _, err = list(tab, page, "")
		return err
	})
	return offered, err
}

// reply is what tools.js gives.
type reply struct {
	Unsupported bool   `json:"unsupported"`
	List        string `json:"list"`
	Args        string `json:"args"`
	Changed     bool   `json:"changed"`
	Result      string `json:"result"`
	Thrown      string `json:"thrown"`
}

func run(tab *browser.Tab, request map[string]any) (r reply, err error) {
	answer, err := tab.Page.Evaluate(fmt.Sprintf("async (request) => JSON.stringify(await (\n%s\n)(request))", script), request)
	if text, _ := answer.(string); err == nil {
		err = json.Unmarshal([]byte(text), &r)
	}
	if err != nil {
		return r, reading.Unresolvedf(readback.ReasonIncomplete, "the page went away, or its tools could not be used: %v", err)
	}
	return r, nil
}

func list(tab *browser.Tab, page *url.URL, args string) (offered []tool.Descriptor, r reply, err error) {
	if err := tab.Open(page); err != nil {
		return nil, r, err
	}
	if err := tab.Settle(); err != nil {
		return nil, r, err
	}
	if r, err = run(tab, map[string]any{"args": args}); err != nil {
		return nil, r, err
	}
	if r.Unsupported {
		return nil, r, reading.Unresolvedf(readback.ReasonWrongType, "the page has no document.modelContext, which needs https or localhost, and a Chromium with WebMCP")
	}
	descriptors, err := expr.Decode([]byte(r.List))
	if err == nil {
		offered, err = tool.Describe(descriptors)
	}
	return offered, r, err
}

func invoke(tab *browser.Tab, call tool.Call) (string, error) {
	offered, listed, err := list(tab, call.URL, string(call.Body))
	if err != nil {
		return "", err
	}
	if err := tool.CheckPin(offered, call); err != nil {
		return "", err
	}
	// A rounded id would ask about some other thing.
	if seen, err := expr.CanonicalObject([]byte(listed.Args)); err != nil || !bytes.Equal(seen, call.Body) {
		return "", reading.Unresolvedf(readback.ReasonIncomplete, "the tool was not called, as a page would round a number in args; pass it as text")
	}
	r, err := run(tab, map[string]any{"approved": listed.List, "name": call.Tool, "args": string(call.Body)})
	if err != nil {
		return "", err
	}
	// A tool may hide a failed or blocked request behind an empty list.
	switch err := tab.Settle(); {
	case err != nil:
		return "", err
	case r.Changed:
		return "", reading.Unresolvedf(readback.ReasonChangedTool, "the page changed its tools just before the call, so none was called")
	case r.Thrown != "":
		return "", reading.Unresolvedf(readback.ReasonBadStatus, "the tool failed: %s", r.Thrown)
	}
	return r.Result, nil
}
