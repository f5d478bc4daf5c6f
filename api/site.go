package api

import (
	"net/http"
	"strings"

	"github.com/readback/readback/ingest/otlp"
)

// Beside serves the HTTP API, and leaves every other path to the pages. A request with
// an Authorization header for Readback is a program's, and is told of a wrong path as a problem.
func (s *Server) Beside(pages http.Handler) http.Handler {
	calls := s.Handler()
	return s.admitted(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if apiRoots[first] || r.URL.Path == otlp.GRPCPath || strings.HasPrefix(r.Header.Get("Authorization"), "Bearer rb_") {
			calls.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	}))
}

var apiRoots = map[string]bool{
	"v1": true, "api": true, "readyz": true, "healthz": true, "metrics": true, "mcp": true, "oauth": true, "openapi.json": true, "docs": true, ".well-known": true,
}
