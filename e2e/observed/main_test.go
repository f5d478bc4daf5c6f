// Package observed tests that a contract with forbid gives VERIFIED only on the agent's account of the run.
package observed

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts/pack"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// An office is a server whose contracts' checks always pass, so that only the account decides.
type office struct {
	*servertest.Server
	agents int
}

func newOffice(t *testing.T) *office {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"state": "done"}`)
	}))
	t.Cleanup(site.Close)
	o := &office{Server: servertest.Start(t)}
	for name, settings := range map[string]string{
		"strict": "within: 0s", "patient": "within: 10m", "lenient": "within: 0s, effects: optional", "private": "within: 0s, sensitive: true",
	} {
		o.Apply(t, fmt.Appendf(nil, `{name: %s, %s, settle: 0s, already_true: accept, forbid: ["delete_*", Bash],
			sources: {job: {http: {url: %q}}}, checks: [{name: done, expect: "job.state == 'done'"}]}`, name, settings, site.URL))
	}
	return o
}

// An agent has a token of its own, as a refused batch counts against all of a token's runs.
type agent struct {
	*office
	t      *testing.T
	client client.API
	name   string
	spans  int
}

func (o *office) agent(t *testing.T) *agent {
	o.agents++
	name := fmt.Sprint("agent-", o.agents)
	return &agent{office: o, t: t, client: o.Token(t, name, readback.RoleAgent), name: name}
}

func (a *agent) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *agent) open(contract string) readback.Run { return a.openIn(contract, "first", "") }

func (a *agent) openIn(contract, key, trace string) readback.Run {
	a.t.Helper()
	run, err := a.client.Open(a.t.Context(), readback.Opening{Contract: contract, Key: a.name + key, TraceID: trace})
	a.must(err)
	return run
}

// freshTrace is a trace that no run has.
func (a *agent) freshTrace() string { return fmt.Sprintf("%032x", a.agents) }

type fields = map[string]any

// span is one in OTLP's JSON, directly under the run's traceparent.
func (a *agent) span(run readback.Run, name string, attributes fields) fields {
	a.spans++
	var pairs []fields
	for key, value := range attributes {
		pairs = append(pairs, fields{"key": key, "value": fields{"stringValue": value}})
	}
	now := fmt.Sprint(time.Now().UnixNano())
	span := fields{
		"traceId": run.TraceID, "spanId": fmt.Sprintf("%016x", a.spans), "name": name, "attributes": pairs, "startTimeUnixNano": now, "endTimeUnixNano": now,
	}
	if parts := strings.Split(run.Traceparent, "-"); len(parts) > 2 {
		span["parentSpanId"] = parts[2]
	}
	return span
}

func (a *agent) send(spans ...fields) (reply string) {
	a.t.Helper()
	body, err := json.Marshal(fields{"resourceSpans": []fields{{"scopeSpans": []fields{{"spans": spans}}}}})
	a.must(err)
	status, reply := a.post(a.client.Token, "application/json", string(body))
	if status != http.StatusOK {
		a.t.Fatalf("%d: %s", status, reply)
	}
	return reply
}

func (a *agent) post(token, contentType, body string) (status int, reply string) {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodPost, a.URL+"/v1/traces", strings.NewReader(body))
	a.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	a.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	a.must(err)
	return response.StatusCode, string(text)
}

// claim does not wait for the verdict.
func (a *agent) claim(run readback.Run, exited bool) {
	a.t.Helper()
	_, err := a.client.Claim(a.t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone, Exited: exited}, 0)
	a.must(err)
}

// ends claims the run, and wants that outcome.
func (a *agent) ends(run readback.Run, outcome string) readback.Run {
	a.t.Helper()
	a.claim(run, false)
	return a.want(run, outcome)
}

// want takes the verdicts of all receipts and then the account, such as "VERIFIED UNKNOWN unnamed". The run's pack must agree offline.
func (a *agent) want(run readback.Run, outcome string) readback.Run {
	a.t.Helper()
	run = a.Finished(a.t, run.ID)
	var got []string
	for _, receipt := range run.Receipts {
		got = append(got, receipt.Verdict.String())
	}
	if got := strings.TrimSpace(strings.Join(append(got, string(run.Account)), " ")); got != outcome {
		a.t.Fatalf("got %s, want %s: %s", got, outcome, run.Summary)
	}
	if *run.Verdict == readback.Unknown && (run.Cause != readback.CauseUnobserved || !strings.Contains(run.Summary, say.Meaning(run.Account))) {
		a.t.Errorf("the cause is %q: %s", run.Cause, run.Summary)
	}
	if !run.Sensitive {
		key, err := a.Admin.Bytes(a.t.Context(), http.MethodGet, "/v1/public-key", nil)
		a.must(err)
		packed, err := a.Admin.Bytes(a.t.Context(), http.MethodGet, client.RunPath(run.ID, "/pack"), nil)
		a.must(err)
		_, err = pack.Verify(packed, pack.Trust{Key: key})
		a.must(err)
	}
	return run
}

// told wants the words in a reply, and among the agent's rejected calls.
func (a *agent) told(reply, words string) {
	a.t.Helper()
	list, err := client.Get[rpc.RejectionList](a.t.Context(), a.Admin, "/v1/rejected?token="+a.name)
	a.must(err)
	if !strings.Contains(reply, words) || !strings.Contains(fmt.Sprint(list.Rejected), words) {
		a.t.Errorf("want %q in the reply %s and in the rejected list %v", words, reply, list.Rejected)
	}
}
