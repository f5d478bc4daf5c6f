package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/audit"
)

// endpointSamples is how often each endpoint is timed. The median counts.
const endpointSamples = 9

// timedElsewhere has the operations that the store's size is not the measure of, with the benchmark that times each.
var timedElsewhere = map[string]string{"POST /mcp": "large/contracts", "POST /v1/traces": "large/trace"}

// A tour calls each operation of the API, and keeps count of those that it has called.
type tour struct {
	*trial
	called []string
}

// call times an operation, named as in the OpenAPI document and perhaps with a query.
// For each sample, values gives the body, the text that the reply must hold, and what stands for each {name}.
func (t *tour) call(operation string, goal float64, values func(i int) (body, want string, names []any)) {
	bare, _, _ := strings.Cut(operation, "?")
	t.called = append(t.called, bare)
	method, pattern, _ := strings.Cut(operation, " ")
	t.median(operation, goal, endpointSamples, func(i int) error {
		body, want, names := values(i)
		path := pattern
		for _, value := range names {
			before, _, _ := strings.Cut(path, "{")
			_, after, _ := strings.Cut(path, "}")
			path = before + fmt.Sprint(value) + after
		}
		return t.answers(want, method, path, body)
	})
}

// same is call with the same request each time.
func (t *tour) same(operation string, goal float64, body, want string, names ...any) {
	t.call(operation, goal, func(int) (string, string, []any) { return body, want, names })
}

func largeEndpoints(within *trial, n int) {
	t := &tour{trial: within}
	t.readRuns(n)
	t.readLists(n)
	t.readLog()
	t.commands(n)
	t.write()
	t.prepare(t.checkComplete)
	t.restart(inProportion)
}

func (t *tour) readRuns(n int) {
	for _, c := range [][2]string{
		{"", "receipts"}, {"/evidence/{source}", "succeeded"}, {"/receipt", "dsseEnvelope"}, {"/subject", "salt"}, {"/spans", "invoke_agent"},
		{"/graph", "summary/"}, {"/prov", "summary/"}, {"/openlineage", "START"}, {"/pack", "PK"},
	} {
		t.call("GET /v1/runs/{id}"+c[0], steady, func(int) (string, string, []any) {
			return "", c[1], []any{t.filledID(t.random.IntN(n)), "refunds"}[:1+strings.Count(c[0], "{")]
		})
	}
	// Only a browser's reads have attachments, so this is the lookup of one that is not there.
	const attachment = "GET /v1/runs/{id}/evidence/{source}/{attachment}"
	t.called = append(t.called, attachment)
	t.median(attachment+" (absent)", steady, endpointSamples, func(int) error {
		err := t.answers("", http.MethodGet, client.RunPath(t.filledID(t.random.IntN(n)), "/evidence/refunds/screenshot.jpg"), "")
		if problem, refused := errors.AsType[*readback.Problem](err); refused && problem.Status == http.StatusNotFound {
			return nil
		}
		return errors.Join(errors.New("it should not be found"), err)
	})
	t.call("GET /v1/traces/{trace_id}", steady, func(int) (string, string, []any) { return "", "invoke_agent", []any{t.noise(t.random.IntN(n))[32:]} })
	t.call("GET /v1/runs?key={}", steady, func(int) (string, string, []any) {
		key := t.filledKey(t.random.IntN(n))
		return "", key, []any{key}
	})
}

