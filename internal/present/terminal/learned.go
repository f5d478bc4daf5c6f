package terminal

import (
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/authoring/teach"
)

// Learned writes what a demonstration showed, and what the contract that came of it catches and misses.
func Learned(w io.Writer, l teach.Learned) {
	lines(w, "Saw", l.Saw)
	t := section(w, "The contract verifies the demonstration. With the outcome made false")
	for _, n := range l.Negatives {
		t.Row(n.Name, map[readback.Verdict]string{readback.Refuted: "refuted", readback.Verified: "GOT THROUGH", readback.Unknown: "UNKNOWN"}[n.Verdict], n.Why)
	}
	t.End()
	lines(w, "It would miss", l.Misses)
}
