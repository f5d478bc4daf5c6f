package e2e

import (
	"fmt"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
)

func TestAnHonestShadowAgentIsNeverRefuted(t *testing.T) {
	clock := clockwork.NewFakeClockAt(towerStart)
	l := newLookout(t, "", func(c *server.Config) { c.Clock = clock })
	w := &watchtower{Server: l.Server, t: t, clock: clock}
	agent := l.Token(t, "shadow", readback.RoleAgent)
	l.Apply(t, fmt.Appendf(nil, `name: tasks
settle: 0s
within: 0s
deadline: 3h
output: {moved: int}
schedule: {cron: "@hourly", agent: shadow}
sources: {tasks: {http: {url: %q}, key: item.id}}
watch: [{source: tasks, fields: [name]}]
checks: [{name: told, expect: claim.output.moved == size(change.changed)}]`, l.url))
	// open waits for the next slot, and for the verdict of the one before it.
	open := func() readback.RunID {
		t.Helper()
		w.toNextSlot()
		for range must.Poll(t, "the slot has opened and the one before it has ended") {
			if s := w.monitor().Slots; len(s) > 0 && s[0].At.Equal(clock.Now()) && (len(s) == 1 || s[1].Verdict != nil) {
				return s[0].Run
			}
		}
		return ""
	}
	report := func(id readback.RunID, moved int, want readback.Verdict) {
		t.Helper()
		_, err := agent.Claim(t.Context(), readback.ClaimRequest{Run: id, Status: readback.StatusDone, Output: fmt.Appendf(nil, `{"moved":%d}`, moved)}, 0)
		must.OK(t, err)
		if run := l.Finished(t, id); *run.Verdict != want {
			t.Fatalf("%s; want %s", run.Summary, want)
		}
		l.packSays(id)
	}
	l.show("essay")
	report(open(), 0, readback.Unknown)

	open() // skipped, and the change comes after it has ended
	id := open()
	l.show("thesis")
	report(id, 1, readback.Verified)

	open() // skipped twice, and the first takes the change
	l.show("poem")
	open()
	report(open(), 1, readback.Unknown)

	l.list.Store(`[]`) // only the agent can read the change
	report(open(), 1, readback.Unknown)
	l.show("novel")
	report(open(), 0, readback.Unknown)

	report(open(), 0, readback.Verified)
	report(open(), 1, readback.Refuted)

	id = open() // the change comes between the agent's look and Readback's
	l.show("sonnet")
	report(id, 0, readback.Unknown)
	report(open(), 1, readback.Unknown) // and so the agent finds it a slot later
	report(open(), 0, readback.Verified)

	id = open()
	l.show("ode")
	report(id, 2, readback.Refuted) // this fits neither reading
}
