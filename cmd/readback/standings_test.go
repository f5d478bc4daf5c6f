package main

import (
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestTheBoardsOneCommandPromotesAnHonestAgentAt77Runs(t *testing.T) {
	t.Parallel()
	w := world.New()
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	s.Apply(t, world.RefundContract(site.URL, 0, time.Minute))
	agent, versions := s.Token(t, "agent", readback.RoleAgent), readback.Versions{"model": "it's $(new)"}
	refund := func(from, to int) {
		var runs errgroup.Group
		runs.SetLimit(16)
		for n := from; n <= to; n++ {
			runs.Go(func() error {
				request := world.NewRequest(fmt.Sprint("order-", n), int64(1000+n))
				run, err := agent.Open(t.Context(), readback.Opening{Contract: "refund", Key: request.Order, Params: request.Params(), Versions: versions})
				if err != nil {
					return err
				}
				w.Put(request)
				if err := servertest.SendToolSpan(s.URL, agent.Token, run.TraceID, "refund"); err != nil {
					return err
				}
				_, err = agent.Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, servertest.Patience)
				return err
			})
		}
		must.OK(t, runs.Wait())
	}
	shell := func(script string) (string, error) {
		return paste(t, t.TempDir(), script, "READBACK_URL="+s.URL, "READBACK_TOKEN="+s.AdminToken)
	}

	refund(0, 0)
	page := pagetest.Open(t, s.Admin, "/")
	offered, err := page.Locator("pre:visible").AllTextContents()
	if err != nil || len(offered) != 1 {
		t.Fatalf("the board offers %q: %v", offered, err)
	}
	if out, err := shell(offered[0]); err != nil {
		t.Fatalf("%s: %v\n%s", offered[0], err, out)
	}
	refund(1, 76)
	if out, err := shell("readback gate payments.refund"); err == nil || !strings.HasPrefix(out, "HOLD") {
		t.Fatalf("after 76 runs: %v\n%s", err, out)
	}
	refund(77, 77)
	page.Sees("Nothing is missing", "77 verified", "budget 5%")
	if out, err := shell("readback gate payments.refund"); err != nil {
		t.Fatalf("after 77 runs: %v\n%s", err, out)
	}
}

func TestFamiliesAtTheTerminal(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	folder, agent := t.TempDir(), s.Token(t, "agent", readback.RoleAgent)
	bad, good := readback.Versions{"model": "bad"}, readback.Versions{"model": "good"}
	jobs, calm := servertest.NewJobs(t, s.Admin, agent, "jobs"), servertest.NewJobs(t, s.Admin, agent, "calm")
	jobs.Register(bad)
	jobs.Work(bad, 20, servertest.Wrong)
	open := jobs.Open(bad)
	jobs.Work(bad, 2, servertest.Wrong)
	jobs.Promote(good)
	calm.Work(good, 4, servertest.Done)
	calm.Work(readback.Versions{"model": "new"}, 1, servertest.Wrong)
	run := func(script string, status int, want string) string {
		t.Helper()
		out, err := paste(t, folder, script, "READBACK_URL="+s.URL, "READBACK_TOKEN="+s.AdminToken)
		if got := fmt.Sprint(err); status == 0 && err != nil || status != 0 && got != fmt.Sprint("exit status ", status) || !regexp.MustCompile(want).MatchString(out) {
			t.Fatalf("%s: %v, and want %d with %s:\n%s", script, err, status, want, out)
		}
		return out
	}
	// commandsIn gives the commands that an output offers, each on a line of its own.
	commandsIn := func(out string) string {
		return strings.Join(regexp.MustCompile(`(?m)^ +readback .*$`).FindAllString(out, -1), "\n")
	}

	run("readback families", 0, `MISSING\njobs .*DEMOTE .* 23 +22 .*\njobs .*PROMOTE.*\ncalm .*model=new +HOLD .*\(descriptive\) .*\(100%\).*\ncalm .*model=good`)
	list, err := client.Get[rpc.FamilyList](t.Context(), s.Admin, "/v1/families")
	if must.OK(t, err); list.Families[0].Registrations[0].Decision != readback.Demote || list.Families[1].Registrations[0].Descriptive.Refuted != 1 {
		t.Errorf("the API gives %+v", list)
	}
	run("readback families jobs", 0, `(?s)^DEMOTE.*23: 0 verified, 22 refuted, 0 unknown, 1 unfinished.*2 finished behind the open run `+string(open.ID)+`.*PROMOTE`)
	run("readback families calm", 0, `false done +100%(?s:.*)descriptive`)

	run("readback families --compare model=good model=bad", 0, `^jobs: model=bad .* is shown to be worse than model=good`)
	run("readback families jobs --compare 1 2 --json", 0, `"finding": "first_worse"`)
	run("readback families --compare good new", 0, `^calm: Neither is shown to be worse`)
	run("readback families --compare good good", 3, `several families have both`)
	run("readback families jobs --compare good new", 3, `no family "jobs" with both`)
	run("readback families --compare good", 3, `needs two versions`)

	history := run("readback families jobs --registration 1", 0, `HOLD to DEMOTE(?s:.*)registered by admin`)
	run(commandsIn(history), 1, `^DEMOTE +The signature holds`)
	run(fmt.Sprintf("readback families jobs --leaf %d | readback verify -", jobs.Standing(bad).Registration.Leaf), 0, `This is a registration`)
	run(fmt.Sprintf("readback families calm --leaf %d", jobs.Standing(bad).Registration.Leaf), 3, `no registration or decision of "calm"`)

	// A DEMOTE that only the runs behind an open one have caused shows them.
	stuck := servertest.NewJobs(t, s.Admin, agent, "stuck")
	stuck.Register(bad)
	stuck.Open(bad)
	stuck.Work(bad, 20, servertest.Wrong)
	stuck.Want(bad, readback.Demote)
	run(commandsIn(run("readback families stuck --registration 1", 0, `HOLD to DEMOTE`)), 1, `\d+ more behind an open run, with \d+ not verified(?s:.*)alarm`)
	run("readback key > key.pem; readback audit --key key.pem", 0, `stuck +1 +DEMOTE \(20 more behind an open run, with 20 not verified\)`)

	// The way on from a DEMOTE works as it is printed, after an edit too.
	run(commandsIn(run("readback gate jobs --version model=bad", 1, "What to do")), 0, `Registration 3`)
	jobs.Apply("renamed")
	run(commandsIn(run("readback gate jobs --version model=good", 2, "edited")), 0, `Registration 4`)
}
