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
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/tool"
)

//go:embed tools.js
var script string

// Rung reads webmcp sources.
type Rung struct {
	clock clockwork.Clock
	pool  *browser.Pool
}

// New makes a Rung that borrows its pages from pool.
func New(clock clockwork.Clock, pool *browser.Pool) *Rung { return &Rung{clock, pool} }

// Close stops the pool's idle browsers.
func (r *Rung) Close() { r.pool.Close() }

// Read calls the source's tool, if it still matches its pin.
func (r *Rung) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	call, err := job.Read.ToolCall(job.Secrets)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(call.Location)
	var result string
	err = r.pool.Borrow(ctx, job, call.Confines, func(tab *browser.Tab) (err error) {
		result, err = invoke(tab, call)
		return err
	})
	if err != nil {
		return expr.Value{}, err
	}
	return tool.Value(job, call, []byte(result), r.clock.Now())
}

// Tools lists a page's tools, and calls none.
func (r *Rung) Tools(ctx context.Context, page *url.URL, confines contract.Confines) (offered []tool.Descriptor, err error) {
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

func invoke(tab *browser.Tab, call contract.ToolCall) (string, error) {
	offered, listed, err := list(tab, call.URL, string(call.Args))
	if err != nil {
		return "", err
	}
	if err := tool.CheckPin(offered, call); err != nil {
		return "", err
	}
	// A rounded id would ask about some other thing.
	if seen, err := expr.CanonicalObject([]byte(listed.Args)); err != nil || !bytes.Equal(seen, call.Args) {
		return "", reading.Unresolvedf(readback.ReasonIncomplete, "the tool was not called, as a page would round a number in args; pass it as text")
	}
	r, err := run(tab, map[string]any{"approved": listed.List, "name": call.Tool, "args": string(call.Args)})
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
