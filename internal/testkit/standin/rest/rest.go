// Package rest is what the stand-ins for JSON APIs have in common.
package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
)

// Object is a JSON object.
type Object = map[string]any

// PageSize is small, so that short lists have several pages.
const PageSize = 2

// Desk takes requests one at a time, and turns away and records each write.
type Desk struct {
	mu     sync.Mutex
	writes []string
}

// Do runs f between requests. It is how a stand-in's state is changed while it serves.
func (d *Desk) Do(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

// Writes lists the requests that were not reads.
func (d *Desk) Writes() (writes []string) {
	d.Do(func() { writes = slices.Clone(d.writes) })
	return writes
}

// Serve answers a read with the status and body that read gives.
func (d *Desk) Serve(w http.ResponseWriter, r *http.Request, read func(http.Header, *http.Request) (int, any)) {
	d.Do(func() {
		if r.Method != http.MethodGet {
			d.writes = append(d.writes, r.Method+" "+r.URL.Path)
			Answer(w, http.StatusMethodNotAllowed, Object{"error": "This stand-in only reads."})
			return
		}
		status, body := read(w.Header(), r)
		Answer(w, status, body)
	})
}

// Answer sends JSON.
func Answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only when the caller has gone
}

// PageNumber is the request's page, counted from 1.
func PageNumber(r *http.Request) int {
	page, _ := strconv.Atoi(r.URL.Query().Get("page")) // anything else is the first page
	return max(page, 1)
}

// Page cuts out the page that r asks for, and links to the next one at path.
func Page(header http.Header, r *http.Request, path string, all []Object) []Object {
	page, query := PageNumber(r), r.URL.Query()
	if page*PageSize < len(all) {
		query.Set("page", strconv.Itoa(page+1))
		header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, path, query.Encode()))
	}
	return append([]Object{}, all[min((page-1)*PageSize, len(all)):min(page*PageSize, len(all))]...)
}