func (t *tour) readLists(n int) {
	const someRun, noRun = `"verdict"`, `"runs":[]`
	for _, c := range [][2]string{
		{"/v1/runs", someRun}, {"/v1/runs?verdict=REFUTED", someRun}, {"/v1/runs?false_done=true", someRun}, {"/v1/runs?family=shops.1", someRun},
		{"/v1/runs?version=prompt%3Dolder", someRun}, {"/v1/runs?version=none", noRun}, {"/v1/runs?state=open", noRun}, {"/v1/runs?verdict=UNKNOWN", noRun},
		{"/v1/runs?reason=auth", noRun}, {"/v1/runs?agent=nobody", noRun}, {"/v1/runs?until=2001-01-01", noRun},
		{"/v1/export?format=runs", someRun}, {"/v1/export?format=openlineage", "START"}, {"/v1/export?format=prov", "wasGeneratedBy"},
		{"/v1/lineage?id=shop-1&direction=down&depth=3", "receipt:"}, {"/v1/lineage?id=decision:shops.1/1&direction=up&depth=3", "receipt:"},
		{"/v1/choices/unlabelled", "[]"}, {"/v1/workflow?family=shops.1&family=shops.2", "shops.2"},
		{"/v1/families", "shops.3"}, {"/v1/contracts", "shop-3"}, {"/v1/monitors", "monitors"}, {"/v1/deliveries", "{"},
		{"/v1/tokens", agentName}, {"/v1/token-activity", "{"}, {"/v1/rejected", "{"}, {"/v1/logins", "logins"}, {"/v1/public-key", "PUBLIC KEY"},
		{"/readyz", ""}, {"/metrics", "readback_"}, {"/docs", "html"}, {"/openapi.json", "paths"},
	} {
		t.same("GET "+c[0], steady, "", c[1])
	}
	t.same("GET /v1/contracts/{name}", steady, "", "right amount", "shop-1")
	t.same("GET /v1/contracts/{name}/versions", steady, "", "shop-1", "shop-1")
	t.same("GET /v1/families/{name}", steady, "", "HOLD", "shops.1")
	// It lists the registration's bad runs, up to a page of 5,000.
	t.same("GET /v1/families/{name}/registrations/{number}", inProportion, "", "REFUTED", "shops.1", 1)
	// It counts the runs that wait, which here are all that were ever REFUTED.
	t.same("GET /v1/reviews/queue", inProportion, "", "Refuted")
	// It is a recount of the rows.
	t.same("GET /v1/stats", inProportion, "", fmt.Sprintf(`"spans":%d`, spansPerRun*n))
}

func (t *tour) readLog() {
	var head receipts.Checkpoint
	t.prepare(func() error {
		h, err := audit.Head(t.ctx, t.admin())
		if err == nil {
			head, err = receipts.ParseCheckpointUnsafe([]byte(h.Checkpoint))
		}
		return err
	})
	t.same("GET /v1/log/checkpoint", steady, "", "readback/")
	t.same("GET /v1/log/rotations", steady, "", "{")
	for _, c := range [][2]string{{"inclusion?leaf={}&size={}", "hashes"}, {"consistency?from={}&to={}", "hashes"}, {"leaves?from={}&to={}", "dsseEnvelope"}} {
		t.call("GET /v1/log/"+c[0], steady, func(int) (string, string, []any) { return "", c[1], []any{t.random.Uint64N(head.Size / 2), head.Size} })
	}
}

// commands are those that read a store. Each adds the start of a process to its endpoints' times.
func (t *tour) commands(n int) {
	i := t.random.IntN(n/refutedEvery) * refutedEvery
	id := string(t.filledID(i))
	for _, c := range [][2]string{
		{"why RUN", "VERIFIED"}, {"evidence RUN refunds", t.filledKey(i)}, {"receipt RUN", "dsseEnvelope"}, {"lineage RUN --up", "transform"},
		{"runs --false-done", "REFUTED"}, {"families", "shops.3"}, {"workflow shops.1 shops.2", "shops.2"}, {"labels queue", ""},
		{"contracts", "shop-3"}, {"tokens", agentName}, {"checkpoint", "readback/"}, {"key", "PUBLIC KEY"},
	} {
		t.reads(steady, c[1], c[0], id)
	}
	t.reads(steady, "10 spans", "trace ID", t.noise(i)[32:])
}

