// Package mcp is the mcp rung: it calls one pinned tool of an MCP server, over Streamable HTTP.
package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/jonboulle/clockwork"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/tool"
)

// Rung declares the rung.
var Rung = reading.Rung{
	Rung: contract.Rung{Name: "mcp", About: "Call a tool of an MCP server.", Keys: (*mcpSpec)(nil)},
	Open: func(env *reading.Env) reading.Reader { return &Reader{env.Clock, env.Timeout} },
}

type mcpSpec struct {
	tool.Spec
	Headers map[string]string `json:"headers,omitempty" about:"Request headers. Write a secret as ${secret:NAME}."`
}

func (spec *mcpSpec) Compile(c *contract.Compiler, p contract.Place) any {
	pinned := spec.CompileCall(c, c.URL(spec.URL, p.At("url")), p)
	c.Source.Exchange.Headers = c.Headers(spec.Headers, p.At("headers"))
	return pinned
}

// Reader reads mcp sources. Connections are pooled, but each read has a session of its own, so no descriptor is ever an old one.
type Reader struct {
	clock   clockwork.Clock
	timeout time.Duration
}

// Close does nothing: the connections are the limiter's.
func (*Reader) Close() {}

// Read calls the source's tool, if it still matches its pin.
func (r *Reader) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	call, err := job.Source.Compiled.(tool.Pinned).CallFor(job)
	if err != nil {
		return expr.Value{}, err
	}
	job.Meter.Visit(call.Location)
	var result []byte
	err = r.during(ctx, &session{transport: job.Network, endpoint: call.URL, header: call.Header, meter: job.Meter}, func(ctx context.Context, s *session) error {
		offered, err := s.tools(ctx)
		if err != nil {
			return err
		}
		if err := tool.CheckPin(offered, call); err != nil {
			return err
		}
		_, err = s.client.CallTool(ctx, &sdk.CallToolParams{Name: call.Tool, Arguments: json.RawMessage(call.Body)})
		result = s.lastResult()
		return err
	})
	if err != nil {
		return expr.Value{}, err
	}
	return tool.Value(job, call, result, r.clock.Now())
}

// Tools lists a server's tools, and calls none.
func (r *Reader) Tools(ctx context.Context, endpoint *url.URL, header http.Header) (offered []tool.Descriptor, err error) {
	unbounded := &reading.Meter{NeedRoom: func() error { return nil }}
	err = r.during(ctx, &session{transport: http.DefaultTransport, endpoint: endpoint, header: header, meter: unbounded}, func(ctx context.Context, s *session) (err error) {
		offered, err = s.tools(ctx)
		return err
	})
	return offered, err
}
