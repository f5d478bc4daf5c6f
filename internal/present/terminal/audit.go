package terminal

import (
	"fmt"
	"io"

	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/receipts/audit"
)

// Audit prints what an audit that passed found, and what it could not check.
func Audit(w io.Writer, r audit.Report) {
	fmt.Fprintf(w, "PASSED  %s at size %d: %s of %s, %s, %s\n", say.Plain(r.Origin), r.Size,
		say.Count(r.Receipts, "receipt"), say.Count(r.Runs, "run"), say.Count(r.Decisions, "decision"), say.Count(r.Rotations, "key rotation"))
	if r.Missed > 0 {
		fmt.Fprintf(w, "It records %s.\n", say.Count(r.Missed, "missed slot"))
	}
	if r.Earlier != nil {
		fmt.Fprintf(w, "It has only grown since the earlier checkpoint, of size %d.\n", r.Earlier.Size)
	}
	if len(r.Standings) > 0 {
		fmt.Fprintln(w)
		t := NewTable(w, "FAMILY", "REGISTRATION", "DECISION", "RUNS", "FAILURES", "UNKNOWN", "NO RECEIPT")
		for _, s := range r.Standings {
			decision := s.Decision.String()
			if s.Due != "" {
				decision += " (later receipts give " + s.Due + ")"
			}
			if s.Ahead.Bad > 0 {
				decision += " (" + aheadWords(s.Ahead) + ")"
			}
			t.Row(s.Family, s.Number, decision, s.Runs, s.Failures, s.Unknown, s.Open)
		}
		t.End()
	}
	fmt.Fprintln(w, "\nTaken on trust")
	for _, what := range r.Trusted {
		fmt.Fprintln(w, " ", what)
	}
}
