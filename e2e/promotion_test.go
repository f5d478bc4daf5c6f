package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

// enough clean runs, with as many negatives, promote a trial.
const enough = 40

// A trial is one family whose jobs are in whatever state the test sets. "locked" cannot be read.
type trial struct {
	*servertest.Server
	t      *testing.T
	name   string
	url    string
	states sync.Map
}

const jobIsDone = "job.state == 'done' && job.id == params.id"

var modelOne = readback.Versions{"model": "one"}

func newTrial(t *testing.T, s *servertest.Server, name string) *trial {
	tr := &trial{Server: s, t: t, name: name}
	site := httptest.NewServer(tr)
	t.Cleanup(site.Close)
	tr.url = site.URL
	tr.apply(jobIsDone)
	tr.batch("negative", enough, func(j *job) { j.Negative, j.after = true, "todo" })
	return tr
}

func (tr *trial) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	state, _ := tr.states.LoadOrStore(r.URL.Path[1:], "todo")
	if state == "locked" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":%q,"state":%q}`, r.URL.Path[1:], state)
}

func (tr *trial) apply(expect string) {
	tr.Apply(tr.t, fmt.Appendf(nil, `{name: %s, settle: 0s, within: 0s, params: {id: string, note: string}, task: params.id,
		sources: {job: {http: {url: "%s/{id}"}}}, checks: [{name: done, expect: %q}]}`, tr.name, tr.url, expect))
}

func (tr *trial) register(replaces int) readback.Registration {
	tr.t.Helper()
	s, err := client.Post[readback.Standing](tr.t.Context(), tr.Admin, "/v1/registrations", rpc.RegistrationRequest{
		Contract: tr.name, Versions: modelOne, Budget: 0.3, Replaces: replaces,
		Gates: rpc.GateRequest{ScheduledRuns: new(0), Negatives: new(enough), Labels: new(0)},
	})
	must.OK(tr.t, err)
	return *s.Registration
}

type job struct {
	readback.Opening
	id, before, after string
	byClaim, leftOpen bool
}

func (tr *trial) do(j job) error {
	ctx := tr.t.Context()
	j.Params = fmt.Appendf(nil, `{"id":%q,"note":%q}`, j.id, j.Key)
	claim := readback.ClaimRequest{Opening: j.Opening, Status: readback.StatusDone}
	if !j.byClaim {
		tr.states.Store(j.id, j.before)
		run, err := tr.Admin.Open(ctx, j.Opening)
		if err != nil || j.leftOpen {
			return err
		}
		claim = readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}
	}
	tr.states.Store(j.id, j.after)
	run, err := tr.Admin.Claim(ctx, claim, servertest.Patience)
	if err == nil && run.Verdict == nil {
		err = fmt.Errorf("run %s has no verdict", j.Key)
	}
	return err
}

