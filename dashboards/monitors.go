package dashboards

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/dashboards/ui"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/authority"
)

const (
	// The monitors that have changed share changesShown, but each may show changesEach.
	changesShown = 8
	changesEach  = 3
	// slotReaders is how many runs a page reads at once.
	slotReaders = 8
	// valueShown is how many characters of a value a change shows.
	valueShown = 200
	// changeRowsShown is for each run; its own page has the rest.
	changeRowsShown = 8
)

type monitorsData struct {
	Monitors []rpc.Monitor
	// Changes has the newest first. Troubles has the newest slot of each monitor that is not well.
	Changes, Troubles []readback.Run
	// OlderChanges counts the changed slots that Changes leaves out.
	OlderChanges int
	Expired      []rpc.Login
	At           time.Time
}

func (d *Dashboard) monitorsPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := service.ListMonitors.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	data := monitorsData{Monitors: list.Monitors, At: d.service.Clock.Now()}
	var changed, troubled []rpc.RecentSlot
	changed, data.OlderChanges = latestChanges(list.Monitors)
	for _, m := range list.Monitors {
		if s, found := settledSlot(m); found && s.Run != "" && slices.Contains([]slotLook{slotRefuted, slotUnknown}, lookOfSlot(s)) {
			troubled = append(troubled, s)
		}
	}
	if data.Changes, err = d.slotRuns(r.Context(), by, changed); err != nil {
		return err
	}
	if data.Troubles, err = d.slotRuns(r.Context(), by, troubled); err != nil {
		return err
	}
	if authority.Can(by, authority.ManageLogins) {
		logins, err := service.ListLogins.Call(r.Context(), d.service, by, struct{}{})
		if err != nil {
			return err
		}
		data.Expired = slices.DeleteFunc(logins.Logins, func(l rpc.Login) bool { return l.ExpiredAt.IsZero() })
	}
	return d.render(w, r, by, page{Title: "Monitors", Section: "/monitors", Assets: []string{"monitors.css", "live.css", "live.js"}}, monitorsView(data))
}

// latestChanges gives each monitor's newest changed slots, so that a busy one cannot push out another's.
func latestChanges(monitors []rpc.Monitor) (latest []rpc.RecentSlot, older int) {
	var each [][]rpc.RecentSlot
	for _, m := range monitors {
		changed := slices.DeleteFunc(slices.Clone(m.Slots), func(s rpc.RecentSlot) bool { return s.Change == nil || *s.Change != readback.Changed })
		if len(changed) > 0 {
			each = append(each, changed)
		}
	}
	for _, changed := range each {
		n := min(len(changed), max(changesEach, changesShown/len(each)))
		latest, older = append(latest, changed[:n]...), older+len(changed)-n
	}
	return latest, older
}

// slotRuns gives the slots' runs, newest first.
func (d *Dashboard) slotRuns(ctx context.Context, by readback.Token, slots []rpc.RecentSlot) ([]readback.Run, error) {
	slices.SortStableFunc(slots, func(a, b rpc.RecentSlot) int { return b.At.Compare(a.At) })
	runs := make([]readback.Run, len(slots))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(slotReaders)
	for i := range runs {
		reads.Go(func() (err error) {
			runs[i], err = service.GetRun.Call(ctx, d.service, by, service.RunInput{ID: string(slots[i].Run)})
			return err
		})
	}
	return runs, reads.Wait()
}

// noChangeWords speaks only for the slots that were compared, so that missing data does not read as good news.
func noChangeWords(monitors []rpc.Monitor) (title, detail string) {
	compared := 0
	for _, m := range monitors {
		for _, s := range m.Slots {
			if s.Change != nil && *s.Change == readback.Unchanged {
				compared++
			}
		}
	}
	if compared == 0 {
		return "Nothing was compared in these slots", "Whether anything changed is not known. A comparison needs a watch in the contract and two complete reads."
	}
	return "No change in the " + say.CountOf(compared, "slot that was", "slots that were") + " compared",
		"A slot that is unknown, missed, a baseline or without a watch says nothing either way."
}

// settledSlot gives the newest slot that is not still being worked.
func settledSlot(m rpc.Monitor) (rpc.RecentSlot, bool) {
	for _, s := range m.Slots {
		if lookOfSlot(s) != slotWaiting {
			return s, true
		}
	}
	return rpc.RecentSlot{}, false
}

