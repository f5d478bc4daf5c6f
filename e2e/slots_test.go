package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts/audit"
)

// A watchtower is a server on a clock of the test's, with one list to watch.
type watchtower struct {
	*servertest.Server
	t     *testing.T
	clock *clockwork.FakeClock
	url   string
	down  atomic.Bool
}

// The clocks of New York go forward two days later.
var towerStart = time.Date(2027, 3, 12, 0, 0, 0, 0, time.UTC)

func newWatchtower(t *testing.T) *watchtower {
	w := &watchtower{t: t, clock: clockwork.NewFakeClockAt(towerStart)}
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		if w.down.Load() {
			out.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(out, `[{"id":1,"name":"essay"}]`)
	}))
	t.Cleanup(site.Close)
	w.url = site.URL
	w.Server = servertest.Start(t, func(c *server.Config) { c.Clock = w.clock })
	return w
}

func (w *watchtower) apply(more string) {
	w.Apply(w.t, fmt.Appendf(nil, "name: tower\nsettle: 0s\nwithin: 0s\nsources: {tasks: {key: item.id, http: {url: %q}}}\nwatch: [{source: tasks, fields: [name]}]\n%s", w.url, more))
}

func (w *watchtower) monitor() rpc.Monitor {
	w.t.Helper()
	list, err := client.Get[rpc.MonitorList](w.t.Context(), w.Admin, "/v1/monitors")
	must.OK(w.t, err)
	return list.Monitors[0]
}

// await waits until the monitor's slots, oldest first, read as wanted.
func (w *watchtower) await(want string) (m rpc.Monitor) {
	w.t.Helper()
	for saw := range must.Poll(w.t, "the slots are "+want) {
		m = w.monitor()
		got := ""
		for _, s := range m.Slots {
			outcome := string(s.State)
			if s.Verdict != nil {
				outcome = s.Verdict.String()
			} else if s.Missed > 0 {
				outcome = fmt.Sprint(s.Missed)
			}
			got = fmt.Sprintf("%s:%s %s", s.Kind, outcome, got)
		}
		if strings.TrimSpace(got) == want {
			break
		}
		saw(got)
	}
	return m
}

func (w *watchtower) toNextSlot() { w.clock.Advance(w.monitor().Next.Sub(w.clock.Now())) }

func (w *watchtower) outage(d time.Duration) {
	w.Close()
	w.clock.Advance(d)
	w.Restart(w.t)
}

func (w *watchtower) register(versions readback.Versions) readback.Standing {
	w.t.Helper()
	s, err := client.Post[readback.Standing](w.t.Context(), w.Admin, "/v1/registrations",
		rpc.RegistrationRequest{Contract: "tower", Versions: versions, Budget: 0.25, Gates: rpc.GateRequest{Labels: new(0)}})
	must.OK(w.t, err)
	return s
}

func (w *watchtower) extra() (readback.Run, error) {
	return client.Post[readback.Run](w.t.Context(), w.Admin, "/v1/monitors/tower/run?wait=30s", nil)
}

// counts checks the standing, and that the log alone gives the same.
func (w *watchtower) counts(runs, unknown, missed, scheduled int) readback.Standing {
	w.t.Helper()
	family, err := client.Get[readback.Family](w.t.Context(), w.Admin, "/v1/families/tower")
	must.OK(w.t, err)
	s := family.Registrations[0]
	if got, want := [4]int{s.Runs, s.Unknown, s.Missed, s.Progress.ScheduledRuns}, [4]int{runs, unknown, missed, scheduled}; got != want {
		w.t.Fatalf("runs, unknown, missed and scheduled are %v, want %v", got, want)
	}
	key, err := w.Admin.Bytes(w.t.Context(), http.MethodGet, "/v1/public-key", nil)
	must.OK(w.t, err)
	report, err := audit.Audit{Key: key}.CheckServer(w.t.Context(), w.Admin)
	must.OK(w.t, err)
	if a := report.Standings[0]; a.Runs != runs || a.Unknown != unknown || report.Missed != missed {
		w.t.Fatalf("the audit finds %+v and %d missed", a, report.Missed)
	}
	return s
}

