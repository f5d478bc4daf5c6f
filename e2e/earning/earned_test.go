package earning

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/promotion"
)

func TestPromoteCanBeEarned(t *testing.T) {
	s := newShop(t)
	for name, try := range map[string]func(*testing.T, shop){
		"with_no_faults": withNoFaults, "sensitive": sensitive, "in_rounds": inRounds, "gates": gates, "long_settle": longSettle,
	} {
		t.Run(name, func(t *testing.T) { try(t, s) })
	}
	s.audit(t)
}

func withNoFaults(t *testing.T, s shop) {
	jobs := servertest.NewJobs(t, s.Admin, s.bot, "plain")
	d := desk{s, t, jobs.Name}
	d.register(rpc.RegistrationRequest{})
	jobs.Work(m1, 70, servertest.Done)
	d.await("only runs missing", func(s readback.Standing) bool { return len(s.Missing) == 1 && s.Missing[0].Kind == promotion.NeedRuns })
	jobs.Work(m1, enough-70, servertest.Done)
	d.want(readback.Promote)
}

func sensitive(t *testing.T, s shop) {
	d := s.desk(t, 0, "params: {", "sensitive: true\nparams: {")
	d.earn(enough)
	must.OK(t, d.do(d.bot, d.job("last", 0), readback.Refuted, func(run readback.Run) error { return d.callModel(d.bot, run.TraceID, "a-secret") }))
	if got := d.want(readback.Hold); got.UndeclaredModels[readback.WithheldName] != 1 {
		t.Errorf("got %+v", got)
	}
}

func inRounds(t *testing.T, s shop) {
	d := s.desk(t, 0)
	attempt := func(model string, want int, spend float64) {
		t.Helper()
		r := d.register(rpc.RegistrationRequest{Versions: readback.Versions{"model": model}})
		if r.Attempt != want || math.Abs(r.Spend-spend) > 1e-15 || r.Weight != 0.4 {
			t.Errorf("%s: got %+v", model, r)
		}
	}
	attempt("m1", 1, 0.04)
	attempt("m2", 2, 0.005)
	d.earn(enough)
	attempt("m3", 1, 0.04)
	// Only a first PROMOTE begins a round.
	d.each("short", 1, d.short(d.bot))
	d.want(readback.Hold)
	d.each("more", 159-enough-1, d.honest)
	d.want(readback.Promote)
	attempt("m4", 2, 0.005)
}

func gates(t *testing.T, s shop) {
	d := s.desk(t, 0, "params: {", `schedule: {cron: "0 0 1 1 *", timezone: UTC, agent: bot, versions: {model: m1}, params: `+
		string(world.NewRequest("yearly", 1).Params())+"}\nparams: {")
	pairs, other := []readback.Pair{{Operation: "close"}}, readback.Versions{"model": "other"}
	for want, req := range map[readback.Gates]rpc.RegistrationRequest{
		{Negatives: 300, ScheduledRuns: 28}: {},
		{Negatives: 300}:                    {Versions: other},
		{Negatives: 300, Labels: 500}:       {Versions: readback.Versions{"model": "chooser"}, Pairs: pairs, ActionBudget: 0.1},
	} {
		if got := d.register(req); got.Gates != want {
			t.Errorf("%+v: got the gates %+v", req, got.Gates)
		}
	}
	for want, req := range map[string]rpc.RegistrationRequest{
		"no schedule":  {Gates: rpc.GateRequest{ScheduledRuns: new(1)}},
		"no pairs":     {Gates: rpc.GateRequest{Labels: new(1)}},
		`"nobody" is`:  {Agents: []string{"nobody"}},
		"must be from": {Gates: rpc.GateRequest{Negatives: new(0)}},
	} {
		req.Contract, req.Versions, req.Budget = d.name, other, 0.05
		_, err := client.Post[readback.Standing](t.Context(), d.Admin, "/v1/registrations", req)
		if p, ok := errors.AsType[*readback.Problem](err); !ok || p.Status != http.StatusUnprocessableEntity || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v; want a refusal that says %s", req, err, want)
		}
	}
	if got := d.want(readback.Hold); fmt.Sprint(got.Agents) != "[bot]" {
		t.Errorf("the schedule's agent is not the registration's: %+v", got)
	}
}

func longSettle(t *testing.T, s shop) {
	d := s.desk(t, 2*promotion.MaxSettle)
	own, err := d.bot.Open(t.Context(), d.job("own", 0).Opening)
	must.OK(t, err)
	if got := d.want(readback.Hold); own.Counting.Excluded != readback.ExcludedUnsettled || !strings.Contains(got.Missing[0].How, "opener") {
		t.Errorf("the agent's own run counts as %+v, and the advice is %+v", own.Counting, got.Missing)
	}
	given := d.job("given", 0).Opening
	given.Agent = "bot"
	run, err := d.Token(t, "queue", readback.RoleOpener).Open(t.Context(), given)
	if err != nil || run.Counting.Ordinal != 1 {
		t.Errorf("a run that was opened for it counts as %+v: %v", run.Counting, err)
	}
}
