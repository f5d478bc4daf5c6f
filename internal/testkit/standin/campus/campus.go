// Package campus stands in for a university: Canvas, a student hub, and Outlook behind Microsoft Graph.
// Canvas and Graph follow their documentation, awkward parts included. Start with [New].
package campus

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"

	"github.com/readback/readback/internal/wire"
)

// The credentials that the services accept.
const (
	CanvasToken  = "7~canvas-student-token"
	ClientID     = "3f2a9c1e-client-id"
	ClientSecret = "entra-client-secret"
	RefreshToken = "entra-refresh-first"
)

// pageSize is small, whatever a client asks for, so that short lists have several pages.
const pageSize = 3

// A Reply is an answer that has not been sent yet.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Campus is the three services over one [State].
type Campus struct {
	mu        sync.Mutex
	state     State
	writes    []string
	intercept func(*http.Request, *Reply)
	grants    int
	requests  int
}

// New makes a campus in the given state.
func New(state State) *Campus { return &Campus{state: state} }

// Edit changes the state between two requests.
func (c *Campus) Edit(edit func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.state)
}

// Intercept shows each reply to f, which may alter it or hold it back. Nil stops that.
func (c *Campus) Intercept(f func(*http.Request, *Reply)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = f
}

// Writes lists every request but GET and HEAD, other than those for an access token.
func (c *Campus) Writes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.writes)
}

// Requests counts all requests so far.
func (c *Campus) Requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

func (c *Campus) serve(service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		c.mu.Lock()
		c.requests++
		if r.Method != http.MethodGet && r.Method != http.MethodHead && r.URL.Path != tokenPath {
			c.writes = append(c.writes, r.Method+" "+r.URL.Path)
		}
		service.ServeHTTP(recorded, r)
		intercept := c.intercept
		c.mu.Unlock()

		reply := Reply{recorded.Code, recorded.Header(), recorded.Body.Bytes()}
		if intercept != nil {
			intercept(r, &reply)
		}
		maps.Copy(w.Header(), reply.Header)
		w.WriteHeader(reply.Status)
		_, _ = w.Write(reply.Body) // the client may have gone
	})
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, prefix string, value any) {
	body, err := wire.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(append([]byte(prefix), body...)) // a recorder cannot fail
}

// pageOf gives a page, counted from 0, and whether another follows.
func pageOf[T any](items []T, page int) ([]T, bool) {
	from := min(max(page, 0)*pageSize, len(items))
	to := min(from+pageSize, len(items))
	return items[from:to], to < len(items)
}

// bookmark spells a page's number so that a client cannot count on from it.
func bookmark(page int) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.Itoa(page)))
}

// bookmarked undoes [bookmark]. Anything else is the first page.
func bookmarked(mark string) int {
	text, _ := base64.RawURLEncoding.DecodeString(mark)
	page, _ := strconv.Atoi(string(text))
	return page
}

// linkTo is the request's own address with one parameter set.
func linkTo(r *http.Request, param, value string) string {
	query := r.URL.Query()
	query.Set(param, value)
	return "http://" + r.Host + r.URL.Path + "?" + query.Encode()
}
