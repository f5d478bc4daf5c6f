package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/receipts"
)

// A clinic is a server with a plain contract and a sensitive one, whose sources echo their param.
type clinic struct {
	office
	t      *testing.T
	config server.Config
	agent  caller
}

func newClinic(t *testing.T, option func(*server.Config)) *clinic {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		padding := 0
		if r.URL.Path == "/large" {
			padding = 40 << 10
		}
		fmt.Fprintf(w, `{"id":%q,"padding":%q}`, r.URL.Query().Get("id"), strings.Repeat(" ", padding))
	}))
	t.Cleanup(site.Close)
	c := &clinic{t: t}
	c.Server = servertest.Start(t, option, func(config *server.Config) { c.config = *config })
	for name, sensitive := range map[string]bool{"plain": false, "chart": true} {
		c.Apply(t, fmt.Appendf(nil, `{name: %s, sensitive: %t, params: {id: string}, settle: 0s, within: 0s, already_true: accept, forbid: [purge],
  allow: [{operation: write, origin: "https://clinic.example", object: "chart/{id}"}],
  sources: {small: {http: {url: "%[3]s/{?id}"}}, large: {http: {url: "%[3]s/large{?id}"}}},
  checks: [{name: same, expect: "small.id == params.id && large.id == params.id"}]}`, name, sensitive, site.URL))
	}
	c.agent = c.caller(t, "agent", readback.RoleAgent)
	return c
}

func (c *clinic) granted(name string, role readback.Role) caller {
	token, err := client.Post[rpc.NewToken](c.t.Context(), c.Admin, "/v1/tokens", rpc.TokenRequest{Name: name, Role: role, Grants: []string{"chart"}})
	must.OK(c.t, err)
	return caller{API: client.API{URL: c.URL, Token: token.Secret}}
}

func (c *clinic) admin() caller { return caller{API: c.Admin} }

func markedOpening(contract, marker string) string {
	return fmt.Sprintf(`{"contract":%q,"key":%[2]q,"params":{"id":%[2]q}}`, contract, marker)
}

// open puts the marker into a run's key, params, allowance, effects, choices and spans.
func (c *clinic) open(contract, marker string) readback.Run {
	c.t.Helper()
	run, err := client.Post[readback.Run](c.t.Context(), c.agent.API, "/v1/runs", []byte(markedOpening(contract, marker)))
	must.OK(c.t, err)
	c.want(c.agent, "POST "+client.RunPath(run.ID, "/effects"),
		fmt.Sprintf(`{"key":%q,"operation":"write","origin":"https://clinic.example","object":"chart/%[1]s"}`, marker), 200, "allow")
	c.want(c.agent, "POST "+client.RunPath(run.ID, "/choices"), fmt.Sprintf(`{"key":%q,"operation":"click"}`, marker), 200, "escalate")
	must.OK(c.t, servertest.SendToolSpan(c.URL, c.agent.Token, run.TraceID, marker))
	return run
}

func (c *clinic) finish(run readback.Run, marker string) readback.Run {
	c.t.Helper()
	claim := readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone, Output: fmt.Appendf(nil, `{"said":%q}`, marker)}
	run, err := c.agent.Claim(c.t.Context(), claim, servertest.Patience)
	if err != nil || run.Verdict == nil || *run.Verdict != readback.Verified {
		c.t.Fatalf("%s: %v", run.Summary, err)
	}
	return run
}

func reviewJSON(run readback.Run, action, note string) string {
	return fmt.Sprintf(`{"action":%q,"receipt":%q,"note":%q}`, action, run.Receipts[len(run.Receipts)-1].Digest, note)
}

func (c *clinic) want(by caller, target, body string, status int, text string) string {
	c.t.Helper()
	got := by.call(c.t, target, body)
	if got.status != status || !strings.Contains(got.body, text) {
		c.t.Errorf("%s: got %d %.300s, want %d with %q", target, got.status, got.body, status, text)
	}
	return got.body
}

