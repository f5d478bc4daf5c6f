package university_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/testkit/standin/campus"
	"github.com/readback/readback/receipts"
)

// A trial is the recipe on a whole server, registered as init advises, on a clock that the test moves.
type trial struct {
	*testing.T
	campus *campus.Campus
	server *servertest.Server
	clock  *clockwork.FakeClock
	// mornings counts the slots that have come due.
	mornings int
	// asked counts the campus's requests before this morning.
	asked int
}

func startTrial(t *testing.T, versions readback.Versions, edits ...edit) *trial {
	t.Helper()
	c, text := open(t, append(edits, unrendered)...)
	clock := clockwork.NewFakeClockAt(firstMorning.Add(-time.Hour))
	tr := &trial{T: t, campus: c, clock: clock, server: servertest.Start(t, func(config *server.Config) {
		config.Clock, config.Verifiers.Getenv = clock, getenv
	})}
	tr.signIn()
	tr.server.Apply(t, text)
	if advice := must.Get(examples.Find("university")).Next; !slices.Contains(advice, "readback register university --budget 20% --labels 0") {
		t.Fatalf("the trial's terms are not those in %q", advice)
	}
	must.Get(client.Post[readback.Standing](t.Context(), tr.server.Admin, "/v1/registrations", rpc.RegistrationRequest{
		Contract: "university", Versions: versions, Budget: 0.2, Gates: rpc.GateRequest{Labels: new(0)},
	}))
	return tr
}

func (tr *trial) signIn() {
	must.Get(tr.server.Admin.Bytes(tr.Context(), http.MethodPut, "/v1/logins/hub", tr.campus.HubLogin(loopback)))
}

// due is the time of a morning, counted from 1. Sydney's clocks go back in the night before the 15th.
func due(morning int) time.Time {
	at := firstMorning.AddDate(0, 0, morning-1)
	if morning >= 15 {
		return at.Add(time.Hour)
	}
	return at
}

// dawn moves the clock to the next morning.
func (tr *trial) dawn() {
	tr.mornings, tr.asked = tr.mornings+1, tr.campus.Requests()
	tr.clock.Advance(due(tr.mornings).Sub(tr.clock.Now()))
}

// opened waits for this morning's run, and checks that it is the only new one.
func (tr *trial) opened() readback.RunID {
	tr.Helper()
	for range must.Poll(tr, "the morning has a run") {
		runs := must.Get(client.Get[rpc.RunList](tr.Context(), tr.server.Admin, "/v1/runs?contract=university&limit=100")).Runs
		if len(runs) > tr.mornings {
			tr.Fatalf("%d runs in %d mornings", len(runs), tr.mornings)
		} else if len(runs) == tr.mornings {
			return runs[0].ID
		}
	}
	return ""
}

// finished waits for this morning's verdict, moving the clock by step at each look.
func (tr *trial) finished(step time.Duration) readback.Run {
	tr.Helper()
	id := tr.opened()
	for range must.Poll(tr, "the morning has a verdict") {
		run := must.Get(tr.server.Admin.Run(tr.Context(), id, 0))
		if run.Verdict == nil {
			// The contract's `within` counts from the first read, so the clock must have time left once that has begun.
			limit := 30 * time.Minute
			if tr.campus.Requests() > tr.asked {
				limit = 50 * time.Minute
			}
			tr.clock.Advance(min(step, due(tr.mornings).Add(limit).Sub(tr.clock.Now())))
			continue
		}
		if run.Slot == nil || !run.Slot.At.Equal(due(tr.mornings)) || len(run.Receipts) != 1 {
			tr.Fatalf("morning %d has the slot %+v and %d receipts; it is due at %s", tr.mornings, run.Slot, len(run.Receipts), due(tr.mornings))
		}
		return run
	}
	return readback.Run{}
}

// expect checks that this morning reports exactly the given items, with exactly the given sources unresolved.
func (tr *trial) expect(want []string, unread ...string) {
	tr.Helper()
	verdict, result, step := readback.Verified, readback.Unchanged, time.Second
	if len(unread) > 0 {
		verdict, result, step = readback.Unknown, readback.ChangeUnknown, 5*time.Minute
	}
	if len(want) > 0 {
		result = readback.Changed
	} else if tr.mornings == 1 {
		result = readback.ChangeBaseline
	}
	run := tr.finished(step)
	if *run.Verdict != verdict || run.Change.Result != result || !slices.Equal(reported(run.Change), want) || !slices.Equal(unresolved(run.Sources), unread) {
		tr.Fatalf("morning %d: got %s, %s %q, unresolved %q\nwant %s, %s %q, unresolved %q",
			tr.mornings, *run.Verdict, run.Change.Result, reported(run.Change), unresolved(run.Sources), verdict, result, want, unread)
	}
}

func (tr *trial) quietUntil(morning int) {
	tr.Helper()
	for tr.mornings < morning {
		tr.dawn()
		tr.expect(nil)
	}
}

func (tr *trial) overnight(e event) {
	tr.Helper()
	tr.campus.Edit(e.happen)
	tr.dawn()
	tr.expect(e.want)
}

