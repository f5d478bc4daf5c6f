package terminal

import (
	"cmp"
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

const slotsShown = 10

// Monitors writes each monitor's schedule and its newest slots.
func Monitors(w io.Writer, list rpc.MonitorList) {
	if len(list.Monitors) == 0 {
		fmt.Fprintln(w, "No monitors. A contract with a schedule or a watch is one.")
	}
	for i, m := range list.Monitors {
		if i > 0 {
			fmt.Fprintln(w)
		}
		when := "no schedule"
		if m.Cron != "" {
			when = fmt.Sprintf("%s in %s; next at %s", m.Cron, cmp.Or(m.Timezone, "UTC"), say.Instant(m.Next))
		}
		if m.Agent != "" {
			when += "; worked by " + m.Agent
		}
		fmt.Fprintln(w, say.Plain(m.Contract+"  "+when))
		if m.Problem != "" {
			fmt.Fprintln(w, say.Plain(m.Problem))
		}
		if len(m.Slots) > 0 {
			slots(w, m.Slots[:min(len(m.Slots), slotsShown)])
		}
	}
}

func slots(w io.Writer, recent []rpc.RecentSlot) {
	t := NewTable(w, "SLOT (UTC)", "KIND", "VERDICT", "CHANGE", "RUN")
	defer t.End()
	for _, s := range recent {
		if s.Kind == readback.SlotMissed {
			t.Row(s.At, s.Kind, "-", "-", fmt.Sprintf("none for %s, up to %s", say.Count(s.Missed, "slot"), say.Instant(s.Last)))
			continue
		}
		var change any = "-"
		if s.Change != nil {
			change = *s.Change
		}
		t.Row(s.At, s.Kind, standing(readback.Run{State: s.State, Verdict: s.Verdict}), change, s.Run)
	}
}
