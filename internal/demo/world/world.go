// Package world is the sample world: a stateful HTTP service for agents to act on and for
// Readback to read. It shares no state with Readback and knows nothing of runs or verdicts.
//
// Serve New's result, act on it through a Client, and make it misbehave with SetQuirks.
// The same refunds show in a JSON API (refunds.go), a portal (portal.go) and an MCP server (mcp.go).
package world

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/jonboulle/clockwork"
)

// The world's API keys. They guard nothing real.
const (
	AgentKey = "sample-agent-key" // reads and writes
	ReadKey  = "sample-read-key"  // only reads
	// ReadKeyVariable is where the refund contract looks for ReadKey.
	ReadKeyVariable = "READBACK_SECRET_PAY"
)

// World is an http.Handler. Its methods may be called while it serves.
type World struct {
	clock clockwork.Clock
	mux   *http.ServeMux
	// portal holds the pages, which know their users by a cookie and not by a key.
	portal *http.ServeMux

	mu      sync.RWMutex
	expired map[string]bool
	quirks  map[string]Quirks
	book    refundBook
	cookies map[string]*cookie
	writes  []string
}

// An Option changes how a world is made.
type Option func(*World)

// WithClock gives the world a clock other than the real one.
func WithClock(clock clockwork.Clock) Option { return func(w *World) { w.clock = clock } }

// New makes an empty world that behaves well.
func New(options ...Option) *World {
	w := &World{
		clock:   clockwork.NewRealClock(),
		mux:     http.NewServeMux(),
		expired: map[string]bool{},
		quirks:  map[string]Quirks{},
		book:    newRefundBook(),
		cookies: map[string]*cookie{},
	}
	for _, option := range options {
		option(w)
	}
	w.mux.HandleFunc("POST /v1/refunds", w.createRefund)
	w.mux.HandleFunc("GET /v1/refunds", w.listRefunds)
	w.mux.HandleFunc("GET /v1/refunds/search", w.searchRefunds)
	w.mux.Handle(mcpPath, w.mcpHandler())
	w.portal = w.portalRoutes()
	return w
}

// Getenv is an environment that holds the secrets of the world's contracts, and nothing else.
func Getenv(name string) string {
	if name == ReadKeyVariable {
		return ReadKey
	}
	return ""
}

// SetExpired ends a key's life, or renews it. To expire it for one order only, see KeyExpired.
func (w *World) SetExpired(key string, expired bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expired[key] = expired
}

func (w *World) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/portal/") {
		w.servePortal(rw, r)
		return
	}
	key := keyOf(r.Header)
	w.mu.RLock()
	expired := w.expired[key]
	w.mu.RUnlock()
	switch {
	case key != AgentKey && key != ReadKey:
		refuse(rw, http.StatusUnauthorized, "api_key_invalid", "This API key is not known.")
	case expired:
		refuseExpired(rw)
	case key == ReadKey && r.Method != http.MethodGet && r.URL.Path != mcpPath:
		w.noteWrite(r.Method + " " + r.URL.Path)
		refuse(rw, http.StatusForbidden, "permission_denied", "This API key may only read.")
	default:
		w.mux.ServeHTTP(rw, r)
	}
}

func keyOf(header http.Header) string {
	return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

// Writes lists each attempt to change something by a caller who should only read.
func (w *World) Writes() []string {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Clone(w.writes)
}

func (w *World) noteWrite(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes = append(w.writes, what)
}

// Error is the API's refusal.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

type errorReply struct {
	Error *Error `json:"error"`
}

func refuse(rw http.ResponseWriter, status int, code, message string) {
	answer(rw, status, errorReply{&Error{Code: code, Message: message}})
}

func refuseExpired(rw http.ResponseWriter) {
	rw.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	refuse(rw, http.StatusUnauthorized, "api_key_expired", "This API key has expired.")
}

func answer(rw http.ResponseWriter, status int, body any) {
	rw.Header().Set("Content-Type", "application/json")
	rw.WriteHeader(status)
	_ = json.NewEncoder(rw).Encode(body) // it fails only when the caller has gone
}
