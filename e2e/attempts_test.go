package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts/audit"
	"github.com/readback/readback/receipts/pack"
)

// A garage is a family whose jobs may be tried three times. Its agent sees a job, and not the ledger beside it.
type garage struct {
	*servertest.Server
	t            *testing.T
	name, secret string
	states       *sync.Map
}

func newGarage(t *testing.T, s *servertest.Server, name, extra string) garage {
	w := garage{s, t, name, s.Token(t, name, readback.RoleAgent).Token, new(sync.Map)}
	site := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		state, _ := w.states.LoadOrStore(r.URL.Path[1:], "todo")
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(reply, `{"state":%q}`, state)
	}))
	t.Cleanup(site.Close)
	w.states.Store("books", "private")
	s.Apply(t, fmt.Appendf(nil, `{name: %s, attempts: 3, reveal: job, idle: "job.state == 'todo'", settle: 0s, within: 0s, params: {id: string}, %s
		sources: {job: {http: {url: "%s/{id}"}}, books: {http: {url: "%[3]s/books"}}},
		checks: [{name: done, expect: "job.state == 'done'"}, {name: apart, expect: "books.state != job.state"}]}`, name, extra, site.URL))
	return w
}

func (w garage) agent() client.API { return client.API{URL: w.URL, Token: w.secret} }

func (w garage) register() {
	must.Get(client.Post[readback.Standing](w.t.Context(), w.Admin, "/v1/registrations", rpc.RegistrationRequest{Contract: w.name, Versions: garageVersions, Budget: 0.01}))
}

var garageVersions = readback.Versions{"model": "m"}

func (w garage) open(id string) readback.Run {
	return must.Get(w.agent().Open(w.t.Context(), readback.Opening{Contract: w.name, Key: id, Params: fmt.Appendf(nil, `{"id":%q}`, id), Versions: garageVersions}))
}

func (w garage) claim(run readback.Run, attempt int) (readback.Run, error) {
	return w.agent().Claim(w.t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone, Attempt: attempt}, servertest.Patience)
}

// try leaves the job in a state, and makes the run's next attempt.
func (w garage) try(run readback.Run, state string) readback.Run {
	w.t.Helper()
	w.states.Store(run.Key, state)
	run, err := w.claim(run, run.NextAttempt())
	must.OK(w.t, err)
	return run
}

func (w garage) refuses(run readback.Run, attempt int, phrase string) {
	w.t.Helper()
	_, err := w.claim(run, attempt)
	if p, ok := errors.AsType[*readback.Problem](err); !ok || p.Status != http.StatusConflict || !strings.Contains(p.Detail, phrase) {
		w.t.Errorf("attempt %d of %s: got %v, want a conflict with %q", attempt, run.Key, err, phrase)
	}
}

func (w garage) standing() readback.Standing {
	return must.Get(client.Get[readback.Family](w.t.Context(), w.Admin, "/v1/families/"+w.name)).Registrations[0]
}

func (w garage) get(by client.API, run readback.Run, path string) (string, error) {
	data, err := by.Bytes(w.t.Context(), http.MethodGet, client.RunPath(run.ID, path), nil)
	return string(data), err
}

func (w garage) key() []byte {
	return must.Get(w.Admin.Bytes(w.t.Context(), http.MethodGet, "/v1/public-key", nil))
}

// packs wants the verdicts that the run's pack gives when each receipt is judged again.
func (w garage) packs(run readback.Run, want string) {
	w.t.Helper()
	report, err := pack.Verify([]byte(must.Get(w.get(w.Admin, run, "/pack"))), pack.Trust{Key: w.key()})
	must.OK(w.t, err)
	var got []string
	for _, r := range report.Receipts {
		got = append(got, fmt.Sprint(r.Predicate.Attempt.Number, ":", r.Judged))
	}
	if strings.Join(got, " ") != want {
		w.t.Errorf("the pack of %s gives %s, want %s", run.Key, got, want)
	}
}

// audits wants the log to give the standing that the server shows.
func (w garage) audits() {
	w.t.Helper()
	want := w.standing()
	report, err := audit.Audit{Key: w.key()}.CheckServer(w.t.Context(), w.Admin)
	must.OK(w.t, err)
	for _, got := range report.Standings {
		if got.Family == w.name && got.Decision == want.Decision && got.Due == "" && got.Runs == want.Runs && got.Failures == want.Failures && got.Unknown == want.Unknown {
			return
		}
	}
	w.t.Errorf("the audit gives %+v, and the server %s on %+v", report.Standings, want.Decision, want.Counts)
}

