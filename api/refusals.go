package api

import (
	"net/http"
	"regexp"

	"github.com/gin-gonic/gin"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/service/activity"
)

var routeParam = regexp.MustCompile(`:(\w+)`)

// noteRefusal keeps the route and not the path, into which a sender may have put anything.
func (s *Server) noteRefusal(c *gin.Context) {
	ctx, call := activity.Begin(c.Request.Context())
	c.Request = c.Request.WithContext(ctx)
	c.Next()
	name, problem := call.Outcome()
	if status := c.Writer.Status(); problem == nil && status >= http.StatusBadRequest {
		problem = readback.Problemf(status, "a parameter or the body is not what this endpoint takes")
	}
	// A sender who hung up was not refused.
	if problem == nil || call.Listed() || problem.Temporary() && ctx.Err() != nil || c.FullPath() == "/readyz" {
		return
	}
	// An MCP client asks for a stream of events with GET, and 405 is the protocol's way to say that there is none.
	if c.FullPath() == MCPPath && problem.Status == http.StatusMethodNotAllowed {
		return
	}
	// A wrong route or method is refused before the token is looked at.
	if c.FullPath() == "" {
		_, _ = s.bearer(c.Request) // it notes the name, if the token is good
		name, _ = call.Outcome()
	}
	transport, target := rpc.TransportHTTP, ""
	if route := c.FullPath(); route == otlp.GRPCPath {
		transport, target = rpc.TransportGRPC, route
	} else if route != "" {
		target = c.Request.Method + " " + routeParam.ReplaceAllString(route, "{$1}")
	}
	s.RecordRefusal(ctx, name, transport, target, problem)
}
