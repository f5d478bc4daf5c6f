package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/telemetry"
)

const metricsPath = "/metrics"

// observe counts and traces a request by its route. A path or a method that has none is the sender's own text, and is left out.
func (s *Server) observe(c *gin.Context) {
	endpoint := telemetry.Endpoint{Transport: rpc.TransportHTTP, Method: c.Request.Method, Route: c.FullPath()}
	switch endpoint.Route {
	case "":
		endpoint.Method, endpoint.Route, endpoint.Untraced = "", "other", true
	case "/readyz", metricsPath:
		endpoint.Untraced = true
	case "/v1/traces":
		endpoint.TakesSpans = true
	case otlp.GRPCPath:
		endpoint.Transport, endpoint.TakesSpans = rpc.TransportGRPC, true
	}
	if s.stopping.Load() {
		c.Header("Connection", "close")
	} else {
		s.inFlight.Add(1)
		defer s.inFlight.Add(-1)
	}
	ctx, request := telemetry.Begin(c.Request.Context(), endpoint, telemetry.Parent(c.GetHeader("Traceparent")))
	if ctx != c.Request.Context() {
		c.Request = c.Request.WithContext(ctx)
	}
	c.Next()
	status := c.Writer.Status()
	_, problem := activity.CallOf(ctx).Outcome()
	// gRPC refuses in its trailers. A problem that it does not send is a refused claim of a span that was kept.
	if endpoint.Transport == rpc.TransportGRPC && status == http.StatusOK && c.Writer.Header().Get("Grpc-Status") != "0" {
		if status = http.StatusBadRequest; problem != nil {
			status = problem.Status
		}
	}
	request.End(status)
}

// natsEndpoint has the subject without its last part, which names the sender.
func natsEndpoint(subject, name string) telemetry.Endpoint {
	return telemetry.Endpoint{
		Transport: rpc.TransportNATS, Route: subject[:len(subject)-len(name)] + "*", TakesSpans: subject == rpc.SubjectSpans.For(name),
	}
}

// serveMetrics answers while the server is stopping too, and to a role that may do nothing else.
func (s *Server) serveMetrics(c *gin.Context) {
	by, err := s.bearer(c.Request)
	if err == nil {
		err = authority.Require(by, authority.ReadMetrics)
	}
	recorder := telemetry.From(c.Request.Context())
	if err == nil && recorder == nil {
		err = readback.Problemf(http.StatusNotFound, "this server keeps no metrics")
	}
	if err != nil {
		s.refuse(c, err)
		return
	}
	c.Header("Cache-Control", "no-store")
	recorder.Handler().ServeHTTP(c.Writer, c.Request)
}