var (
	listPaths = []string{"/v1/runs", "/v1/reviews/queue", "/v1/choices/unlabelled", "/v1/families"}
	runPaths  = []string{"", "/subject", "/receipt", "/spans", "/evidence/small", "/evidence/large", "/evidence/large?n=1", "/pack", "/prov", "/openlineage"}
)

func (c *clinic) hidden(by caller, run readback.Run, marker string) {
	c.t.Helper()
	paths := append([]string{"/v1/traces/" + run.TraceID}, listPaths...)
	for _, path := range runPaths {
		paths = append(paths, client.RunPath(run.ID, path))
	}
	for _, path := range paths {
		if got := by.call(c.t, "GET "+path, ""); strings.Contains(got.body, marker) || got.status >= 500 {
			c.t.Errorf("%s gives %d %.300s", path, got.status, got.body)
		}
	}
}

// holders names the tables and the files that have the marker. It also names the replaced parts that are still on disk.
func (c *clinic) holders(marker string) (places []string, oldParts []string) {
	c.t.Helper()
	ctx := c.t.Context()
	must.OK(c.t, c.Service.Ledger.Sync(ctx))
	conn, err := clickhouse.Open(c.config.ClickHouse)
	must.OK(c.t, err)
	defer conn.Close()
	var tables []string
	must.OK(c.t, conn.QueryRow(ctx, "SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase()").Scan(&tables))
	for _, table := range tables {
		var rows uint64
		must.OK(c.t, conn.QueryRow(ctx, "SELECT countIf(position(toString(tuple(*)), ?) > 0) FROM "+table+" SETTINGS apply_deleted_mask = 0", marker).Scan(&rows))
		if rows > 0 {
			places = append(places, table)
		}
	}
	must.OK(c.t, conn.QueryRow(ctx, `SELECT groupArray(concat(table, '/', name, ': ', removal_state)) FROM system.parts WHERE database = currentDatabase()
		AND table IN ('runs', 'evidence', 'spans', 'edges') AND NOT active`).Scan(&oldParts))
	must.OK(c.t, filepath.WalkDir(c.config.Data, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(marker)) { // files come and go
			places = append(places, path)
		}
		return nil
	}))
	return places, oldParts
}

func (c *clinic) awaitGone(marker string, oldPartsToo bool) {
	c.t.Helper()
	for saw := range must.Poll(c.t, "the marker and the replaced parts are gone") {
		places, oldParts := c.holders(marker)
		if len(places) == 0 && (len(oldParts) == 0 || !oldPartsToo) {
			return
		}
		saw([]any{places, oldParts})
	}
}

func (c *clinic) restart() {
	c.Restart(c.t)
	c.agent.URL = c.URL
}

func (c *clinic) verifies(run readback.Run, subject string) {
	c.t.Helper()
	bundle, key := c.want(c.admin(), "GET "+client.RunPath(run.ID, "/receipt"), "", 200, ""), c.want(c.admin(), "GET /v1/public-key", "", 200, "")
	verified, err := receipts.Verify([]byte(bundle), []byte(key))
	must.OK(c.t, err)
	must.OK(c.t, verified.CheckSubject([]byte(subject)))
}