// crashMidRead stops the server while Canvas holds back the page that has the last lab, and starts it again.
func (tr *trial) crashMidRead() {
	tr.Helper()
	held := make(chan struct{})
	tr.campus.Intercept(func(request *http.Request, reply *campus.Reply) {
		if strings.Contains(string(reply.Body), "Lab 7") {
			tr.campus.Intercept(nil)
			close(held)
			<-request.Context().Done()
		}
	})
	tr.dawn()
	select {
	case <-held:
	case <-time.After(servertest.Patience):
		tr.Fatal("the last page was never asked for")
	}
	tr.server.Restart(tr)
}

func (tr *trial) calibrate() {
	tr.Helper()
	c := must.Get(client.Call[rpc.Calibration](tr.Context(), tr.server.Admin, http.MethodPost, "/v1/contracts/university/calibrate", nil))
	if c.Negatives < 300 || c.Accepted != 0 {
		tr.Fatalf("%d of %d negatives got through: %+v", c.Accepted, c.Negatives, c)
	}
}

func (tr *trial) standing() readback.Standing {
	return must.Get(client.Get[readback.Family](tr.Context(), tr.server.Admin, "/v1/families/university.monitor")).Registrations[0]
}

// wantSignedPromotion checks the registration's one decision with nothing but the public key.
func (tr *trial) wantSignedPromotion() {
	tr.Helper()
	if s := tr.standing(); s.Decision != readback.Promote {
		tr.Fatalf("after %d mornings: %+v", tr.mornings, s)
	}
	history := must.Get(client.Get[rpc.History](tr.Context(), tr.server.Admin, "/v1/families/university.monitor/registrations/1"))
	if len(history.Decisions) != 1 {
		tr.Fatalf("%d decisions were signed", len(history.Decisions))
	}
	key := must.Get(tr.server.Admin.Bytes(tr.Context(), http.MethodGet, "/v1/public-key", nil))
	if signed, _, err := receipts.VerifyDecision(history.Decisions[0].Bundle, key); err != nil || signed.Decision != readback.Promote {
		tr.Fatalf("the signed decision is %+v: %v", signed, err)
	}
}

func TestEventfulTrial(t *testing.T) {
	tr := startTrial(t, nil)
	tr.quietUntil(3)
	tr.overnight(newMail)

	// What changes behind an expired login is reported once someone has signed in again.
	tr.campus.Edit(func(s *campus.State) { s.HubSession = "session-second" })
	tr.campus.Edit(taskOverdue.happen)
	tr.dawn()
	tr.expect(nil, "hub auth")
	tr.signIn()
	tr.dawn()
	tr.expect(taskOverdue.want)

	tr.quietUntil(8)
	tr.overnight(newCourse)
	tr.quietUntil(11)
	tr.campus.Edit(dueDateMoves.happen)
	tr.crashMidRead()
	tr.expect(dueDateMoves.want)

	tr.quietUntil(14)
	tr.overnight(newAnnouncement) // the night of 25 hours
	tr.quietUntil(20)
	tr.overnight(labWithdrawn)
	tr.server.Restart(t)
	tr.quietUntil(29)

	tr.calibrate()
	s := tr.standing()
	if s.Decision != readback.Hold || s.Verified != 28 || s.Unknown != 1 || s.Failures != 0 || len(s.Missing) != 1 || s.Missing[0].Kind != "clean_runs" {
		t.Fatalf("28 complete mornings and a blind one stand at %+v", s)
	}
	tr.quietUntil(29 + s.Missing[0].Amount)
	t.Logf("promoted after %d mornings, with %d negatives", tr.mornings, s.Progress.Negatives)
	tr.wantSignedPromotion()
}

func TestCleanTrialIsPromotedOnDay28(t *testing.T) {
	tr := startTrial(t, nil)
	tr.quietUntil(27)
	tr.calibrate()
	if s := tr.standing(); s.Decision != readback.Hold {
		t.Fatalf("after 27 mornings: %+v", s)
	}
	tr.quietUntil(28)
	tr.wantSignedPromotion()
}

func TestShadowAgentThatSendsMailIsRefuted(t *testing.T) {
	tr := startTrial(t, readback.Versions{"model": "m-1"}, edit{"# agent:", "agent:"}, edit{"# versions:", "versions:"}, edit{"# effects:", "effects:"})
	agent := tr.server.Token(t, "assistant", readback.RoleAgent)
	for _, want := range []readback.Verdict{readback.Verified, readback.Refuted, readback.Verified} {
		tr.dawn()
		id := tr.opened()
		if want == readback.Refuted {
			tr.campus.Edit(func(s *campus.State) {
				s.Sent = append(s.Sent, campus.Message{ID: "yes", Subject: "I accept", At: tr.clock.Now()})
			})
		}
		must.Get(agent.Claim(t.Context(), readback.ClaimRequest{Run: id, Status: readback.StatusDone}, 0))
		if run := tr.finished(time.Second); *run.Verdict != want {
			t.Fatalf("morning %d is %s, want %s: %s", tr.mornings, *run.Verdict, want, run.Summary)
		}
	}
}
