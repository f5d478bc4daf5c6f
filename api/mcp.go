package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback"
	"github.com/readback/readback/api/oauth"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service"
)

// MCPPath is where the catalog is served over Streamable HTTP.
const MCPPath = oauth.ResourcePath

const mcpInstructions = "Readback checks whether your work really happened, by reading the system that it should have changed. " +
	"Call open_run before the work and submit_claim after it. Report success only if the verdict is VERIFIED."

// NewMCPServer gives a server that has no tools yet. Its list is one token's, so no cache may share it.
func NewMCPServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "readback", Title: "Readback", Version: "1"}, &mcp.ServerOptions{
		Instructions: mcpInstructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				list.CacheScope = "private"
			}
			return result, err
		}
	})
	return server
}

// serveMCP keeps no session: each request has a server of its own, made for the token that it has just shown.
func (s *Server) serveMCP() gin.HandlerFunc {
	return gin.WrapH(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		by := r.Context().Value(tokenKey{}).(readback.Token)
		server := NewMCPServer()
		server.AddReceivingMiddleware(s.recordUnoffered(r.Context(), by))
		for _, t := range service.Tools(by) {
			hints := t.Annotations
			server.AddTool(&mcp.Tool{
				Name: t.Name, Title: t.Title, Description: t.Description, InputSchema: t.InputSchema,
				Annotations: &mcp.ToolAnnotations{
					ReadOnlyHint: hints.ReadOnly, DestructiveHint: &hints.Destructive, IdempotentHint: hints.Idempotent, OpenWorldHint: &hints.OpenWorld,
				},
			}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				// The request's own context ends a wait when the caller hangs up.
				result, err := s.CallTool(r.Context(), by, t.Name, call.Params.Arguments)
				if err != nil {
					problem := s.Problem(err)
					if r.Context().Err() == nil {
						s.RecordRefusal(r.Context(), by.Name, rpc.TransportHTTP, "POST "+MCPPath+" "+t.Name, problem)
					}
					return service.ToolRefusal(problem), nil
				}
				return service.ToolResult(result), nil
			})
		}
		return server
	}, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: ingest.MaxRequest,
		// A rebound name has no bearer token to send, and the check would refuse a reverse proxy on the same machine.
		DisableLocalhostProtection: true,
	}))
}

// recordUnoffered records a call of a tool that the token's list lacks, which is refused before any tool hears of it.
func (s *Server) recordUnoffered(ctx context.Context, by readback.Token) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(callCtx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
				if tool, err := service.FindTool(by, call.Params.Name); err != nil {
					s.RecordRefusal(ctx, by.Name, rpc.TransportHTTP, strings.TrimSpace("POST "+MCPPath+" "+string(tool)), s.Problem(err))
				}
			}
			return next(callCtx, method, request)
		}
	}
}