func TestSensitiveContent(t *testing.T) {
	t.Parallel()
	const marker = "zq7patient4711"
	c := newClinic(t, func(*server.Config) {})
	doctor, root := c.granted("doctor", readback.RoleReviewer), c.granted("root", readback.RoleAdmin)
	reviewer := c.caller(t, "reviewer", readback.RoleReviewer)
	c.want(c.admin(), "POST /v1/tokens", `{"name":"typo","role":"agent","grants":["chrat"]}`, 404, "chrat")

	announced := c.agent.subscribe(t, "readback.receipts.agent.>")
	run, unfinished := c.finish(c.open("chart", marker), marker), c.open("chart", marker+"-open")
	if data := announced().Data; bytes.Contains(data, []byte(marker)) {
		t.Errorf("announced %s", data)
	}
	path := client.RunPath(run.ID, "")
	c.want(reviewer, "POST "+path+"/reviews", reviewJSON(run, "confirm", ""), 403, "grant")
	c.want(doctor, "POST "+path+"/reviews?wait=1m", reviewJSON(run, "reread", marker), 200, marker)
	c.want(c.admin(), "POST /v1/contracts/chart/calibrate", "", 403, "grant")
	c.want(root, "POST /v1/contracts/chart/calibrate", "", 200, `"runs":1`)
	for _, by := range []caller{c.admin(), reviewer, c.agent} {
		c.hidden(by, run, marker)
	}
	for _, list := range listPaths {
		if body := c.want(doctor, "GET "+list, "", 200, ""); strings.Contains(body, marker) {
			t.Errorf("%s shows %s", list, body)
		}
	}
	if places, _ := c.holders(marker); len(places) > 0 {
		t.Errorf("the marker is in the clear in %v", places)
	}

	keyFile := c.Dir.Path("keys/content.key")
	key, err := os.ReadFile(keyFile)
	must.OK(t, err)
	c.Close()
	must.OK(t, os.Remove(keyFile))
	quiet := c.config
	quiet.Log = slog.New(slog.DiscardHandler)
	if s, err := server.Start(t.Context(), quiet); err == nil {
		s.Close()
		t.Error("it started with another key")
	} else if !strings.Contains(err.Error(), "keys/content.key") {
		t.Errorf("with another key: %v", err)
	}
	must.OK(t, os.WriteFile(keyFile, key, 0o600))
	c.restart()
	doctor.URL = c.URL
	for _, more := range []string{"", "/subject", "/evidence/small", "/evidence/large", "/evidence/large?n=1"} {
		c.want(doctor, "GET "+path+more, "", 200, marker)
	}
	c.verifies(run, c.want(doctor, "GET "+path+"/subject", "", 200, ""))
	c.want(c.agent, "POST /v1/runs", markedOpening("chart", marker), 200, string(run.ID))
	c.finish(unfinished, marker)

	must.OK(t, servertest.SendToolSpan(c.URL, c.agent.Token, run.TraceID, "purge"))
	c.want(doctor, "GET "+path, "", 200, `"verdict":"REFUTED"`)
	c.want(c.admin(), "DELETE "+path+"/content", "", 200, `"erased":true`)
	c.hidden(doctor, run, marker)
}

func TestErasure(t *testing.T) {
	t.Parallel()
	const marker, kept = "zq7forget0815", "zq7keep0816"
	c := newClinic(t, func(*server.Config) {})
	run, other := c.open("plain", marker), c.finish(c.open("plain", kept), kept)
	path := client.RunPath(run.ID, "")
	c.want(c.admin(), "DELETE "+path+"/content", "", 409, "once it has its receipt")
	must.OK(t, c.Service.Store.InsertEdges(t.Context(), []prov.Edge{{
		From: prov.KindDatum.Node(marker), Relation: "wasDerivedFrom", To: prov.KindDatum.Node("input"), By: "agent", Within: prov.KindTrace.Node(run.TraceID),
	}}))
	run = c.finish(run, marker)
	c.want(c.admin(), "POST "+path+"/reviews?wait=1m", reviewJSON(run, "reread", marker), 200, marker)
	run = c.Finished(t, run.ID)
	subject, families := c.want(c.admin(), "GET "+path+"/subject", "", 200, marker), c.want(c.admin(), "GET /v1/families", "", 200, "")
	places, _ := c.holders(marker)
	for _, table := range []string{"runs", "evidence", "spans", "edges"} {
		if !strings.Contains(fmt.Sprint(places), table) {
			t.Errorf("before erasure the search finds the marker in %v, and not in %s", places, table)
		}
	}

	// The restart comes before the disks are clean, so the next writer must take that up.
	for range 2 {
		c.want(c.admin(), "DELETE "+path+"/content", "", 200, "erased")
	}
	c.hidden(c.admin(), run, marker)
	c.restart()
	c.awaitGone(marker, true)
	c.verifies(run, subject)
	c.want(c.admin(), "GET /v1/families", "", 200, families)
	c.want(c.admin(), "GET /v1/stats", "", 200, `"runs":2,"receipts":3`)
	c.want(c.admin(), "GET "+client.RunPath(other.ID, "/evidence/large"), "", 200, kept)
	c.want(c.admin(), "GET "+client.RunPath(other.ID, "/spans"), "", 200, kept)
	c.want(c.admin(), "GET "+path+"/subject", "", 410, "erased")
	c.want(c.admin(), "GET "+path+"/evidence/large", "", 410, "erased")
	c.want(c.admin(), "POST "+path+"/reviews", reviewJSON(run, "reread", ""), 410, "erased")
	c.want(c.admin(), "POST /v1/contracts/plain/calibrate", "", 200, `"erased":1`)
	c.want(c.agent, "POST /v1/runs", markedOpening("plain", marker), 410, "stays used")
	c.want(c.admin(), "POST /v1/runs", markedOpening("plain", marker), 409, "another token")

	// What comes late can still refute the run, and brings no content back.
	must.OK(t, servertest.SendToolSpan(c.URL, c.agent.Token, run.TraceID, marker))
	c.want(c.admin(), "POST "+path+"/reviews", reviewJSON(run, "confirm", marker), 200, "VERIFIED")
	must.OK(t, servertest.SendToolSpan(c.URL, c.agent.Token, run.TraceID, "purge"))
	c.want(c.admin(), "GET "+path, "", 200, `"verdict":"REFUTED"`)
	c.verifies(run, subject)
	if places, _ := c.holders(marker); len(places) > 0 {
		t.Errorf("the marker is back in %v", places)
	}
}

