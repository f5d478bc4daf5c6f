package main

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestTheCommandsOnOfferWorkAsCopied(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	jobs := servertest.NewJobs(t, s.Admin, s.Token(t, "bot", readback.RoleAgent), "jobs")
	versions := readback.Versions{"model": "m1", "system prompt": `it's "$HOME"; a,b=c`}
	paste := func(line string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Env = append(os.Environ(), "READBACK_URL="+s.URL, "READBACK_TOKEN="+s.AdminToken)
		out, err := cmd.CombinedOutput()
		// Status 2 is an answer: `why` gives it for a run that is open.
		if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 2) {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
	}
	follow := func(from readback.Decision, registration int) readback.Standing {
		t.Helper()
		for _, step := range jobs.Want(versions, from).Steps() {
			paste(step.Command)
		}
		now := jobs.Want(versions, readback.Hold)
		if now.Registration == nil || now.Registration.Number != registration || now.Retired != "" {
			t.Fatalf("want registration %d; got %+v", registration, now)
		}
		return now
	}

	jobs.Work(versions, 1, servertest.Done)
	follow(readback.Hold, 1)
	jobs.Work(versions, 77, servertest.Done)
	for range must.Poll(t, "the family is promoted") {
		family, err := client.Get[readback.Family](t.Context(), s.Admin, "/v1/families/jobs")
		if err != nil || family.Registrations[0].Decision == readback.Promote {
			break
		}
	}
	if got := jobs.Want(versions, readback.Promote); got.Registration.Budget != 0.05 || got.Runs != 77 {
		t.Errorf("got %+v", got)
	}

	jobs.Open(versions)
	jobs.Work(versions, 1, servertest.Wrong)
	follow(readback.Hold, 1) // the open run, and more runs
	jobs.Work(versions, 10, servertest.Wrong)
	follow(readback.Demote, 2)
	jobs.Work(versions, 10, servertest.Locked)
	follow(readback.Hold, 3) // the blind alarm

	paste(`readback register jobs --version model=m1 --version "system prompt=it's \"\$HOME\"; a,b=c" --budget 0.07 --alpha 1% --negatives 9000 --pair a=b --action-budget 10% --labels 3`)
	terms := *follow(readback.Hold, 4).Registration // runs, negatives and labels
	jobs.Apply("edited")
	if got := follow(readback.Hold, 5).Registration; got.Gates != terms.Gates || got.Budget != 0.07 || got.Alpha != 0.01 || len(got.Pairs) != 1 || len(got.Agents) != 1 {
		t.Errorf("after an edit, the terms %+v became %+v", terms, got)
	}
}
