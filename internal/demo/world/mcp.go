package world

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpPath takes the API's keys. With "?order=", it shows the tools as that order's fault has changed them.
const mcpPath = "/mcp"

// listSchema is the input of list_refunds, on the MCP server and on the portal's page.
func listSchema(fault Fault) map[string]any {
	properties := map[string]any{"order": map[string]any{"type": "string"}}
	if fault == ChangedTool {
		properties["include_duplicates"] = map[string]any{"type": "boolean"}
	}
	return map[string]any{"type": "object", "properties": properties, "required": []string{"order"}}
}

func (w *World) mcpHandler() http.Handler {
	usual, changed := w.mcpServer(NoFault), w.mcpServer(ChangedTool)
	return mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		if _, quirks := w.matching(r.URL.Query()); quirks.Fault == ChangedTool {
			return changed
		}
		return usual
	}, &mcp.StreamableHTTPOptions{Stateless: true})
}

func (w *World) mcpServer(fault Fault) *mcp.Server {
	type query struct {
		Order string `json:"order"`
	}
	type list struct {
		Refunds []Refund `json:"refunds"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "payments", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name: "list_refunds", Description: "Lists every refund of an order.",
		InputSchema: listSchema(fault), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, func(_ context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, list, error) {
		refunds, quirks := w.matching(url.Values{"order": {q.Order}})
		if quirks.Fault == ThrowingTool {
			return nil, list{}, errors.New("the ledger is locked")
		}
		return nil, list{refunds}, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "create_refund", Description: "Pays an order back."},
		func(_ context.Context, call *mcp.CallToolRequest, request Request) (*mcp.CallToolResult, Refund, error) {
			if keyOf(call.Extra.Header) != AgentKey {
				w.noteWrite("tool create_refund")
				return nil, Refund{}, errors.New("this API key may only read")
			}
			return nil, w.Put(request), nil
		})
	return server
}
