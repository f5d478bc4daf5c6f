// Package bridge offers a remote server's MCP tools from this process, for a client that speaks only over standard input and output.
package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback"
	"github.com/readback/readback/api"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/service"
)

type bridge struct{ find func() (client.API, error) }

// New makes a server that passes each request on. It calls find each time, so it outlives a restart at another address.
func New(ctx context.Context, find func() (client.API, error)) (*mcp.Server, error) {
	b := bridge{find}
	list, err := b.list(ctx)
	if err != nil {
		return nil, err
	}
	server := api.NewMCPServer()
	for _, tool := range list.Tools {
		server.AddTool(tool, b.call)
	}
	// A token's tools never change, but a revoked one has none.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				if _, err := b.list(ctx); err != nil {
					return nil, err
				}
			}
			// A tool that is not offered is refused here all the same, but the server must hear of it to list the refusal.
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil &&
				!slices.ContainsFunc(list.Tools, func(t *mcp.Tool) bool { return t.Name == call.Params.Name }) {
				_, _ = b.call(ctx, call)
			}
			return next(ctx, method, request)
		}
	})
	return server, nil
}

func (b bridge) list(ctx context.Context) (list *mcp.ListToolsResult, err error) {
	err = b.with(ctx, func(s *mcp.ClientSession) (err error) {
		list, err = s.ListTools(ctx, nil)
		return err
	})
	return list, err
}

func (b bridge) call(ctx context.Context, call *mcp.CallToolRequest) (result *mcp.CallToolResult, _ error) {
	params := &mcp.CallToolParams{Name: call.Params.Name}
	if len(call.Params.Arguments) > 0 {
		params.Arguments = call.Params.Arguments
	}
	err := b.with(ctx, func(s *mcp.ClientSession) error {
		answer, err := s.CallTool(ctx, params)
		if err != nil {
			return err
		}
		if len(answer.Content) == 1 {
			// The client has rounded the numbers in the structure, so it is made again from the text.
			if text, ok := answer.Content[0].(*mcp.TextContent); ok && answer.IsError {
				return errors.New(text.Text)
			} else if ok {
				result = service.ToolResult(json.RawMessage(text.Text))
				return nil
			}
		}
		return errors.New("the answer is not that of a Readback server")
	})
	if err != nil {
		result = service.ToolRefusal(err)
	}
	return result, nil
}

func (b bridge) with(ctx context.Context, use func(*mcp.ClientSession) error) error {
	remote, err := b.find()
	if err != nil {
		return err
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "readback mcp", Version: "1"}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: strings.TrimRight(remote.URL, "/") + api.MCPPath, DisableStandaloneSSE: true, MaxRetries: -1,
		HTTPClient: &http.Client{
			Transport: remote,
			// The transport would add the token to wherever a redirect leads.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil)
	if err == nil {
		err = use(session)
		_ = session.Close() // the server keeps no session to end
	}
	if problem, ok := errors.AsType[*readback.Problem](err); ok {
		return problem
	}
	return certs.Explain(err)
}
