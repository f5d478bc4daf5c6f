package delivery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

const watching = "watch: [{source: tasks, fields: [state]}]\nschedule: {cron: '0 6 29 2 *', timezone: UTC}"

func (b *board) slot(t *testing.T, contract, reply string) readback.Run {
	t.Helper()
	b.reply.Store(reply)
	run, err := client.Post[readback.Run](t.Context(), b.Admin, "/v1/monitors/"+contract+"/run", nil)
	if err != nil {
		t.Fatal(err)
	}
	return b.Finished(t, run.ID)
}

func TestAMonitorTellsEachChangeOnce(t *testing.T) {
	t.Parallel()
	inbox := servertest.NewInbox(t)
	b := newBoard(t, inbox.Option)
	b.contract(t, "board", watching)
	b.contract(t, "private", "sensitive: true\n"+watching)
	const moved = `[{"id":1,"state":"open"},{"id":2,"state":"new"}]`
	for _, reply := range []string{done, done, "expired", "expired"} {
		b.slot(t, "board", reply)
	}
	b.confirm(t, b.slot(t, "board", moved))
	b.slot(t, "board", moved)
	b.slot(t, "private", done)
	b.slot(t, "private", `[{"id":1,"state":"PRIVATE"}]`)

	messages := inbox.Collect(t, b.Admin)
	if got, want := titlesOf(messages), []string{"board: UNKNOWN", "board: CHANGED, recovered", "private: CHANGED"}; !slices.Equal(got, want) {
		t.Fatalf("heard %q, want %q", got, want)
	}
	for _, want := range []string{`tasks 1: state went from "done" to "open"`, `tasks 2 was added, state "new"`, "source tasks: auth"} {
		if !strings.Contains(messages[1].Text, want) {
			t.Errorf("no %q in %q", want, messages[1].Text)
		}
	}
	if m := messages[2]; m.Data.Change.Counts.Changed != 1 || len(m.Data.Change.Changed) > 0 || strings.Contains(fmt.Sprint(m), "PRIVATE") {
		t.Errorf("a sensitive monitor's message is %+v", m)
	}
}

func TestMissedSlotsAreToldAndSoIsTheCatchUp(t *testing.T) {
	t.Parallel()
	inbox, clock := servertest.NewInbox(t), clockwork.NewFakeClockAt(time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC))
	b := newBoard(t, inbox.Option, func(c *server.Config) { c.Clock = clock })
	b.reply.Store(done)
	b.contract(t, "board", strings.Replace(watching, "29 2", "* *", 1))
	b.Close()
	clock.Advance(72 * time.Hour)
	b.Restart(t)
	var heard []string
	for range must.Poll(t, "two notices have come") {
		clock.Advance(100 * time.Millisecond)
		if heard = titlesOf(inbox.Collect(t, b.Admin)); len(heard) >= 2 {
			break
		}
	}
	if want := []string{"board: missed slots", "board: recovered"}; !slices.Equal(heard, want) {
		t.Errorf("heard %q, want %q", heard, want)
	}
}

func TestEveryGapIsTold(t *testing.T) {
	t.Parallel()
	inbox := servertest.NewInbox(t)
	b := newBoard(t, inbox.Option)
	b.contract(t, "board", watching)
	b.slot(t, "board", done)
	const textKeys = `[{"id":"1","state":"done"}]`
	retyped := b.slot(t, "board", textKeys)
	back := b.slot(t, "board", done)
	b.contract(t, "board", strings.Replace(watching, "[state]", "[state, id]", 1))
	edited := b.slot(t, "board", done)
	if after := b.slot(t, "board", done); after.Change.Result != readback.Unchanged {
		t.Errorf("after the gap: %s", after.Summary)
	}
	messages := inbox.Collect(t, b.Admin)
	if len(messages) != 3 || edited.Change.Sources[0].Obstacle != readback.ObstacleRedefined {
		t.Fatalf("heard %q, and the edit gave %+v", titlesOf(messages), edited.Change)
	}
	for i, run := range []readback.Run{retyped, back, edited} {
		const advice = "Check tasks by hand"
		if m := messages[i]; !strings.Contains(run.Summary, advice) || !strings.Contains(m.Text, advice) || !slices.Equal(m.Data.Gaps, []string{"tasks"}) {
			t.Errorf("the run says %q, and its message %q", run.Summary, m.Text)
		}
	}
}
