package terminal

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// ImpactTotals writes how many runs rest on something, and the decisions that count them.
func ImpactTotals(w io.Writer, impact rpc.Impact) {
	fmt.Fprintf(w, "Resting on it: %s (%d VERIFIED, %d REFUTED, %d UNKNOWN", say.Count(impact.Total, "run"), impact.Verified, impact.Refuted, impact.Unknown)
	if impact.NoVerdict > 0 {
		fmt.Fprintf(w, ", %d with no verdict yet", impact.NoVerdict)
	}
	fmt.Fprintln(w, ")")
	if impact.Asserted > 0 {
		fmt.Fprintf(w, "Linked only by assertions: %d of those\n", impact.Asserted)
	}
	if !impact.Complete {
		fmt.Fprintln(w, say.ImpactGap(impact))
	}
	if len(impact.Decisions) > 0 {
		t := section(w, "Decisions affected")
		defer t.End()
		for _, d := range impact.Decisions {
			t.Row(d.Decision, fmt.Sprintf("%s/%d", d.Family, d.Registration), "counts "+say.Count(d.Runs, "run")+" of these")
		}
	}
}

// Impact writes the totals, and then a page of the runs.
func Impact(w io.Writer, impact rpc.Impact) {
	if ImpactTotals(w, impact); len(impact.Runs) == 0 {
		return
	}
	fmt.Fprintln(w)
	t := NewTable(w, "RUN", "VERDICT", "LINK", "CONTRACT", "KEY")
	for _, r := range impact.Runs {
		verdict := "-"
		if r.Verdict != nil {
			verdict = r.Verdict.String()
		}
		t.Row(r.ID, verdict, r.Link, r.Contract, cmp.Or(r.Key, readback.WithheldName))
	}
	if t.End(); impact.Next != 0 {
		fmt.Fprintf(w, "For older runs, add --before %d\n", impact.Next)
	}
}

// Rereads writes how many runs are being read again, and why the others are not.
func Rereads(w io.Writer, r rpc.Rereads) {
	fmt.Fprintf(w, "Reading %s again\n", say.Count(r.Asked, "run"))
	for _, cause := range slices.Sorted(maps.Keys(r.Skipped)) {
		fmt.Fprintf(w, "Left out %s: %s\n", say.Count(r.Skipped[cause], "run"), say.Plain(cause))
	}
	if !r.Complete {
		fmt.Fprintln(w, "Not all that rests on it can be traced; without --reread, this command says why")
	}
}
