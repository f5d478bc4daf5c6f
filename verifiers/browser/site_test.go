package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/secrets"
	_ "github.com/readback/readback/internal/testkit/seed" // makes property tests repeatable
	"github.com/readback/readback/verifiers/reading"
)

var shared *Pool

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "vault")
	if err != nil {
		panic(err)
	}
	shared = NewPool(Config{Size: 2, Timeout: time.Minute, Vault: secrets.Files(folder)})
	status := m.Run()
	shared.Close()
	_ = os.RemoveAll(folder)
	os.Exit(status)
}

const (
	// frame gives pages a list, and add to fill it.
	frame = `<!doctype html><ul id=list></ul><script>const add = (...names) => names.forEach(n => list.insertAdjacentHTML('beforeend', '<li>' + n + '</li>'))</script>`
	// plainList reads that list.
	plainList = `items: {role: listitem}, fields: {name: {}}, empty: {text: Nothing here}`
)

// site serves pages by path and query, and notes every request.
type site struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
}

// newSite takes a page to be HTML, "STATUS body" or "-> address".
func newSite(t *testing.T, pages map[string]string) *site {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		page, ok := pages[r.URL.RequestURI()]
		status := http.StatusOK
		if target, redirects := strings.CutPrefix(page, "-> "); redirects {
			http.Redirect(w, r, target, http.StatusFound)
			return
		}
		if _, err := fmt.Sscanf(page, "%d ", &status); err == nil {
			page = page[4:]
		} else if !ok {
			status = http.StatusNotFound
		}
		if strings.HasSuffix(r.URL.Path, ".js") {
			w.Header().Set("Content-Type", "text/javascript")
		}
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, page)
	})
}

func serve(t *testing.T, handle http.HandlerFunc) *site {
	t.Helper()
	chromiumtest.Need(t)
	s := &site{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.Path)
		s.mu.Unlock()
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		handle(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) asked() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.requests, "\n")
}

// outcome is a read's evidence, with its rows' names joined by spaces.
type outcome struct {
	readback.Evidence
	names string
	err   error
}

func read(t *testing.T, pool *Pool, address, spec string) outcome {
	t.Helper()
	c, err := contract.Format{Rung.Rung}.Parse("t.yaml", fmt.Appendf(nil, "name: t\nsources:\n  rows:\n    browser: {url: %q, %s}\nchecks: [{name: c, expect: size(rows) > 0}]", address, spec))
	if err != nil {
		t.Fatal(err)
	}
	source := c.Sources()[0]
	reads, err := source.Plan(contract.Facts{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	meter := &reading.Meter{NeedRoom: func() error { return nil }}
	value, err := pool.Read(t.Context(), reading.Job{Source: source, Read: reads[0], Meter: meter})
	o := outcome{err: err}
	meter.Report(&o.Evidence)
	var rows []struct{ Name string }
	if err := json.Unmarshal(value.JSON(), &rows); err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		o.names = strings.TrimSpace(o.names + " " + row.Name)
	}
	return o
}

func (o outcome) wantRows(t *testing.T, names string) {
	t.Helper()
	if o.err != nil || o.names != names {
		t.Errorf("read %q, %v; want %q", o.names, o.err, names)
	}
}

func (o outcome) wantUnresolved(t *testing.T, reason readback.Reason, words string) {
	t.Helper()
	if reasonOf(o.err) != reason || !strings.Contains(fmt.Sprint(o.err), words) {
		t.Errorf("read %q, %s: %v; want %s with %q", o.names, reasonOf(o.err), o.err, reason, words)
	}
}
