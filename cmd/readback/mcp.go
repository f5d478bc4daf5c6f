package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api"
	"github.com/readback/readback/internal/secrets/certs"
)

func mcpCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use: "mcp", Short: "Offer a server's tools to an MCP client on standard input and output", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(t.token) == "" {
				return errors.New("a model gets a token of its own, never the admin's by default; make one with `readback tokens create NAME` and set READBACK_TOKEN")
			}
			server, err := bridge{t}.server(cmd.Context())
			if err == nil {
				err = server.Run(cmd.Context(), &mcp.StdioTransport{})
			}
			if cmd.Context().Err() != nil {
				return nil
			}
			return err
		},
	}
	t.register(cmd)
	cmd.Flags().Lookup("token").Usage = "the token that the model acts as (required)"
	return cmd
}

// A bridge passes each request to a server's MCP endpoint. It connects afresh each time, so it outlives a restart.
type bridge struct{ target target }

func (b bridge) server(ctx context.Context) (*mcp.Server, error) {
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
				result = api.MCPResult(json.RawMessage(text.Text))
				return nil
			}
		}
		return errors.New("the answer is not that of a Readback server")
	})
	if err != nil {
		result = api.MCPRefusal(err)
	}
	return result, nil
}

func (b bridge) with(ctx context.Context, use func(*mcp.ClientSession) error) error {
	remote, err := b.target.connect()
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
