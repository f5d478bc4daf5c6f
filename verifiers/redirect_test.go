package verifiers_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestEvidenceNamesWhereRedirectsEnded(t *testing.T) {
	t.Parallel()
	const asHTML = "Content-Type: text/html"
	moved := func(to string) http.HandlerFunc { return reply(http.StatusFound, "", "Location: "+to) }
	echo := "/api/" + url.PathEscape(secret)
	origin := serve(t, site{
		"/old": moved("/hop"), "/hop": moved("/api;jsessionid=7?token=t"), "/api;jsessionid=7?token=t": ok(`[1]`),
		"/same": moved("/same?v=2"), "/same?v=2": ok(`[1]`), "/echo": moved(echo), echo: ok(`[1]`),
		"/was": moved("/page?token=t"), "/page?token=t": ok(`<li>a</li><a href=/2>Next</a>`, asHTML), "/2": ok(`<li>b</li>`, asHTML),
		"/script": ok(`<script>location = '/page?token=t'</script>`, asHTML),
	})
	const api, page = `{http: {url: "%s", headers: {Key: "${secret:KEY}"}}}`, `{browser: {url: "%s", items: {css: li}, fields: {name: {}}, next: {text: Next}, render: `
	v := newVerifier(t, verifiers.Config{})
	for _, c := range []struct{ source, paths string }{
		{api, "/old /api"}, {api, "/same"}, {api, "/echo /api/[redacted]"},
		{page + "false}}", "/was /page"}, {page + "true}}", "/was /page"}, {page + "true}}", "/script /page"},
	} {
		want := strings.Fields(strings.ReplaceAll(" "+c.paths, " /", " "+origin+"/"))
		t.Run(c.paths, func(t *testing.T) {
			if strings.HasSuffix(c.source, "true}}") {
				chromiumtest.Need(t)
			}
			e := trial.Read(t, v, fmt.Sprintf(c.source, want[0]), "x")
			if !e.Resolved || e.Location != want[0] || !slices.Equal(e.AllLocations(), want) || !e.NamesEveryLocation() || e.Redirects != len(want)-1 {
				t.Errorf("got %s and %q, with %d redirects; want %q. %s", e.Location, e.Locations, e.Redirects, want, e.Detail)
			}
		})
	}
}
