package servertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
)

// The terms of [Jobs.Register]. PromotingRuns clean runs meet them, once the contract is calibrated.
const (
	JobsBudget    = 0.3
	PromotingRuns = 30
)

// An Outcome is the state in which an agent leaves a job before it says done.
type Outcome string

// The outcomes, which give VERIFIED, REFUTED and UNKNOWN.
const (
	Done   Outcome = "done"
	Wrong  Outcome = "wrong"
	Locked Outcome = "locked"
)

// Jobs is a family of one contract, with the site that it reads, for a test that needs some record of runs.
type Jobs struct {
	Name         string
	Admin, Agent client.API

	tb     testing.TB
	url    string
	states *sync.Map
	opened *atomic.Int64
}

// NewJobs applies the contract. The agent does the work.
func NewJobs(tb testing.TB, admin, agent client.API, name string) Jobs {
	tb.Helper()
	j := Jobs{Name: name, Admin: admin, Agent: agent, tb: tb, states: new(sync.Map), opened: new(atomic.Int64)}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		state, _ := j.states.LoadOrStore(r.URL.Path[1:], Outcome("todo"))
		if state == Locked {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":%q,"state":%q}`, r.URL.Path[1:], state)
	}))
	tb.Cleanup(site.Close)
	j.url = site.URL
	j.Apply("done")
	return j
}

func (j Jobs) must(err error) {
	j.tb.Helper()
	if err != nil {
		j.tb.Fatal(err)
	}
}

// Apply gives the contract's check a name. A new name is an edit.
func (j Jobs) Apply(check string) {
	j.tb.Helper()
	_, err := j.Admin.Apply(j.tb.Context(), fmt.Appendf(nil, `{name: %s, settle: 0s, within: 0s, params: {id: string},
		sources: {job: {http: {url: "%s/{id}"}}}, checks: [{name: %s, expect: "job.id == params.id && job.state == 'done'"}]}`, j.Name, j.url, check))
	j.must(err)
}

// Register registers the versions with JobsBudget.
func (j Jobs) Register(versions readback.Versions) readback.Registration {
	j.tb.Helper()
	s, err := client.Post[readback.Standing](j.tb.Context(), j.Admin, "/v1/registrations", rpc.RegistrationRequest{
		Contract: j.Name, Versions: versions, Budget: JobsBudget,
		Gates: rpc.GateRequest{ScheduledRuns: new(0), Negatives: new(PromotingRuns), Labels: new(0)},
	})
	j.must(err)
	return *s.Registration
}

func (j Jobs) open(versions readback.Versions) (readback.Run, error) {
	id := fmt.Sprint("job-", j.opened.Add(1))
	return j.Agent.Open(j.tb.Context(), readback.Opening{Contract: j.Name, Key: id, Params: fmt.Appendf(nil, `{"id":%q}`, id), Versions: versions})
}

// Open leaves a run open.
func (j Jobs) Open(versions readback.Versions) readback.Run {
	j.tb.Helper()
	run, err := j.open(versions)
	j.must(err)
	return run
}

// Work opens, does and claims n new jobs, several at a time, and waits for their verdicts.
func (j Jobs) Work(versions readback.Versions, n int, outcome Outcome) {
	j.tb.Helper()
	j.each(n, func() (readback.ClaimRequest, error) {
		run, err := j.open(versions)
		j.states.Store(run.Key, outcome)
		return readback.ClaimRequest{Run: run.ID}, err
	})
}

// Boast says done of n new jobs, which are untouched. Each claim opens its own run.
func (j Jobs) Boast(versions readback.Versions, n int) {
	j.tb.Helper()
	j.each(n, func() (readback.ClaimRequest, error) {
		id := fmt.Sprint("job-", j.opened.Add(1))
		return readback.ClaimRequest{Opening: readback.Opening{Contract: j.Name, Key: id, Params: fmt.Appendf(nil, `{"id":%q}`, id), Versions: versions}}, nil
	})
}

func (j Jobs) each(n int, work func() (readback.ClaimRequest, error)) {
	j.tb.Helper()
	var all errgroup.Group
	all.SetLimit(16)
	for range n {
		all.Go(func() error {
			claim, err := work()
			if err != nil {
				return err
			}
			claim.Status = readback.StatusDone
			run, err := j.Agent.Claim(j.tb.Context(), claim, Patience)
			if err == nil && run.Verdict == nil {
				err = fmt.Errorf("run %s has no verdict", run.Key)
			}
			return err
		})
	}
	j.must(all.Wait())
}

// Promote takes the versions from no registration to PROMOTE.
func (j Jobs) Promote(versions readback.Versions) {
	j.tb.Helper()
	j.Register(versions)
	j.Work(versions, PromotingRuns, Done)
	_, err := client.Post[rpc.Calibration](j.tb.Context(), j.Admin, "/v1/contracts/"+j.Name+"/calibrate", nil)
	j.must(err)
	j.Want(versions, readback.Promote)
}

// Standing gives the one that `readback gate` would.
func (j Jobs) Standing(versions readback.Versions) readback.Standing {
	j.tb.Helper()
	family, err := client.Get[readback.Family](j.tb.Context(), j.Admin, "/v1/families/"+j.Name)
	j.must(err)
	found := family.Matching("", versions)
	if len(found) != 1 {
		j.tb.Fatalf("%v matches %+v", versions, found)
	}
	return found[0]
}

// Want is [Jobs.Standing], and ends the test unless that has the decision.
func (j Jobs) Want(versions readback.Versions, decision readback.Decision) readback.Standing {
	j.tb.Helper()
	s := j.Standing(versions)
	if s.Decision != decision {
		j.tb.Fatalf("want %s for %v; got %+v", decision, versions, s)
	}
	return s
}