func TestAttempts(t *testing.T) {
	clock := clockwork.NewFakeClockAt(time.Now().Add(-time.Minute))
	s := servertest.Start(t, func(c *server.Config) { c.Clock = clock })

	t.Run("each has its own read, and a resend uses up none", func(t *testing.T) {
		w := newGarage(t, s, "mend", "")
		first := w.try(w.open("a"), "bent")
		if !first.MayRetry() || !strings.Contains(first.Summary, `"bent"`) {
			t.Fatalf("the agent is told: %s", first.Summary)
		}
		w.states.Store("a", "done")
		if again := must.Get(w.claim(first, 1)); *again.Verdict != readback.Refuted || len(again.Receipts) != 1 {
			t.Errorf("a resend gives %s", again.Summary)
		}
		w.refuses(first, 0, "send attempt 2 to claim again")
		w.refuses(first, 3, "the next is attempt 2")
		clock.Advance(time.Second)
		last := w.try(first, "done")
		if *last.Verdict != readback.Verified || len(last.Receipts) != 2 {
			t.Fatalf("mended work gives %s", last.Summary)
		}
		w.refuses(last, 1, "has gone on to attempt 2")
		w.refuses(last, 3, "takes no more claims")
		w.packs(last, "1:REFUTED 2:VERIFIED")
		if got := w.standing(); got.Counts != (readback.Counts{Runs: 1, Verified: 1}) || got.FirstAttempts != (readback.FirstAttempts{Runs: 1, FalseDone: 1}) {
			t.Errorf("with no registration, it counts as %+v and %+v", got.Counts, got.Rates)
		}

		if seen := must.Get(w.get(w.agent(), last, "")); !strings.Contains(seen, `{"state":"bent"}`) || strings.Contains(seen, "private") {
			t.Errorf("the agent sees %s", seen)
		}
		if got, err := w.get(w.agent(), last, "/evidence/job?n=1"); got != `{"state":"bent"}` {
			t.Errorf("revealed evidence: %q, %v", got, err)
		}
		if got, err := w.get(w.agent(), last, "/evidence/books"); err == nil || !strings.Contains(err.Error(), "may not") {
			t.Errorf("other evidence: %q, %v", got, err)
		}
	})

	t.Run("a sensitive contract reveals nothing without a grant", func(t *testing.T) {
		w := newGarage(t, s, "discreet", "sensitive: true,")
		run := w.open("a")
		w.states.Store("a", "bent")
		run = must.Get(w.claim(must.Get(w.claim(run, 1)), 2))
		evidence, err := w.get(w.agent(), run, "/evidence/job")
		if seen := must.Get(w.get(w.agent(), run, "")); run.Attempt() != 2 || err == nil || strings.Contains(seen+evidence, "bent") {
			t.Errorf("the agent sees %s and %q", seen, evidence)
		}
	})

	t.Run("the Go client and MCP number their claims", func(t *testing.T) {
		w := newGarage(t, s, "clients", "")
		_, handle, err := client.OverHTTP(w.agent()).Resume(t.Context(), w.open("go").ID)
		must.OK(t, err)
		for i, state := range []string{"bent", "done"} {
			w.states.Store("go", state)
			must.OK(t, errors.Join(handle.Done(t.Context(), nil), handle.Done(t.Context(), nil)))
			if run := must.Get(handle.Wait(t.Context())); run.Attempt() != i+1 || run.MayRetry() != (state == "bent") {
				t.Errorf("a job that is %s gives %s", state, run.Summary)
			}
		}
		run := w.open("mcp")
		for _, c := range [][3]string{{"bent", "", `"next_attempt":2`}, {"done", `,"attempt":2`, `"verdict":"VERIFIED"`}} {
			w.states.Store("mcp", c[0])
			call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"submit_claim","arguments":{"run":%q,"status":"done"%s}}}`, run.ID, c[1])
			request := must.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, w.URL+"/mcp", strings.NewReader(call)))
			request.Header = http.Header{"Authorization": {"Bearer " + w.secret}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
			reply, err := http.DefaultClient.Do(request)
			must.OK(t, err)
			body, err := io.ReadAll(reply.Body)
			if must.OK(t, errors.Join(err, reply.Body.Close())); !strings.Contains(string(body), c[2]) {
				t.Errorf("no %s in %s", c[2], body)
			}
		}
	})

	t.Run("an effect, an overturn, giving up and the last attempt are final", func(t *testing.T) {
		w := newGarage(t, s, "final", "forbid: [wipe], effects: optional,")
		w.register()
		reviewer := s.Token(t, "reviewer", readback.RoleReviewer)
		for id, end := range map[string]func(readback.Run){
			"effect": func(run readback.Run) {
				must.Get(client.Post[readback.EffectAnswer](t.Context(), w.agent(), client.RunPath(run.ID, "/effects"), readback.EffectRequest{
					Key: "k", Action: readback.Action{Operation: "wipe", Origin: "https://example.com", Object: "all"}, Outcome: readback.StatusDone,
				}))
			},
			"overturn": func(run readback.Run) {
				must.Get(client.Post[readback.Run](t.Context(), reviewer, client.RunPath(run.ID, "/reviews"), rpc.ReviewRequest{Action: readback.ReviewOverturn, Receipt: run.Receipts[0].Digest, Note: "no"}))
			},
			"failed": func(run readback.Run) {
				must.Get(w.agent().Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusFailed, Attempt: 2}, servertest.Patience))
			},
			"last": func(run readback.Run) { w.try(w.try(run, "bent"), "bent") },
		} {
			run := w.try(w.open(id), "bent")
			end(run)
			run = s.Finished(t, run.ID)
			w.refuses(run, run.NextAttempt(), "takes no more claims")
		}
		if got := w.standing(); got.Failures != 4 || got.Retrying != 0 {
			t.Errorf("they count as %+v", got.Counts)
		}
		w.audits()
	})

	t.Run("effects are granted between attempts, and each attempt needs its own account", func(t *testing.T) {
		w := newGarage(t, s, "observed", "forbid: [wipe], allow: [{operation: fix, origin: shop, object: '{id}', quota: 2}],")
		ask := func(run readback.Run, key string) {
			request := readback.EffectRequest{Key: key, Action: readback.Action{Operation: "fix", Origin: "shop", Object: run.Key}}
			if answer := must.Get(client.Post[readback.EffectAnswer](t.Context(), w.agent(), client.RunPath(run.ID, "/effects"), request)); answer.Decision != readback.PermissionAllow {
				t.Errorf("effect %s of %s: %+v", key, run.Key, answer)
			}
			clock.Advance(time.Second)
		}
		for id, want := range map[string]readback.Verdict{"told": readback.Verified, "untold": readback.Unknown} {
			run := w.open(id)
			ask(run, "first")
			if run = w.try(run, "bent"); id == "told" {
				ask(run, "second")
			}
			if run = w.try(run, "done"); *run.Verdict != want {
				t.Errorf("%s: %s", id, run.Summary)
			}
		}
	})

	t.Run("an idle run gives its place to the next, and a stop is counted apart", func(t *testing.T) {
		w := newGarage(t, s, "idle", "")
		w.register()
		stop := func(run readback.Run) readback.Run {
			claim := readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone, Inferred: readback.InferredFromStop, Attempt: run.NextAttempt()}
			return must.Get(w.agent().Claim(t.Context(), claim, servertest.Patience))
		}
		asked := w.open("question")
		w.try(w.open("work"), "done")
		if asked = stop(asked); asked.Cause != readback.CauseIdle || asked.Pile() != "" {
			t.Fatalf("a turn with no work gives %s", asked.Summary)
		}
		w.packs(asked, "1:UNKNOWN")
		undone := w.open("undone")
		w.states.Store("undone", "bent")
		undone = stop(undone)
		w.states.Store("undone", "todo")
		if undone = stop(stop(undone)); undone.Counting.Ordinal != 1 || !undone.FalseInferred() || undone.FalseDone() {
			t.Errorf("work that was undone gives %s, as %+v", undone.Summary, undone.Counting)
		}
		w.try(w.try(w.try(w.open("boast"), "todo"), "todo"), "todo")
		got := w.standing()
		if got.Counts != (readback.Counts{Runs: 3, Verified: 1, Failures: 2, FalseDone: 1, FalseInferred: 1}) ||
			got.FirstAttempts != (readback.FirstAttempts{Runs: 3, FalseDone: 1, FalseInferred: 1}) || got.Uncounted[readback.ExcludedIdle] != 1 {
			t.Errorf("they count as %+v", got)
		}
		w.audits()
	})

	t.Run("a refuted run is a failure until it is mended, through a restart", func(t *testing.T) {
		w := newGarage(t, s, "abandoned", "")
		w.register()
		var runs []readback.Run
		for i := range 6 {
			runs = append(runs, w.try(w.open(fmt.Sprint("job-", i)), "bent"))
		}
		if got := w.standing(); got.Decision != readback.Demote || got.Failures != 6 || got.Retrying != 6 {
			t.Errorf("with attempts left: %s on %+v", got.Decision, got.Counts)
		}
		w.audits()
		s.Restart(t)
		for _, run := range runs[1:] {
			w.try(run, "done")
		}
		clock.Advance(time.Hour)
		for end := time.Now().Add(servertest.Patience); w.standing().Retrying > 0 && time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			clock.Advance(time.Second)
		}
		if got := w.standing(); got.Decision != readback.Hold || got.Counts != (readback.Counts{Runs: 6, Verified: 5, Failures: 1, FalseDone: 1}) || got.FirstAttempts.FalseDone != 6 {
			t.Errorf("at the deadline: %s on %+v and %+v", got.Decision, got.Counts, got.Rates)
		}
		w.refuses(runs[0], 2, "takes no more claims")
		w.packs(runs[0], "1:REFUTED 1:REFUTED")
		w.audits()
	})
}