// unjudged counts the newest slots that have no verdict yet. One is work in hand; with more, the last verdict is old news.
func unjudged(m rpc.Monitor) (n int) {
	for n < len(m.Slots) && lookOfSlot(m.Slots[n]) == slotWaiting {
		n++
	}
	return n
}

func oldestSlotFirst(m rpc.Monitor) []rpc.RecentSlot {
	slots := slices.Clone(m.Slots)
	slices.Reverse(slots)
	return slots
}

// slotLook is how a slot is drawn. Each has its own sign, so none rests on colour.
type slotLook struct {
	word, sign string
	tone       ui.Tone
}

var (
	slotUnchanged = slotLook{"Unchanged", "M4 6h8M4 10h8", ui.Good}
	slotVerified  = slotLook{"Verified", "M3 8.5l3.5 3.5L13 4.5", ui.Good}
	slotChanged   = slotLook{"Changed", "M8 3l5.5 10h-11z", ui.Info}
	slotBaseline  = slotLook{"Baseline", "M12 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0z", ui.Neutral}
	slotRefuted   = slotLook{"Refuted", "M4 4l8 8M12 4l-8 8", ui.Bad}
	slotUnknown   = slotLook{"Unknown", "M5.3 5.6a2.7 2.7 0 1 1 4.2 2.3C8.6 8.5 8 8.9 8 10M8 13h.01", ui.Warn}
	slotMissed    = slotLook{"Missed", "M4 12l8-8", ui.Warn}
	slotWaiting   = slotLook{"No verdict yet", "M3.5 8h.1M8 8h.1M12.5 8h.1", ui.Neutral}

	slotLegend = []slotLook{slotUnchanged, slotChanged, slotBaseline, slotVerified, slotRefuted, slotUnknown, slotMissed, slotWaiting}
)

// lookOfSlot puts bad news and doubt before what the comparison found.
func lookOfSlot(s rpc.RecentSlot) slotLook {
	switch {
	case s.Kind == readback.SlotMissed:
		return slotMissed
	case s.Verdict == nil:
		return slotWaiting
	case *s.Verdict == readback.Refuted:
		return slotRefuted
	case *s.Verdict == readback.Unknown:
		return slotUnknown
	case s.Change == nil:
		return slotVerified
	}
	return [...]slotLook{
		readback.ChangeUnknown: slotUnknown, readback.ChangeBaseline: slotBaseline, readback.Unchanged: slotUnchanged, readback.Changed: slotChanged,
	}[*s.Change]
}

func slotLabel(s rpc.RecentSlot) string {
	at := say.Minute(s.At)
	if s.Kind == readback.SlotMissed {
		if s.Missed == 1 {
			return at + ": missed"
		}
		return fmt.Sprintf("%s to %s: %d slots missed", at, say.Minute(s.Last), s.Missed)
	}
	label := fmt.Sprintf("%s, %s: ", at, strings.ReplaceAll(string(s.Kind), "_", "-"))
	if s.Verdict == nil {
		return label + "no verdict yet"
	}
	if s.Change == nil {
		return label + s.Verdict.String()
	}
	return fmt.Sprintf("%s%s, change %s", label, s.Verdict, s.Change)
}

// slotChangeRow is one field of an item that came, went or changed. Values are JSON.
type slotChangeRow struct {
	Verb, Item, Field string
	From, To          excerpt
}

func slotChangeRows(c *readback.Change) (rows []slotChangeRow, more bool) {
	if c == nil {
		return nil, false
	}
	for i, items := range [][]readback.ItemChange{c.Changed, c.Added, c.Removed} {
		for _, item := range items {
			row := slotChangeRow{Verb: []string{"changed", "added", "removed"}[i], Item: item.Source + " " + say.Clip(string(item.Key), valueShown)}
			if len(item.Fields) == 0 {
				rows = append(rows, row)
			}
			for _, f := range item.Fields {
				row.Field = f.Name
				row.From, row.To = contrast(f.From, f.To, valueShown)
				rows = append(rows, row)
			}
		}
	}
	return rows[:min(len(rows), changeRowsShown)], len(rows) > changeRowsShown || c.Counts.Total() > len(c.Changed)+len(c.Added)+len(c.Removed)
}

func monitorSchedule(m rpc.Monitor) string { return m.Cron + " " + cmp.Or(m.Timezone, "UTC") }
