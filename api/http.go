package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/otlp"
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

// router offers the service over HTTP.
type router struct {
	*Service
	api huma.API
}

// Handler serves the HTTP API.
func (s *Service) Handler() http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.Use(s.recordRefusal, s.observe)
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
	engine.Match([]string{http.MethodPost, http.MethodGet, http.MethodDelete}, MCPPath, s.requireToken, s.holdBody, s.serveMCP())
	engine.POST(otlp.GRPCPath, gin.WrapH(s.Spans.GRPC(s.authenticate)))

	format := huma.Format{Unmarshal: wire.Unmarshal, Marshal: func(w io.Writer, v any) error {
		data, err := wire.Marshal(v)
		if err == nil {
			_, err = w.Write(append(data, '\n'))
		}
		return err
	}}
	api := humagin.NewWithGroup(engine, engine.Group("", s.requireToken, s.holdBody), huma.Config{
		OpenAPI:       &huma.OpenAPI{OpenAPI: "3.1.0", Info: &huma.Info{Title: "Readback", Version: "1"}},
		Formats:       map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat: "application/json",
		Transformers:  []huma.Transformer{plainProblem},
	})
	router{s, api}.routes()
	s.serveDescription(engine, api.OpenAPI())
	return engine
}

func (s *Service) serveReady(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), readyTimeout)
	defer cancel()
	if err := s.Ready(ctx); err != nil {
		s.refuse(c, err)
		return
	}
	c.String(http.StatusOK, "ready\n")
}

func (s *Service) serveOTLP(c *gin.Context) {
	sender, err := s.authenticate(c.Request)
	if err != nil {
		otlp.WriteError(c.Writer, c.Request, s.problem(err))
		return
	}
	s.Spans.Serve(c.Writer, c.Request, sender)
}

func (s *Service) bearer(r *http.Request) (readback.Token, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return readback.Token{}, readback.Problemf(http.StatusUnauthorized, "this call needs a token: send the header Authorization: Bearer TOKEN")
	}
	return s.Authenticate(r.Context(), strings.TrimSpace(secret))
}

// authenticate is where every call for work comes in.
func (s *Service) authenticate(r *http.Request) (readback.Token, error) {
	if s.stopping.Load() {
		return readback.Token{}, errStopping
	}
	token, err := s.bearer(r)
	if err != nil {
		return token, err
	}
	return token, authority.Require(token, authority.UseHTTP)
}

func (s *Service) requireToken(c *gin.Context) {
	token, err := s.authenticate(c.Request)
	if err != nil {
		s.refuse(c, err)
		return
	}
	c.Header("Cache-Control", "no-store")
	c.Header("X-Content-Type-Options", "nosniff")
	c.Request = c.Request.WithContext(context.WithValue(c.Request.Context(), tokenKey{}, token))
}

func (s *Service) refuse(c *gin.Context, err error) {
	problem := s.problem(err)
	activity.CallOf(c.Request.Context()).Refuse(problem)
	for name, values := range problemHeaders(problem) {
		c.Writer.Header()[name] = values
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

// A reply is a body with its status and, for bytes, their type.
type reply[T any] struct {
	Status      int
	ContentType string `header:"Content-Type"`
	Body        T
}

func ok[T any](body T, err error) (*reply[T], error) {
	return &reply[T]{Status: http.StatusOK, ContentType: "application/json", Body: body}, err
}

// verbatim sends bytes exactly as they are, as a signature or a digest needs.
func verbatim(contentType string, body []byte, err error) (*reply[[]byte], error) {
	return &reply[[]byte]{Status: http.StatusOK, ContentType: contentType, Body: body}, err
}

// route registers an operation, given as "METHOD /path".
func route[In, Out any](r router, pattern, id, summary string, handle func(context.Context, readback.Token, *In) (*reply[Out], error)) {
	method, path, _ := strings.Cut(pattern, " ")
	operation := huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, Metadata: signatureOf[In, Out](),
		MaxBodyBytes: ingest.MaxRequest + 1, BodyReadTimeout: bodyTimeout, RejectUnknownQueryParameters: true,
	}
	huma.Register(r.api, operation, func(ctx context.Context, in *In) (*reply[Out], error) {
		by := ctx.Value(tokenKey{}).(readback.Token)
		var out *reply[Out]
		err := admitToEndpoint(by, id, path)
		if err == nil {
			out, err = handle(ctx, by, in)
		}
		if err != nil {
			p := r.problem(err)
			activity.CallOf(ctx).Refuse(p)
			return nil, huma.ErrorWithHeaders(&huma.ErrorModel{Title: p.Title, Status: p.Status, Detail: p.Detail}, problemHeaders(p))
		}
		return out, nil
	})
}
