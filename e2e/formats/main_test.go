// Package formats keeps what each released version stored, and tests that this one opens all of it.
package formats

import (
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

var write = flag.String("write", "", "keep this version's formats under this new name in testdata, such as v1")

// The files of a version.
const (
	folderFile   = "folder.tar.zst"
	backupFile   = "backup.tar.zst"
	receiptFile  = "receipt.json"
	packFile     = "pack.zip"
	expectedFile = "expected.json"
)

// shopURL is in the stored contracts for good, so it can have no port of the day. The shop answers as its proxy.
const shopURL = "http://shop.example"

func TestMain(m *testing.M) { testkit.Main(m) }

// shop has every order as paid, except those whose names say otherwise.
func shop(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch id := r.URL.Query().Get("id"); {
	case r.URL.Path == "/prices":
		fmt.Fprint(w, `[{"id":1,"cents":250},{"id":2,"cents":990}]`)
	case id == "unknown":
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Path == "/invoice": // too large to stay inside a run's record
		fmt.Fprintf(w, `{"id":%q,"text":%q}`, id, strings.Repeat("é ", 12<<10))
	default:
		fmt.Fprintf(w, `{"id":%q,"paid":%t}`, id, id != "refuted")
	}
}

// embedded is the settings of a server that has both stores in its folder.
func embedded(t *testing.T, data string) server.Config {
	return server.Config{Data: data, EngineLibrary: testkit.EngineLibrary(t), Log: slog.New(slog.DiscardHandler)}
}

func start(t *testing.T, at server.Config, clock clockwork.Clock) *servertest.Server {
	site := httptest.NewServer(http.HandlerFunc(shop))
	t.Cleanup(site.Close)
	proxy, err := url.Parse(site.URL)
	must.OK(t, err)
	return servertest.Start(t, func(c *server.Config) {
		c.Verifiers.Proxy = proxy
		c.Data, c.ClickHouse, c.EngineLibrary, c.Clock, c.Name = at.Data, at.ClickHouse, at.EngineLibrary, clock, "fixture"
	})
}