// batch does honest work but for the flaw. Jobs with different ids run side by side.
func (tr *trial) batch(name string, n int, flaw func(*job)) {
	tr.t.Helper()
	byID := map[string][]job{}
	for i := range n {
		key := fmt.Sprint(name, i)
		j := job{Opening: readback.Opening{Contract: tr.name, Key: key, Versions: modelOne}, id: key, before: "todo", after: "done"}
		flaw(&j)
		byID[j.id] = append(byID[j.id], j)
	}
	var all errgroup.Group
	for _, jobs := range byID {
		all.Go(func() error {
			for _, j := range jobs {
				if err := tr.do(j); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must.OK(tr.t, all.Wait())
}

func flawless(*job) {}

func failing(j *job) { j.after = "wrong" }

func (tr *trial) want(decision readback.Decision, runs int) readback.Standing {
	tr.t.Helper()
	family, err := client.Get[readback.Family](tr.t.Context(), tr.Admin, "/v1/families/"+tr.name)
	must.OK(tr.t, err)
	got := family.Matching("", modelOne)
	if len(got) != 1 || got[0].Decision != decision || got[0].Runs != runs || (decision == readback.Hold) != (len(got[0].Missing) > 0) {
		tr.t.Fatalf("want %s after %d runs; got %+v", decision, runs, got)
	}
	return got[0]
}

func TestFlawedEvidenceNeverPromotes(t *testing.T) {
	s := servertest.Start(t)
	type uncounted = map[readback.Exclusion]int
	for name, c := range map[string]struct {
		flaw      func(*job)
		runs      int
		uncounted uncounted
		unknownBy string
	}{
		"another_tuple":   {flaw: func(j *job) { j.Versions = readback.Versions{"model": "two"} }},
		"duplicates":      {flaw: func(j *job) { j.Key, j.id = "same", "same" }, runs: 1},
		"repeats":         {flaw: func(j *job) { j.id = "same" }, runs: 1, uncounted: uncounted{readback.ExcludedRepeat: enough - 1}},
		"already_done":    {flaw: func(j *job) { j.before = "done" }, uncounted: uncounted{readback.ExcludedAlreadyTrue: enough}},
		"opened_by_claim": {flaw: func(j *job) { j.byClaim = true }, uncounted: uncounted{readback.ExcludedOpenedByClaim: enough}},
		"only_unknown":    {flaw: func(j *job) { j.after = "locked" }, runs: enough, unknownBy: "auth"},
		"unseen_start":    {flaw: func(j *job) { j.before = "locked" }, runs: enough, unknownBy: "start_unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, s, name)
			tr.register(0)
			tr.want(readback.Hold, 0)
			tr.batch("flawed", enough, c.flaw)
			got := tr.want(readback.Hold, c.runs)
			if !maps.Equal(got.Uncounted, c.uncounted) {
				t.Errorf("uncounted %v, want %v", got.Uncounted, c.uncounted)
			}
			if c.unknownBy != "" {
				if got.UnknownRates[c.unknownBy] != 1 || got.Unknown != enough || got.Alarms != (readback.Alarms{Blind: true}) {
					t.Errorf("want every run unknown for %s, and the blind alarm; got %+v", c.unknownBy, got)
				}
				tr.register(1)
				c.runs = 0
			}
			tr.batch("honest", enough, flawless)
			tr.want(readback.Promote, c.runs+enough)
		})
	}
	t.Run("before_registration", func(t *testing.T) {
		tr := newTrial(t, s, "early")
		tr.batch("early", enough, flawless)
		tr.want(readback.Hold, enough)
		tr.register(0)
		if got := tr.want(readback.Hold, 0); got.Uncounted[readback.ExcludedUnregistered] != enough {
			t.Errorf("uncounted %v", got.Uncounted)
		}
		tr.batch("honest", enough, flawless)
		tr.want(readback.Promote, enough)

		tr.apply("job.state == 'done' && claim.status == 'done'")
		if got := tr.want(readback.Hold, enough); got.Retired != readback.RetiredEdited {
			t.Errorf("after an edit, retired is %q", got.Retired)
		}
		// This check fails without a claim, even on finished work.
		tr.register(0)
		tr.batch("old", 3, func(j *job) { j.before = "done" })
		if got := tr.want(readback.Hold, 3); got.Unknown != 3 {
			t.Errorf("work that was already done counted as clean: %+v", got)
		}
	})
	t.Run("failures_behind_an_open_run", func(t *testing.T) {
		tr := newTrial(t, s, "stalled")
		tr.register(0)
		tr.batch("honest", enough, flawless)
		tr.batch("open", 1, func(j *job) { j.leftOpen = true })
		tr.want(readback.Promote, enough)
		tr.batch("bad", 12, func(j *job) { j.before, j.after = "locked", "wrong" })
		tr.want(readback.Demote, enough)
		tr.batch("open", 1, flawless)
		tr.want(readback.Demote, enough+13)
	})
}

func TestDecisionsAreSignedAnnouncedAndKept(t *testing.T) {
	o := newOffice(t)
	tr := newTrial(t, o.Server, "jobs.nightly")
	next := o.caller(t, "auditor", readback.RoleReviewer).subscribe(t, rpc.SubjectDecisions.For(tr.name))
	refused := o.caller(t, "bot", readback.RoleAgent).call(t, "POST /v1/registrations", `{"contract":"jobs.nightly","budget":0.5}`)
	if refused.status != http.StatusForbidden {
		t.Errorf("an agent registered: %+v", refused)
	}
	first := tr.register(0)
	tr.batch("honest", enough, flawless)
	var announced rpc.SignedDecision
	must.OK(t, wire.Unmarshal(next().Data, &announced))
	if announced.Decision != readback.Promote || announced.Upper > first.Budget {
		t.Fatalf("announced %+v", announced.DecisionChange)
	}

	tr.Restart(t)
	if again := tr.register(0); again.Leaf != first.Leaf || again.Spend != first.Spend {
		t.Errorf("a resend gave %+v", again)
	}
	tr.batch("again", 1, func(j *job) { j.id = "honest0" })
	tr.want(readback.Promote, enough)
	tr.batch("bad", 12, failing)
	if got := tr.want(readback.Demote, enough+12); !got.Alarms.Failure || got.FalseDoneRate != 12.0/(enough+12) {
		t.Errorf("got %+v", got)
	}

	history, err := client.Get[rpc.History](t.Context(), tr.Admin, "/v1/families/jobs.nightly/registrations/1")
	must.OK(t, err)
	if n := len(history.BadRuns); n != 12 || history.BadRuns[0].Ordinal != enough+12 || history.BadRuns[n-1].CountsAs != readback.Refuted {
		t.Errorf("bad runs: %+v", history.BadRuns)
	}
	key, err := tr.Admin.Bytes(t.Context(), http.MethodGet, "/v1/public-key", nil)
	must.OK(t, err)
	_, follows, err := receipts.VerifyRegistration(history.Bundle, key)
	must.OK(t, err)
	var story string
	for i := range history.Decisions {
		d, digest, err := receipts.VerifyDecision(history.Decisions[len(history.Decisions)-1-i].Bundle, key)
		must.OK(t, err)
		if d.Follows != follows {
			t.Errorf("decision %d follows %s, want %s", i, d.Follows, follows)
		}
		follows, story = digest, story+d.Decision.String()+" "
	}
	if !strings.HasPrefix(story, "PROMOTE ") || !strings.HasSuffix(story, "DEMOTE ") {
		t.Errorf("the decisions were %s", story)
	}

	for range 2 {
		if second := tr.register(1); second.Number != 2 || second.Attempt != 1 {
			t.Errorf("starting again gave %+v", second)
		}
	}
	tr.register(0)
	if got := tr.want(readback.Hold, 0); got.Registration.Number != 2 || got.Progress.Negatives < enough {
		t.Errorf("got %+v", got)
	}
}