// write takes runs of its own through all that can happen to one.
func (t *tour) write() {
	const name, effect = "tour", `{"key": "e", "operation": "refund", "origin": "https://pay.example", "object": "any"}`
	contract := string(t.refundContractAs(name, name)) + `allow: [{operation: refund, origin: "https://pay.example", object: any}]`
	t.same("POST /v1/contracts", steady, contract, name)
	t.same("POST /v1/registrations", steady, `{"contract": "tour", "budget": 0.01}`, "HOLD")
	key := func(i int) string { return t.filledKey(-1 - i) }
	id := func(i int) readback.RunID { return record.IDOf(name, key(i)) }
	ofRun := func(body, want string) func(int) (string, string, []any) {
		return func(i int) (string, string, []any) { return body, want, []any{id(i)} }
	}
	t.call("POST /v1/runs", steady, func(i int) (string, string, []any) {
		return fmt.Sprintf(`{"contract": %q, "key": %q, "params": %s}`, name, key(i), sampleRefund(key(i)).Params()), `"open"`, nil
	})
	t.call("POST /v1/runs/{id}/choices", steady, ofRun(`{"key": "c", "operation": "CLICK"}`, "escalate"))
	t.call("POST /v1/runs/{id}/effects", steady, ofRun(effect, `"allow"`))
	t.call("POST /v1/claims?wait=30s", steady, func(i int) (string, string, []any) {
		t.world.Put(sampleRefund(key(i)))
		return fmt.Sprintf(`{"run": %q, "status": "done"}`, id(i)), `"verdict":"VERIFIED"`, nil
	})
	t.call("POST /v1/tokens", steady, func(i int) (string, string, []any) {
		return fmt.Sprintf(`{"name": "tour-%d", "role": "reviewer"}`, i), `"token":"rb_`, nil
	})
	t.asReviewer(func() {
		t.call("POST /v1/labels", steady, func(i int) (string, string, []any) {
			return fmt.Sprintf(`{"labels": [{"run": %q, "key": "c", "correct": true}]}`, id(i)), `"added":1`, nil
		})
		var digests [endpointSamples]string
		for i := range digests {
			t.prepare(func() error {
				run, err := t.admin().Run(t.ctx, id(i), 0)
				if err == nil {
					digests[i] = run.Receipts[0].Digest
				}
				return err
			})
		}
		t.call("POST /v1/runs/{id}/reviews", steady, func(i int) (string, string, []any) {
			return fmt.Sprintf(`{"action": "overturn", "receipt": %q, "note": "no"}`, digests[i]), `"verdict":"REFUTED"`, []any{id(i)}
		})
	})
	t.call("DELETE /v1/tokens/{name}", steady, func(i int) (string, string, []any) { return "", "revoked_at", []any{fmt.Sprint("tour-", i)} })
	t.same("POST /v1/contracts/{name}/calibrate?runs=20", steady, "", `"runs":20`, contractName)

	t.prepare(func() error {
		watching := string(t.refundContractAs("tour-watch", "tour-watch")) +
			fmt.Sprintf("schedule: {cron: \"0 0 29 2 *\", params: %s}\n", sampleRefund(key(0)).Params())
		return t.answers("tour-watch", http.MethodPost, "/v1/contracts", watching)
	})
	t.same("POST /v1/monitors/{name}/run?wait=30s", steady, "", `"verdict":"VERIFIED"`, "tour-watch")
	t.elsewhere, t.reviews = t.elsewhere+2*endpointSamples, t.reviews+endpointSamples

	const state = `{"cookies": [{"name": "s", "value": "v", "domain": "pay.example", "path": "/", "expires": -1}], "origins": []}`
	login := func(body, want string) func(int) (string, string, []any) {
		return func(i int) (string, string, []any) { return body, want, []any{fmt.Sprint("tour-", i)} }
	}
	t.call("PUT /v1/logins/{name}", steady, login(state, "tour-"))
	t.call("DELETE /v1/logins/{name}", steady, login("", ""))
	event := fmt.Sprintf(`{"eventType": "COMPLETE", "eventTime": "2026-01-01T00:00:00Z", "producer": "urn:bench", "schemaURL": "urn:bench",
		"run": {"runId": %q}, "job": {"namespace": "bench", "name": "load"}, "outputs": [{"namespace": "lake", "name": "orders"}]}`, id(0))
	t.same("POST /api/v1/lineage", steady, event, `"successful":1`)
	t.same("POST /api/v1/lineage/batch", steady, "["+event+"]", `"successful":1`)
	t.same("POST /v1/log/rotations", steady, "", "leaf")
	t.call("DELETE /v1/runs/{id}/content", steady, ofRun("", `"erased":true`))
}

