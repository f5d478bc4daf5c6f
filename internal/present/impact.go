package present

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
)

// ImpactGap says why runs that are not counted may rest on the start.
func ImpactGap(impact rpc.Impact) string {
	const why = "A sensitive or erased run keeps no record of what it read, and a run may lack some addresses of a for_each."
	switch {
	case impact.Cut != prov.CutUntraced:
		return "There is too much to follow it all, so more runs may rest on it. Start from something narrower."
	case impact.Untraced > 0:
		return fmt.Sprintf("%d more may rest on it, but cannot be traced. %s", impact.Untraced, why)
	}
	return "More runs may rest on it: what a sensitive or erased run among these generated cannot be traced."
}

// ImpactTotals writes how many runs rest on something, and the decisions that count them.
func ImpactTotals(w io.Writer, impact rpc.Impact) {
	fmt.Fprintf(w, "Resting on it: %s (%d VERIFIED, %d REFUTED, %d UNKNOWN", counted(impact.Total, "run"), impact.Verified, impact.Refuted, impact.Unknown)
	if impact.NoVerdict > 0 {
		fmt.Fprintf(w, ", %d with no verdict yet", impact.NoVerdict)
	}
	fmt.Fprintln(w, ")")
	if impact.Asserted > 0 {
		fmt.Fprintf(w, "Linked only by assertions: %d of those\n", impact.Asserted)
	}
	if !impact.Complete {
		fmt.Fprintln(w, ImpactGap(impact))
	}
	if len(impact.Decisions) > 0 {
		t := section(w, "Decisions affected")
		defer t.End()
		for _, d := range impact.Decisions {
			t.Row(d.Decision, fmt.Sprintf("%s/%d", d.Family, d.Registration), "counts "+counted(d.Runs, "run")+" of these")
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
	fmt.Fprintf(w, "Reading %s again\n", counted(r.Asked, "run"))
	for _, cause := range slices.Sorted(maps.Keys(r.Skipped)) {
		fmt.Fprintf(w, "Left out %s: %s\n", counted(r.Skipped[cause], "run"), Plain(cause))
	}
	if !r.Complete {
		fmt.Fprintln(w, "Not all that rests on it can be traced; without --reread, this command says why")
	}
}
