// Package webmcp is the webmcp rung: it calls one pinned tool that a freshly loaded page, or a frame in it, offers through document.modelContext.
package webmcp

import (
	"bytes"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/browser"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/tool"
)

// Rung declares the rung.
var Rung = reading.Rung{
	Rung:      contract.Rung{Name: "webmcp", About: "Call a tool that a page offers.", Keys: (*webMCPSpec)(nil)},
	InBrowser: true,
	Open:      func(env *reading.Env) reading.Reader { return &Reader{env.Clock, browser.PoolOf(env)} },
}

type webMCPSpec struct {
	tool.Spec
	Frame     string   `json:"frame,omitempty" about:"The exact origin of the embedded frame that offers the tool. Default: the page itself."`
	Login     string   `json:"login,omitempty" about:"The name of a browser state saved by readback login."`
	Origins   []string `json:"origins,omitempty" about:"Further origins from which the page may load."`
	AllowPost []string `json:"allow_post,omitempty" about:"Addresses to which the page may POST a query."`
}

// source is a compiled webMCPSpec.
type source struct {
	tool.Pinned
	confines webpage.Confines
	// frame is the origin of the frame that offers the tool, or "" for the page.
	frame string
}

func (spec *webMCPSpec) Compile(c *contract.Compiler, p contract.Place) any {
	page := c.PageURL(spec.URL, p.At("url"))
	s, origins := &source{Pinned: spec.CompileCall(c, page, p)}, spec.Origins
	if spec.Frame != "" {
		if s.frame = webpage.ExactOrigin(spec.Frame); !strings.HasPrefix(s.frame, "http") {
			c.Refuse(p.At("frame"), "must be an origin, written out with no path, such as https://app.example")
		}
		origins = slices.Concat(origins, []string{s.frame})
	}
	s.confines = webpage.CompileConfines(c, page, spec.Login, origins, spec.AllowPost, p)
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
		result, err = invoke(tab, s.frame, call)
		return err
	})
	if err != nil {
		return expr.Value{}, err
	}
	return tool.Value(job, call, []byte(result), r.clock.Now())
}

// Tools lists a page's tools and those of its frames from other origins, and calls none.
func (r *Reader) Tools(ctx context.Context, page *url.URL, confines webpage.Confines) (offered []tool.Descriptor, err error) {
	err = r.pool.Borrow(ctx, reading.Job{Meter: new(reading.Meter)}, confines, func(tab *browser.Tab) (err error) {
		if err := load(tab, page); err != nil {
			return err
		}
		if offered, _, err = (provider{Frame: tab.Page.MainFrame()}).list(""); err != nil {
			return err
		}
		for _, origin := range frameOrigins(tab) {
			// Most frames are no apps, and may not offer tools.
			if frame, err := providerAt(tab, origin); err == nil && origin != confines.Origins[0] {
				tools, _, _ := frame.list("")
				for _, d := range tools {
					d.Frame = origin
					offered = append(offered, d)
				}
			}
		}
		return nil
	})
	return offered, err
}

func load(tab *browser.Tab, page *url.URL) error {
	if err := tab.Open(page); err != nil {
		return err
	}
	return tab.Settle()
}

func invoke(tab *browser.Tab, frame string, call tool.Call) (string, error) {
	if err := load(tab, call.URL); err != nil {
		return "", err
	}
	from, err := providerAt(tab, frame)
	if err != nil {
		return "", err
	}
	offered, listed, err := from.list(string(call.Body))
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
	r, err := from.run(map[string]any{"approved": listed.List, "name": call.Tool, "args": string(call.Body)})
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
