package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/wire"
)

func askSQL(t *testing.T, by client.API, query string) (rpc.SQLResult, error) {
	t.Helper()
	return client.Post[rpc.SQLResult](t.Context(), by, "/v1/sql", rpc.SQLRequest{Query: query})
}

func rowsOf(t *testing.T, by client.API, query string) string {
	t.Helper()
	result, err := askSQL(t, by, query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return string(must.Get(wire.Marshal(result.Rows)))
}

func wantSQLRefused(t *testing.T, by client.API, query string, status int, cause string) {
	t.Helper()
	_, err := askSQL(t, by, query)
	if problem, _ := errors.AsType[*readback.Problem](err); problem == nil || problem.Status != status || !strings.Contains(problem.Detail, cause) {
		t.Errorf("%.200s: got %v, want %d with %q", query, err, status, cause)
	}
}

func TestSQL(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(c *server.Config) { c.ClickHouse, c.EngineLibrary = nil, testkit.EngineLibrary(t) })
	reviewer, agent := s.Token(t, "checker", readback.RoleReviewer), s.Token(t, "maker", readback.RoleAgent)
	tr := newTrial(t, s, "jobs")
	tr.register(0)
	tr.batch("clean", enough, flawless)
	tr.want(readback.Promote, enough)
	other := func(after string) func(*job) {
		return func(j *job) { j.Versions, j.after, j.leftOpen = readback.Versions{"model": "two"}, after, after == "" }
	}
	tr.batch("bad", 2, other("MARKER"))
	tr.batch("locked", 1, other("locked"))
	tr.batch("open", 1, other(""))

	w := &workshop{Server: s}
	s.Apply(t, fmt.Appendf(nil, `{name: hush, sensitive: true, settle: 0s, within: 0s, already_true: accept,
		sources: {job: {http: {url: "%s/clean0"}}}, checks: [{name: done, expect: "job.state == 'done'"}]}`, tr.url))
	hushed := must.Get(s.Admin.Claim(t.Context(), readback.ClaimRequest{Status: readback.StatusDone, Opening: readback.Opening{Contract: "hush", Key: "MARKER"}}, servertest.Patience))
	w.declare(t, s.Admin, hushed.TraceID, "gen_ai.request.model=MARKER")
	tr.batch("MARKER", 1, other("done"))
	erased := must.Get(client.Get[rpc.RunList](t.Context(), s.Admin, "/v1/runs?key=MARKER0")).Runs[0]
	w.declare(t, s.Admin, erased.TraceID, "gen_ai.request.model=MARKER")
	bad := must.Get(client.Get[rpc.RunList](t.Context(), s.Admin, "/v1/runs?key=bad0")).Runs[0]
	w.declare(t, s.Admin, bad.TraceID, "gen_ai.request.model=two", "readback.effect=refund")
	must.Get(s.Admin.Bytes(t.Context(), http.MethodDelete, client.RunPath(erased.ID, "/content"), nil))

	// This comes first, so that the erasure may still be under way.
	t.Run("no content", func(t *testing.T) {
		for _, view := range []string{"spans", "runs", "checks", "sources", "decisions"} {
			if rows := rowsOf(t, reviewer, "SELECT * FROM view_"+view); rows == "[]" || strings.Contains(rows, "MARKER") || strings.Contains(rows, "127.0.0.1") {
				t.Errorf("view_%s has %s", view, rows)
			}
		}
	})
	t.Run("answers", func(t *testing.T) {
		for query, want := range map[string]string{
			"SELECT verdict, count(), countIf(false_done), count(judged_at), count(claimed_at) FROM view_runs WHERE NOT negative GROUP BY ALL ORDER BY ALL; -- all": `[["",1,0,0,0],["REFUTED",2,2,2,2],["UNKNOWN",1,0,1,1],["VERIFIED",42,0,42,42]]`,
			"select COUNT(*), sum(negative), countIf(counts_as = 'VERIFIED' AND registration = 1) from readback.view_runs":                                          `[[86,40,40]]`,
			"SELECT contract, key FROM view_runs WHERE withheld ORDER BY position DESC":                                                                             `[["jobs",""],["hush",""]]`,
			"SELECT id, trace_id, parent_id, agent, versions, claim_status, claim_inferred, state FROM view_runs WHERE key = 'bad0'": fmt.Sprintf(
				`[[%q,%q,"","admin",{"model":"two"},"done",false,"finished"]]`, bad.ID, bad.TraceID),
			"SELECT result, doubt, count() FROM view_checks WHERE run_id IN (SELECT id FROM view_runs WHERE versions['model'] = 'two') GROUP BY ALL ORDER BY ALL": `[["fail","",2],["pass","",1],["unknown","unresolved",1]]`,
			"SELECT name, rung, reason FROM view_sources WHERE NOT resolved":                                                                                      `[["job","http","auth"]]`,
			"SELECT count() FROM view_sources WHERE resolved AND items = 1 AND pages = 1 AND read_at >= opened_at":                                                `[[84]]`,
			"SELECT r.key, span_id, parent_span_id, sender, effects, models FROM view_spans AS s JOIN view_runs AS r USING trace_id WHERE NOT withheld":           `[["bad0","0000000000000003","","admin",["refund"],["two"]]]`,
			"SELECT family, registration, versions, previous, decision, budget, upper_bound < budget, runs > 0 FROM view_decisions ORDER BY leaf":                 `[["jobs",1,{"model":"one"},"","HOLD",0.3,null,0],["jobs",1,{"model":"one"},"HOLD","PROMOTE",0.3,1,1]]`,
			"SELECT c.result FROM view_runs AS r LEFT JOIN view_checks AS c ON c.run_id = r.id WHERE key = 'open0'":                                               `[[null]]`,
			`WITH x AS (SELECT arrayJoin([1, 2]) AS n) SELECT * EXCEPT n, CASE n WHEN 1 THEN '?$1{a:b}' ELSE unhex('ff') END, CAST(n AS Float32) / 0,
				row_number() OVER (ORDER BY n DESC), arrayMap(v -> v + n, [18446744073709551613]), toDateTime(0) + INTERVAL n DAY FROM x ORDER BY n`: `[["?$1{a:b}",null,2,[18446744073709551614],"1970-01-02T00:00:00Z"],["�",null,1,[18446744073709551615],"1970-01-03T00:00:00Z"]]`,
			"SELECT 1 AS version WHERE EXISTS (SELECT 1 AS user FROM view_sources WHERE rung != 'file') GROUP BY version EXCEPT SELECT 2": `[[1]]`,
		} {
			if got := rowsOf(t, reviewer, query); got != want {
				t.Errorf("%s\n got %s\nwant %s", query, got, want)
			}
		}
	})
	t.Run("the manual", func(t *testing.T) {
		manual := string(must.Get(os.ReadFile("../docs/reference/sql.md")))
		sections := regexp.MustCompile(`## (view_\w+)([^#]|#\w)*`).FindAllStringSubmatch(manual, -1)
		if len(sections) != 5 {
			t.Errorf("it has %d views", len(sections))
		}
		for _, section := range sections {
			var got, want []string
			for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\| (\\w+) ").FindAllStringSubmatch(section[0], -1) {
				for name := range strings.SplitSeq(row[1], "`, `") {
					want = append(want, name+" "+row[2])
				}
			}
			for _, c := range must.Get(askSQL(t, reviewer, "SELECT * FROM "+section[1]+" LIMIT 0")).Columns {
				got = append(got, c.Name+" "+regexp.MustCompile(`^(?:LowCardinality\(|Nullable\()*(\w+)`).FindStringSubmatch(c.Type)[1])
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s has\n%v\nand the manual says\n%v", section[1], got, want)
			}
		}
		if got := rowsOf(t, reviewer, regexp.MustCompile("(?s)```sql(.*?)```").FindStringSubmatch(manual)[1]); got != `[["one","done",40],["two","done",2]]` {
			t.Errorf("its example gives %s", got)
		}
	})
	t.Run("the Grafana dashboard", func(t *testing.T) {
		var dashboard struct {
			Panels []struct {
				Title   string
				Targets []struct{ RawSQL string }
			}
		}
		must.OK(t, json.Unmarshal(must.Get(os.ReadFile("../deploy/grafana.json")), &dashboard))
		want := map[string]string{
			"Runs": `[[46]]`, "False done": `[[0.0444`, "Unknown": `[[0.0222`, "Verdicts": `Z",42,2,1]]`, "Agents": `[["jobs","admin","two",5,2,1],`,
			"Decisions": `[["jobs",1,"PROMOTE","",`, "Checks that did not pass": `[["jobs","done",42,1,84]]`, "Sources": `[["jobs","job","http",84,1,`, "Spans": `,1,0,0]`,
		}
		for _, panel := range dashboard.Panels {
			// The plugin expands its macros so. This range and interval hold everything.
			query := regexp.MustCompile(`\$__timeFilter\((\w+)\)`).ReplaceAllString(panel.Targets[0].RawSQL, "$1 >= toDateTime(0) AND $1 <= toDateTime(4000000000)")
			query = regexp.MustCompile(`\$__timeInterval\((\w+)\)`).ReplaceAllString(query, "toStartOfInterval(toDateTime($1), INTERVAL 1500000000 second)")
			if got := rowsOf(t, reviewer, query); want[panel.Title] == "" || !strings.Contains(got, want[panel.Title]) {
				t.Errorf("%s shows %s, want %s", panel.Title, got, want[panel.Title])
			}
			delete(want, panel.Title)
		}
		if len(want) > 0 {
			t.Errorf("it lacks %v", want)
		}
	})
	t.Run("refusals", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "own.csv")
		must.OK(t, os.WriteFile(file, []byte("1\n"), 0o600))
		for query, cause := range map[string]string{
			" ":                                       "empty",
			"SELEC 1":                                 "Syntax error",
			"SELECT nonesuch FROM view_runs":          "nonesuch",
			"SELECT 1; SELECT 2":                      "Multi-statements",
			"SELECT 1) UNION ALL (SELECT 2":           "Syntax error",
			"SELECT record FROM runs":                 "not a view",
			"SELECT 1 FROM nonesuch":                  "not a view",
			"SELECT (1, 1) IN run_links":              "not a view",
			"SELECT query FROM system.processes":      "not a view",
			"SELECT * FROM numbers(1)":                "not a view",
			"SELECT * FROM view(SELECT 1)":            "not a view",
			"SELECT * FROM file('" + file + "')":      "not a view",
			"SELECT * FROM url('" + tr.url + "')":     "not a view",
			"SELECT 1 IN numbers(2)":                  "no function numbers",
			"SELECT file('" + file + "')":             "no function file",
			"SELECT arrayMap(file, ['" + file + "'])": "file is the name",
			"WITH \"fil\\x65\" AS f SELECT '\\'', arrayMap(f, ['" + file + "'])":                         "file is the name",
			"SELECT 1 IN format('CSV', '1')":                                                             "no function format",
			"SELECT * APPLY file FROM (SELECT '" + file + "')":                                           "this syntax",
			"SELECT sum(1) OVER (PARTITION BY hostName())":                                               "no function hostName",
			"SELECT quantile(uptime())(1)":                                                               "no function uptime",
			"SELECT 1 ORDER BY 1 WITH FILL TO uptime()":                                                  "no function uptime",
			"SELECT sum(1) OVER (ROWS uptime() PRECEDING)":                                               "no function uptime",
			"SELECT 1 SETTINGS max_memory_usage = 0":                                                     "SETTINGS",
			"SELECT * FROM (SELECT 1 SETTINGS max_threads = 1)":                                          "SETTINGS",
			"SELECT 1 FORMAT CSV":                                                                        "FORMAT",
			"SELECT 1 INTO OUTFILE '" + file + "'":                                                       "OUTFILE",
			"SELECT count() FROM view_runs GROUP BY key WITH TOTALS":                                     "ROLLUP",
			"DROP VIEW view_runs":                                                                        "only a SELECT",
			"INSERT INTO runs (position) SELECT 1":                                                       "only a SELECT",
			"SELECT arrayJoin(range(100001))":                                                            "100000 rows",
			"SELECT repeat(id, 100) FROM view_runs ARRAY JOIN range(100) AS n":                           "16 MiB",
			"SELECT length(repeat(toString(n), 500000)) FROM (SELECT arrayJoin(range(1000, 2000)) AS n)": "too much memory",
		} {
			wantSQLRefused(t, reviewer, query, http.StatusUnprocessableEntity, cause)
		}
		wantSQLRefused(t, reviewer, "SELECT "+strings.Repeat("1+", 40_000), http.StatusRequestEntityTooLarge, "bytes")
		wantSQLRefused(t, agent, "SELECT 1", http.StatusForbidden, "role agent")
		narrowed := must.Get(client.Post[rpc.NewToken](t.Context(), s.Admin, "/v1/tokens", []byte(`{"name": "narrow", "role": "reviewer", "contracts": ["jobs"]}`)))
		wantSQLRefused(t, client.API{URL: s.URL, Token: narrowed.Secret}, "SELECT 1", http.StatusForbidden, "narrow")
		if got := rowsOf(t, s.Admin, "SELECT count() FROM view_runs"); got != "[[86]]" {
			t.Errorf("afterwards there are %s runs", got)
		}
	})
}
