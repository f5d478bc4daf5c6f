package present

import (
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
)

// effectJournal writes what a run might do, and what it asked for and reported.
func effectJournal(w io.Writer, r readback.Run) {
	if len(r.Allow)+len(r.Journal) == 0 {
		return
	}
	t := section(w, "Effects, by the journal")
	defer t.End()
	for _, a := range r.Allow {
		t.Row("may", actionText(a.Action), fmt.Sprintf("quota %d", a.Quota))
	}
	for _, e := range r.Journal {
		label, note := "denied", say.Meaning(e.Reason)
		switch {
		case e.Granted() && e.Reported():
			label, note = "allowed", "reported "+string(e.Outcome)
		case e.Granted():
			label, note = "allowed", "outcome unknown: none was reported"
		case e.Reported():
			label, note = "UNGRANTED", fmt.Sprintf("reported %s, though %s", e.Outcome, note)
		}
		t.Row(label, actionText(e.Action), fmt.Sprintf("key %s, %s: %s", e.Key, instant(e.At), note))
	}
	if r.JournalOmits {
		t.Row("…", "more were denied than the journal keeps")
	}
}

func actionText(a readback.Action) string {
	return fmt.Sprintf("%s %s at %s", a.Operation, a.Object, a.Origin)
}
