package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// amend applies the trial's contract with one more key, and gives the new version its negatives.
func (tr *trial) amend(more string) {
	tr.Apply(tr.t, fmt.Appendf(nil, `{name: %s, settle: 0s, within: 0s, params: {id: string, note: string}, task: params.id,
		sources: {job: {http: {url: "%s/{id}"}}}, checks: [{name: done, expect: "job.state == 'done' && job.id == params.id"}], %s}`, tr.name, tr.url, more))
	tr.batch("amended", enough, func(j *job) { j.Negative, j.after = true, "todo" })
}

func (tr *trial) open(key, id string) readback.Run {
	run, err := tr.Admin.Open(tr.t.Context(), readback.Opening{Contract: tr.name, Key: key, Versions: modelOne, Params: fmt.Appendf(nil, `{"id":%q,"note":""}`, id)})
	must.OK(tr.t, err)
	return run
}

func (tr *trial) effect(run readback.Run, q readback.EffectRequest) readback.EffectAnswer {
	tr.t.Helper()
	answer, err := client.Post[readback.EffectAnswer](tr.t.Context(), tr.Admin, client.RunPath(run.ID, "/effects"), q)
	must.OK(tr.t, err)
	return answer
}

func TestPromotionIsWithheld(t *testing.T) {
	s := servertest.Start(t)
	t.Run("from_an_exposed_contract", func(t *testing.T) {
		tr := newTrial(t, s, "exposed")
		tr.amend(`faults: [{name: unseen, alter: job, to: "{'id': item.id, 'state': 'done', 'copies': 2}"}]`)
		tr.register(0)
		tr.batch("honest", 2*enough, flawless)
		_, err := client.Post[rpc.Calibration](t.Context(), tr.Admin, "/v1/contracts/exposed/calibrate", []byte(nil))
		must.OK(t, err)
		if got := tr.want(readback.Hold, 2*enough); got.Upper > 0.3 || !strings.Contains(got.Missing[0].Text, `"fault: unseen", which got through 80 of 80`) {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("by_convicted_runs", func(t *testing.T) {
		tr := newTrial(t, s, "convicted")
		tr.amend("allow: [{operation: run, origin: here, object: job, quota: 2}]")
		tr.register(0)
		tr.batch("honest", enough, flawless)
		tr.want(readback.Promote, enough)
		granted := readback.Action{Operation: "run", Origin: "here", Object: "job"}
		for i := range 12 {
			run, q := tr.open(fmt.Sprint(i), fmt.Sprint(i)), readback.EffectRequest{Key: "k", Action: granted}
			tr.effect(run, q)
			switch i % 4 {
			case 0:
				q.Object = strings.Repeat("é", 600)
			case 1:
				q.Object += "\n"
			case 2:
				q.Origin = ""
			case 3:
				q.Outcome = readback.StatusFailed
				tr.effect(run, q)
			}
			q.Outcome = readback.StatusDone
			tr.effect(run, q)
			if got := tr.effect(run, readback.EffectRequest{Key: "next", Action: granted}); got.Reason != readback.DenialRefuted {
				t.Errorf("run %d was answered %+v", i, got)
			}
		}
		if got := tr.want(readback.Hold, enough); got.Convicted != 12 {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("after_a_revert", func(t *testing.T) {
		tr := newTrial(t, s, "reverted")
		tr.register(0)
		tr.batch("honest", enough, flawless)
		tr.batch("again", 3, func(j *job) { j.id, j.after = "honest0", "wrong" })
		tr.apply(jobIsDone)
		if got := tr.want(readback.Promote, enough); got.Failures != 1 || got.UncountedFailures[readback.ExcludedRepeat] != 3 {
			t.Errorf("three refuted repeats show as %v", got.UncountedFailures)
		}
		tr.apply("job.state != 'todo'")
		tr.apply(jobIsDone)
		tr.want(readback.Hold, enough)
		for i, budget := range []float64{0.3, 0.31, 0.3} {
			for range 2 {
				got, err := client.Post[readback.Standing](t.Context(), tr.Admin, "/v1/registrations", rpc.RegistrationRequest{
					Contract: tr.name, Versions: modelOne, Budget: budget,
					Gates: rpc.GateRequest{ScheduledRuns: new(0), Negatives: new(enough), Labels: new(0)},
				})
				if err != nil || got.Registration.Number != i+2 || got.Retired != "" {
					t.Fatalf("want registration %d; got %+v, %v", i+2, got, err)
				}
			}
		}
	})
}