// asReviewer makes calls that the admin may not, having opened the runs.
func (t *tour) asReviewer(calls func()) {
	admin := t.server.AdminToken
	t.prepare(func() error {
		reviewer, err := t.admin().CreateToken(t.ctx, "tour-reviewer", readback.RoleReviewer)
		t.server.AdminToken = reviewer.Secret
		return err
	})
	calls()
	t.server.AdminToken = admin
}

// checkComplete names the operations of the server's own description that nothing times.
func (t *tour) checkComplete() error {
	description, err := client.Get[struct {
		Paths map[string]map[string]struct{} `json:"paths"`
	}](t.ctx, t.admin(), "/openapi.json")
	var missed []string
	for path, methods := range description.Paths {
		for method := range methods {
			if operation := strings.ToUpper(method) + " " + path; timedElsewhere[operation] == "" && !slices.Contains(t.called, operation) {
				missed = append(missed, operation)
			}
		}
	}
	if slices.Sort(missed); missed != nil {
		t.report("NOT TIMED", "%s", strings.Join(missed, ", "))
	}
	return err
}

// lineCounter counts the lines of an export that is too large to keep.
type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// long times a command once, and notes the most memory that it was seen to hold.
func (t *trial) long(line string, check func(out *bytes.Buffer, lines int) error) {
	var peak int
	var out bytes.Buffer
	var lines lineCounter
	words, to := strings.Fields(line), io.Writer(&out)
	if words[0] == "export" {
		to = &lines
	}
	t.once("readback "+line, inProportion, func() error {
		return t.profiled(words[0]+"-"+words[2], func() (err error) {
			if peak, err = t.run(to, words...); err != nil {
				return err
			}
			return check(&out, int(lines))
		})
	})
	if t.err == nil {
		t.laps[len(t.laps)-1].note = fmt.Sprint(peak>>10, " MiB")
	}
}

func (t *trial) exports(format string) {
	runs := t.expected.Runs + t.elsewhere
	t.long("export --format "+format, func(_ *bytes.Buffer, lines int) error {
		// A run has two events, and one more for each later receipt.
		if lines < runs || format != "openlineage" && lines != runs || format == "openlineage" && lines < 2*runs {
			return fmt.Errorf("it wrote %d lines for %d runs", lines, runs)
		}
		return nil
	})
}

func largePROV(t *trial, _ int) { t.exports("prov") }

func largeExport(t *trial, _ int) {
	runs := t.expected.Runs + t.elsewhere
	for _, format := range []string{"runs", "openlineage", "prov"} {
		t.exports(format)
	}
	t.prepare(t.saveKey)
	t.long("log export log.jsonl", func(*bytes.Buffer, int) error { return nil }) // the audit checks it
	t.long("audit log.jsonl --key key.pem --json", func(out *bytes.Buffer, _ int) error {
		var found audit.Report
		err := wire.Unmarshal(out.Bytes(), &found)
		if err == nil && (found.Runs != runs || found.Receipts != runs+t.reviews) {
			err = fmt.Errorf("it found %d runs and %d receipts, of %d and %d", found.Runs, found.Receipts, runs, runs+t.reviews)
		}
		return errors.Join(err, os.Remove(filepath.Join(t.dir, "log.jsonl")))
	})
}