func TestRetentionUnderLoad(t *testing.T) {
	t.Parallel()
	const marker = "zq7expire0817"
	clock := clockwork.NewFakeClockAt(time.Now())
	c := newClinic(t, func(config *server.Config) { config.Retention, config.Clock = 10*time.Minute, clock })
	old, unfinished := c.finish(c.open("plain", marker), marker), c.open("plain", "unfinished")
	clock.Advance(6 * time.Minute)
	young := c.finish(c.open("plain", "young"), "young")

	// Under steady commits the ordinary purge seldom finds the journal empty.
	ctx, cancel := context.WithTimeout(t.Context(), 2*servertest.Patience)
	var load sync.WaitGroup
	defer load.Wait()
	defer cancel()
	load.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := c.agent.Bytes(ctx, http.MethodPost, "/v1/runs", []byte(markedOpening("plain", fmt.Sprint(i)))); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	clock.Advance(6 * time.Minute)
	c.awaitGone(marker, false)
	c.want(c.admin(), "GET "+client.RunPath(old.ID, ""), "", 200, `"erased":true`)
	c.want(c.admin(), "GET "+client.RunPath(young.ID, ""), "", 200, `"key":"young"`)
	c.want(c.admin(), "GET "+client.RunPath(unfinished.ID, ""), "", 200, `"key":"unfinished"`)
}

