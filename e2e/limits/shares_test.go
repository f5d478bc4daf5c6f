package limits

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// With -full-size, the ledger has its default cap and each opening 900 KB of params. Otherwise both are a thirtieth of that.
func TestAFloodOfOpeningsStopsOnlyItsOwnToken(t *testing.T) {
	t.Parallel()
	params, memory := 30<<10, 4*mib
	if *fullSize {
		params, memory = 900<<10, 0
	}
	var config server.Config
	g := newRig(t, func(c *server.Config) { c.MaxMemory = memory; config = *c })
	var slots atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/watched" {
			slots.Add(1)
		}
		reply(w, `{"done": false}`)
	}))
	t.Cleanup(site.Close)
	const text = "{name: %[1]s, %[3]s, settle: 0s, within: 0s, sources: {s: {http: {url: '%[2]s/%[1]s'}}}, checks: [{name: c, expect: s.done}]}"
	g.Apply(t, fmt.Appendf(nil, text, "bulky", site.URL, "params: {text: string}, deadline: 24h"))
	opening := func(key string) string {
		return fmt.Sprintf(`{"contract":"bulky","key":%q,"params":{"text":%q}}`, key, strings.Repeat("x", params))
	}
	flooder, other := g.as(t, "flooder", readback.RoleAgent), g.as(t, "other", readback.RoleAgent)

	var opened []readback.RunID
	for i := range 120 {
		if got := flooder.overHTTP(t, "POST /v1/runs", opening(fmt.Sprint(i))); got.status == http.StatusOK {
			opened = append(opened, runOf(got).ID)
		} else {
			got.want(t, "an opening past the share", 429, "its share of the unfinished")
		}
	}
	if len(opened) < 85 || len(opened) > 105 {
		t.Fatalf("a lone token opened %d runs, where about 110 fit", len(opened))
	}
	flooder.overNATS(rpc.SubjectOpen, opening("nats")).want(t, "over NATS", 429, "its share")
	flooder.overMCP(t, "open_run", opening("mcp")).want(t, "over MCP", 200, `"readback/retry_after":1`)
	g.Apply(t, fmt.Appendf(nil, text, "watched", site.URL, "schedule: {cron: '@every 1s'}"))

	othersGoOn := func(when string) {
		t.Helper()
		other.overHTTP(t, "POST /v1/runs", opening(when)).want(t, "another token's opening "+when, 200, `"open"`)
		other.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("plain", when, "")).want(t, "another token's claim "+when, 200, "VERIFIED")
		other.overHTTP(t, "GET /readyz", "").want(t, "the probe "+when, 200, "ready")
		before := slots.Load()
		must.Eventually(t, "a slot was read "+when, func() bool { return slots.Load() > before })
	}
	restart := func() {
		g.Close()
		next := servertest.Start(t, func(c *server.Config) { *c = config })
		g.Server, flooder.Server, other.Server = next, next, next
	}
	othersGoOn("beside the flood")
	g.overHTTP(t, "GET /metrics", "").want(t, "the metrics", 200, `readback_token_memory_bytes{token="flooder"}`)
	restart()
	flooder.overHTTP(t, "POST /v1/runs", opening("again")).want(t, "after a restart", 429, "its share")
	flooder.overHTTP(t, "POST /v1/claims?wait=1m", fmt.Sprintf(`{"run":%q,"status":"failed"}`, opened[0])).want(t, "its own claim", 200, "REFUTED")
	othersGoOn("after a restart")

	g.overHTTP(t, "DELETE /v1/tokens/flooder", "").want(t, "revoking", 200, "revoked_at")
	restart()
	for _, id := range opened[1:] {
		if run := g.Finished(t, id); *run.Verdict != readback.Refuted || run.Revoked != "flooder" || !strings.Contains(run.Summary, "flooder was revoked") {
			t.Fatalf("%s, ended by %q: %s", run.Verdict, run.Revoked, run.Summary)
		}
	}
	g.stats(t)
	must.Eventually(t, "the memory was given back", func() bool {
		return !strings.Contains(g.overHTTP(t, "GET /metrics", "").body, `{token="flooder"}`)
	})
	othersGoOn("after revoking")
	if open := must.Get(client.Get[rpc.RunList](t.Context(), g.Admin, "/v1/runs?state=open")).Runs; len(open) != 3 {
		t.Errorf("%d runs are open, and the other token has 3", len(open))
	}
}

func TestAFullLedgerIsNotReady(t *testing.T) {
	t.Parallel()
	g := newRig(t, func(c *server.Config) { c.MaxMemory = 100 << 10 })
	agent := g.as(t, "agent", readback.RoleAgent)
	open := func(by *rig, key any) answer {
		return by.overHTTP(t, "POST /v1/runs", fmt.Sprintf(`{"contract":"plain","key":"%s %v"}`, by.name, key))
	}
	// Only admins can take what is left for newcomers.
	for i := range 3 {
		admin := g.as(t, fmt.Sprint("admin-", i), readback.RoleAdmin)
		for key := 0; open(admin, key).status == http.StatusOK; key++ {
			if key > 200 {
				t.Fatal("the ledger took more than its memory holds")
			}
		}
	}
	open(agent, 0).want(t, "an opening", 503, "unfinished and unstored")
	g.overHTTP(t, "GET /readyz", "").want(t, "the probe", 503, "no agent can open")
	g.Apply(t, []byte(`{name: watch, schedule: {cron: '@daily'}, sources: {s: {file: {path: /none, as: text}}}, checks: [{name: c, expect: s.exists}]}`))
	g.overHTTP(t, "POST /v1/monitors/watch/run", "").want(t, "a slot", 202, "")
	g.overHTTP(t, "DELETE /v1/tokens/admin-0", "").want(t, "revoking", 200, "")
	must.Eventually(t, "the server was ready", func() bool { return g.overHTTP(t, "GET /readyz", "").status == http.StatusOK })
	open(agent, 0).want(t, "the opening again", 200, "")
}