func TestSlotsThroughRestartsAndEdits(t *testing.T) {
	w := newWatchtower(t)
	const nightly = "schedule: {cron: '30 2 * * *', timezone: America/New_York}\n"
	w.apply(nightly)
	if got, want := w.register(nil).Earliest, time.Date(2027, 4, 8, 6, 30, 0, 0, time.UTC); !got.Equal(want) {
		t.Errorf("the earliest date is %v, want the 28th slot, %v", got, want)
	}
	_, err := w.Token(t, "early", readback.RoleAgent).Open(t.Context(), readback.Opening{Contract: "tower", Key: "readback:scheduled:2027-03-12T07:30:00Z"})
	if err == nil || !strings.Contains(err.Error(), "slots") {
		t.Fatalf("opening a slot's key: %v", err)
	}
	w.toNextSlot()
	slots := "scheduled:VERIFIED"
	if first := w.Finished(t, w.await(slots).Slots[0].Run); first.Key != "readback:scheduled:2027-03-12T07:30:00Z" || first.Counting.Ordinal != 1 {
		t.Fatalf("the first slot has key %q and counts as %+v", first.Key, first.Counting)
	}

	w.outage(24*time.Hour + time.Minute) // back within the grace
	slots += " scheduled:VERIFIED"
	w.await(slots)
	w.outage(0)
	w.down.Store(true)
	w.toNextSlot()
	slots += " scheduled:UNKNOWN"
	if at := w.await(slots).Slots[0].At; !at.Equal(time.Date(2027, 3, 14, 7, 0, 0, 0, time.UTC)) {
		t.Errorf("the skipped 02:30 ran at %v", at)
	}
	w.down.Store(false)

	w.outage(50 * time.Hour)
	slots += " missed:2 catch_up:VERIFIED"
	w.await(slots)
	one, err := w.extra()
	must.OK(t, err)
	two, err := w.extra()
	must.OK(t, err)
	if one.ID == two.ID || two.Verdict == nil {
		t.Fatalf("two extra slots at one instant gave %s and %s (%v)", one.ID, two.ID, two.Verdict)
	}
	slots += " extra:VERIFIED extra:VERIFIED"
	if s := w.counts(5, 3, 2, 2); s.Uncounted[readback.ExcludedUnscheduled] != 3 {
		t.Errorf("not counted: %v", s.Uncounted)
	}

	w.toNextSlot()
	w.apply(nightly + "deadline: 2h") // an edit at the very instant of a slot
	slots += " scheduled:VERIFIED"
	w.await(slots)
	w.apply("")
	w.clock.Advance(72 * time.Hour)
	if m := w.monitor(); !m.Next.IsZero() {
		t.Errorf("a stopped monitor has a next slot, %v", m.Next)
	}
	_, err = w.extra()
	must.OK(t, err)
	w.apply(nightly)
	w.toNextSlot()
	w.await(slots + " extra:VERIFIED scheduled:VERIFIED")
}

func TestSlotsOfALongOutageAreOneLeaf(t *testing.T) {
	w := newWatchtower(t)
	w.apply("schedule: {cron: '* * * * *'}")
	w.register(nil)
	const year = 365 * 24 * 60
	w.outage(year * time.Minute)
	w.await(fmt.Sprintf("missed:%d scheduled:VERIFIED", year-1))
	if s := w.counts(year, year-1, year-1, 1); !s.Alarms.Blind {
		t.Error("the blind alarm is quiet")
	}
}

func TestSlotsWorkedByAnAgent(t *testing.T) {
	w := newWatchtower(t)
	agent := office{Server: w.Server}.caller(t, "shadow", readback.RoleAgent)
	announced, err := agent.nats.SubscribeSync(rpc.SubjectSlots.For("shadow"))
	must.OK(t, err)
	must.OK(t, agent.nats.Flush())
	w.apply("schedule: {cron: '@daily', agent: shadow, versions: {model: m1}}")
	w.register(readback.Versions{"model": "m1"})

	w.toNextSlot()
	message, err := announced.NextMsg(servertest.Patience)
	must.OK(t, err)
	var run readback.Run
	must.OK(t, wire.Unmarshal(message.Data, &run))
	open, err := client.Get[rpc.RunList](t.Context(), agent.API, "/v1/runs?state=open")
	must.OK(t, err)
	if len(open.Runs) != 1 || open.Runs[0].ID != run.ID {
		t.Fatalf("the agent was told of %s, and lists %+v", run.ID, open.Runs)
	}
	_, err = agent.Claim(t.Context(), readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, 0)
	must.OK(t, err)
	w.await("scheduled:VERIFIED")

	own, err := agent.Open(t.Context(), readback.Opening{Contract: "tower", Key: "mine", Versions: run.Versions})
	must.OK(t, err)
	if own.Counting.Excluded != readback.ExcludedUnscheduled {
		t.Errorf("the agent's own run counts as %+v", own.Counting)
	}

	w.toNextSlot()
	w.await("scheduled:VERIFIED scheduled:open")
	w.outage(30 * time.Hour) // the open slot passes its deadline, and the next is missed
	w.await("scheduled:VERIFIED scheduled:VERIFIED missed:1 catch_up:open")
	if s := w.counts(3, 2, 1, 1); s.UnknownRates["not_done"] == 0 {
		t.Errorf("a silent agent's slot is not told apart: %v", s.UnknownRates)
	}
}