func TestNothingEscapesBySideDoors(t *testing.T) {
	t.Parallel()
	const marker, secret, kept = "zq7side0818", "zq7side0819", "zq7side0820"
	const stray = "readback.run=00000000-0000-4000-8000-000000000001"
	c := newClinic(t, func(*server.Config) {})
	w := &workshop{Server: c.Server}
	absent := func(marker string) {
		t.Helper()
		if places, _ := c.holders(marker); len(places) > 0 {
			t.Errorf("%s is in %v", marker, places)
		}
	}
	joining := func(contract, trace string) string {
		return fmt.Sprintf(`{"contract":%q,"key":"joins","params":{"id":"x"},"trace_id":%q}`, contract, trace)
	}
	c.want(c.agent, "POST /v1/runs", joining("chart", strings.Repeat("4", 32)), 422, "take no trace_id")
	w.declare(t, c.agent.API, c.open("chart", secret).TraceID, stray, "readback.generated="+secret, "gen_ai.request.model="+secret)
	absent(secret)

	run, other := c.finish(c.open("plain", marker), marker), c.finish(c.open("plain", "other"), "other")
	path := client.RunPath(run.ID, "")
	w.declare(t, c.agent.API, run.TraceID, stray, "readback.generated="+marker, "gen_ai.request.model="+marker)
	w.declare(t, c.agent.API, other.TraceID, stray, "readback.generated="+kept+"-elsewhere")
	w.declare(t, c.agent.API, run.TraceID, "readback.run="+string(other.ID), "gen_ai.request.model="+kept)
	export := fmt.Sprintf(`{"eventTime":"2027-01-02T03:04:05Z","producer":"p","schemaURL":"s","run":{"runId":%q},
		"job":{"namespace":"readback","name":"plain"},"inputs":[{"namespace":"https://clinic.example","name":"/%s"}]}`, run.ID, marker)
	c.want(c.agent, "POST /api/v1/lineage", export, 200, "")
	c.want(c.admin(), "DELETE "+path+"/content", "", 200, "erased")
	c.awaitGone(marker, false)
	c.want(c.admin(), "GET "+client.RunPath(other.ID, "/spans"), "", 200, kept)
	c.want(c.admin(), "GET /v1/lineage?id="+kept+"-elsewhere", "", 200, kept)

	c.want(c.agent, "POST /api/v1/lineage", export, 200, "")
	w.declare(t, c.agent.API, run.TraceID, stray, "readback.generated="+marker)
	w.declare(t, c.agent.API, run.TraceID, "readback.effect="+marker)
	c.want(c.admin(), "GET "+path, "", 200, `"verdict":"REFUTED"`)
	absent(marker)
	c.want(c.agent, "POST /v1/runs", joining("plain", run.TraceID), 409, "use a new trace")

	// This stands for a span that was on its way to the store during the first erasure.
	must.OK(t, c.Service.Store.InsertSpans(t.Context(), []prov.Span{{
		TraceID: run.TraceID, SpanID: "00000000000000ff", Name: marker, Sender: "agent", Start: run.OpenedAt, End: run.OpenedAt,
	}}))
	c.want(c.admin(), "DELETE "+path+"/content", "", 200, "erased")
	c.awaitGone(marker, false)
}

func TestAKeyOfASensitiveRunIsNotGivenAway(t *testing.T) {
	t.Parallel()
	const key = "patient-17"
	c := newClinic(t, func(*server.Config) {})
	prober, named := c.caller(t, "prober", readback.RoleAgent), record.IDOf("chart", key)
	open := func(by caller, key string) readback.Run {
		return must.Get(client.Post[readback.Run](t.Context(), by.API, "/v1/runs", []byte(markedOpening("chart", key))))
	}
	first := c.finish(c.open("chart", key), key)
	c.want(c.admin(), "GET "+client.RunPath(named, ""), "", 200, string(first.ID))
	c.want(c.admin(), "GET /v1/runs?q=chart/"+key, "", 200, string(first.ID))
	c.want(c.admin(), "GET /v1/lineage?id=chart/"+key, "", 200, string(first.ID))
	c.want(prober, "GET "+client.RunPath(named, ""), "", 404, "no run")
	c.want(c.granted("doctor", readback.RoleAgent), "POST /v1/runs", markedOpening("chart", key), 409, "another token")

	used, unused := open(prober, key), open(prober, "patient-18")
	if used.ID == first.ID || used.ID == named || unused.ID == record.IDOf("chart", "patient-18") {
		t.Errorf("the ids %s and %s show which key was in use", used.ID, unused.ID)
	}
	if open(prober, key).ID != used.ID || open(c.agent, key).ID != first.ID {
		t.Error("an opening that was sent again gave another run")
	}
	c.want(prober, "GET "+client.RunPath(named, ""), "", 200, string(used.ID))
	c.want(c.admin(), "GET "+client.RunPath(named, ""), "", 409, string(used.ID))
	c.want(c.admin(), "DELETE "+client.RunPath(first.ID, "/content"), "", 200, "")
	c.want(c.agent, "POST /v1/runs", markedOpening("chart", key), 410, "stays used")
}
