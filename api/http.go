package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/wire"
)

const (
	retryAfterSeconds = "1"
	bodyTimeout       = time.Minute
	readyTimeout      = 2 * time.Second
)

type tokenKey struct{}

// Handler serves the HTTP API.
func (s *Server) Handler() http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.Use(s.noteRefusal, s.observe)
	engine.HandleMethodNotAllowed = true
	engine.NoRoute(func(c *gin.Context) {
		s.refuse(c, readback.Problemf(http.StatusNotFound, "there is no endpoint %.200q", c.Request.URL.Path))
	})
	engine.NoMethod(func(c *gin.Context) {
		s.refuse(c, readback.Problemf(http.StatusMethodNotAllowed, "this endpoint takes %s", readback.Ours(c.Writer.Header().Get("Allow"))))
	})
	engine.GET("/readyz", s.serveReady)
	engine.GET(metricsPath, s.serveMetrics)
	engine.POST("/v1/traces", s.serveOTLP)
	engine.POST("/api/v1/lineage", s.requireToken, s.serveLineage(false))
	engine.POST("/api/v1/lineage/batch", s.requireToken, s.serveLineage(true))
	engine.Match([]string{http.MethodPost, http.MethodGet, http.MethodDelete}, MCPPath, s.requireOwnOrigin, s.requireToken, s.holdBody, s.serveMCP())
	engine.OPTIONS(MCPPath, s.requireOwnOrigin, func(c *gin.Context) { c.Status(http.StatusNoContent) })
	s.serveOAuth(engine)
	engine.POST(otlp.GRPCPath, gin.WrapH(s.Spans.GRPC(s.authenticate)))

	format := huma.Format{Unmarshal: wire.Unmarshal, Marshal: wire.Write}
	api := humagin.NewWithGroup(engine, engine.Group("", s.requireToken, s.holdBody), huma.Config{
		OpenAPI:       &huma.OpenAPI{OpenAPI: "3.1.0", Info: &huma.Info{Title: "Readback", Version: "1"}},
		Formats:       map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat: "application/json",
		Transformers:  []huma.Transformer{plainProblem},
	})
	for _, e := range service.Endpoints() {
		s.route(api, e)
	}
	s.serveDescription(engine, api.OpenAPI())
	return engine
}

func (s *Server) serveReady(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), readyTimeout)
	defer cancel()
	if s.stopping.Load() {
		s.refuse(c, errStopping)
		return
	}
	if err := s.Ready(ctx); err != nil {
		s.refuse(c, err)
		return
	}
	c.String(http.StatusOK, "ready\n")
}

func (s *Server) serveOTLP(c *gin.Context) {
	sender, err := s.authenticate(c.Request)
	if err != nil {
		problem := s.Problem(err)
		s.hangUpIfCrowded(c, problem)
		otlp.WriteError(c.Writer, c.Request, problem)
		return
	}
	s.Spans.Serve(c.Writer, c.Request, sender)
}

func (s *Server) bearer(r *http.Request) (readback.Token, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return readback.Token{}, readback.Problemf(http.StatusUnauthorized, "this call needs a token: send the header Authorization: Bearer TOKEN")
	}
	if r.URL.Path == MCPPath {
		return s.AuthenticateForMCP(r.Context(), strings.TrimSpace(secret))
	}
	return s.Authenticate(r.Context(), strings.TrimSpace(secret))
}

// authenticate is where every call for work comes in.
func (s *Server) authenticate(r *http.Request) (readback.Token, error) {
	if s.stopping.Load() {
		return readback.Token{}, errStopping
	}
	token, err := s.bearer(r)
	if err != nil {
		return token, err
	}
	if err := authority.Require(token, authority.UseHTTP); err != nil {
		return token, err
	}
	return token, takeShare(r, token)
}

func (s *Server) requireToken(c *gin.Context) {
	token, err := s.authenticate(c.Request)
	if err != nil {
		s.refuse(c, err)
		return
	}
	c.Header("Cache-Control", "no-store")
	c.Header("X-Content-Type-Options", "nosniff")
	c.Request = c.Request.WithContext(context.WithValue(c.Request.Context(), tokenKey{}, token))
}

func (s *Server) refuse(c *gin.Context, err error) {
	problem := s.Problem(err)
	activity.CallOf(c.Request.Context()).Refuse(problem)
	s.hangUpIfCrowded(c, problem)
	for name, values := range problemHeaders(problem) {
		c.Writer.Header()[name] = values
	}
	if problem.Status == http.StatusUnauthorized && c.FullPath() == MCPPath {
		c.Header("WWW-Authenticate", s.OAuth.Challenge(c.Request))
	}
	data, _ := wire.Marshal(problem) // text and a number always encode
	c.Data(problem.Status, "application/problem+json", append(data, '\n'))
	c.Abort()
}

func problemHeaders(p *readback.Problem) http.Header {
	switch {
	case p.Temporary():
		return http.Header{"Retry-After": {retryAfterSeconds}}
	case p.Status == http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	}
	return nil
}

// plainProblem puts the causes of huma's own refusals where Readback's have theirs.
func plainProblem(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	if model.Status == http.StatusRequestEntityTooLarge && strings.HasPrefix(model.Detail, "request body") {
		return ingest.ErrTooLarge, nil
	}
	var causes []error
	for _, cause := range model.Errors {
		causes = append(causes, fmt.Errorf("%s: %s", cause.Location, cause.Message))
	}
	if len(causes) > 0 {
		model.Detail = errors.Join(causes...).Error()
	}
	return readback.Problem{Title: model.Title, Status: model.Status, Detail: model.Detail}, nil
}

// route serves an operation.
func (s *Server) route(api huma.API, e service.Endpoint) {
	method, path, _ := strings.Cut(e.Route, " ")
	route := huma.Operation{
		OperationID: e.Name, Method: method, Path: path, Summary: e.Summary, Metadata: map[string]any{endpointKey: e},
		MaxBodyBytes: ingest.MaxRequest + 1, BodyReadTimeout: bodyTimeout, RejectUnknownQueryParameters: true,
	}
	e.Bind(api, route, func(ctx context.Context, call service.Invocation) (*service.Reply, error) {
		reply, err := call(ctx, s.Service, ctx.Value(tokenKey{}).(readback.Token))
		if err != nil {
			p := s.Problem(err)
			activity.CallOf(ctx).Refuse(p)
			return nil, huma.ErrorWithHeaders(&huma.ErrorModel{Title: p.Title, Status: p.Status, Detail: p.Detail}, problemHeaders(p))
		}
		if a, is := reply.Body.(readback.Attachment); is {
			reply.ContentType, reply.Body = inertType(a.MediaType), a.Data
		}
		reply.ContentType = cmp.Or(reply.ContentType, jsonType)
		return &reply, nil
	})
}

// inertType gives a content type under which no browser runs what a page put into an attachment.
func inertType(mediaType string) string {
	switch {
	case mediaType == "image/png", mediaType == "image/jpeg":
		return mediaType
	case strings.HasPrefix(mediaType, "text/"), strings.HasSuffix(mediaType, "yaml"), strings.HasSuffix(mediaType, "json"):
		return "text/plain; charset=utf-8"
	}
	return "application/octet-stream"
}
