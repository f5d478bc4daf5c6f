// Package mcp is the mcp rung: it calls one pinned tool of an MCP server, over Streamable HTTP.
package mcp

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/jonboulle/clockwork"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/tool"
)

// Rung reads mcp sources. Connections are pooled, but each read has a session of its own, so no descriptor is ever an old one.
type Rung struct {
	clock   clockwork.Clock
	timeout time.Duration
}

// New makes a Rung that gives each session timeout to end.
func New(clock clockwork.Clock, timeout time.Duration) *Rung {
	return &Rung{clock: clock, timeout: timeout}
}

// Close does nothing: the connections are the limiter's.
func (*Rung) Close() {}

// Read calls the source's tool, if it still matches its pin.
func (r *Rung) Read(ctx context.Context, job reading.Job) (expr.Value, error) {
	call, err := job.Read.ToolCall(job.Secrets)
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
		_, err = s.client.CallTool(ctx, &sdk.CallToolParams{Name: call.Tool, Arguments: call.Args})
		result = s.lastResult()
		return err
	})
	if err != nil {
		return expr.Value{}, err
	}
	return tool.Value(job, call, result, r.clock.Now())
}

// Tools lists a server's tools, and calls none.
func (r *Rung) Tools(ctx context.Context, endpoint *url.URL, header http.Header) (offered []tool.Descriptor, err error) {
	unbounded := &reading.Meter{NeedRoom: func() error { return nil }}
	err = r.during(ctx, &session{transport: http.DefaultTransport, endpoint: endpoint, header: header, meter: unbounded}, func(ctx context.Context, s *session) (err error) {
		offered, err = s.tools(ctx)
		return err
	})
	return offered, err
}
