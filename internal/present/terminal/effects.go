package terminal

import (
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
)

// effectLog writes what a run might do, and what it asked for and reported.
func effectLog(w io.Writer, r readback.Run) {
	if len(r.Allow)+len(r.EffectLog) == 0 {
		return
	}
	t := section(w, "Effects, by the effect log")
	defer t.End()
	for _, a := range r.Allow {
		t.Row("may", actionText(a.Action), fmt.Sprintf("quota %d", a.Quota))
	}
	for _, e := range r.EffectLog {
		label := "denied"
		if e.Granted() {
			label = "allowed"
		} else if e.Reported() {
			label = "UNGRANTED"
		}
		t.Row(label, actionText(e.Action), fmt.Sprintf("key %s, %s: %s", e.Key, say.Instant(e.At), say.Effect(e)))
	}
	if r.EffectLogOmits {
		t.Row("…", say.EffectsOmitted)
	}
}

func actionText(a readback.Action) string {
	return fmt.Sprintf("%s %s at %s", a.Operation, a.Object, a.Origin)
}
