package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/service/admission"
	"github.com/readback/readback/internal/wire"
)

// probes are answered however full the server is: that is when they are needed.
var probes = map[string]bool{"/readyz": true, "/healthz": true, "/metrics": true}

// admitted serves only so many requests at once, and gives each body a minute to arrive.
func (s *Server) admitted(next http.Handler) http.Handler {
	refuseGRPC := s.Spans.GRPC(func(*http.Request) (readback.Token, error) { return readback.Token{}, admission.ErrRequests })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			// It ends with the body, so it does not cut a wait short.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only without a connection
		}
		if probes[r.URL.Path] {
			next.ServeHTTP(w, r)
			return
		}
		ctx, release, err := s.Admission.Enter(r.Context())
		if err != nil {
			s.turnAway(w, r, refuseGRPC)
			return
		}
		defer release()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// takeShare holds a request to the share of the token that sent it.
func takeShare(r *http.Request, by readback.Token) error {
	kind := admission.Other
	switch path := r.URL.Path; {
	case r.Method != http.MethodPost:
	case path == "/v1/claims", path == MCPPath, strings.HasPrefix(path, "/v1/runs"):
		kind = admission.Work
	case path == "/v1/traces", path == otlp.GRPCPath, strings.HasPrefix(path, "/api/v1/lineage"):
		kind = admission.Batch
	}
	return admission.Identify(r.Context(), by.Holder(), kind, r.ContentLength)
}

// hangUpIfCrowded keeps a token that is past its share from holding all the connections.
func (s *Server) hangUpIfCrowded(c *gin.Context, refusal *readback.Problem) {
	if refusal.Status == http.StatusTooManyRequests && s.Admission.Crowded() {
		c.Header("Connection", "close")
	}
}

// turnAway refuses before routing, in the form that the sender's protocol has.
func (s *Server) turnAway(w http.ResponseWriter, r *http.Request, refuseGRPC http.Handler) {
	problem := admission.ErrRequests
	s.RecordRefusal(r.Context(), "", rpc.TransportHTTP, "", problem)
	switch r.URL.Path {
	case "/v1/traces":
		otlp.WriteError(w, r, problem)
		return
	case otlp.GRPCPath:
		refuseGRPC.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Retry-After", retryAfterSeconds)
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.Status)
	data, _ := wire.Marshal(problem)   // text and a number always encode
	_, _ = w.Write(append(data, '\n')) // a sender who is gone will send again
}

// holdBody reads a body that may be large ahead of its handler, which would not know to answer 503.
func (s *Server) holdBody(c *gin.Context) {
	r := c.Request
	if r.ContentLength >= 0 && r.ContentLength <= admission.SmallBody {
		return
	}
	if r.ContentLength > ingest.MaxRequest {
		s.refuse(c, ingest.ErrTooLarge)
		return
	}
	body, err := admission.ReadAll(admission.Hold(r.Context(), admission.Calls, http.MaxBytesReader(c.Writer, r.Body, ingest.MaxRequest), r.ContentLength))
	switch {
	case err == nil:
		r.Body = io.NopCloser(bytes.NewReader(body))
	case errors.As(err, new(*http.MaxBytesError)):
		s.refuse(c, ingest.ErrTooLarge)
	case errors.As(err, new(*readback.Problem)):
		s.refuse(c, err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.refuse(c, readback.Problemf(http.StatusRequestTimeout, "the body took too long to arrive"))
	default:
		s.refuse(c, readback.Problemf(http.StatusBadRequest, "could not read the body: %v", err))
	}
}
