package terminal

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// Calibration writes what came of each kind of replay, and the negatives that got through.
func Calibration(w io.Writer, c rpc.Calibration) {
	if c.Runs == 0 {
		fmt.Fprintf(w, "This version of %s has no VERIFIED run to replay.\n", c.Contract)
	} else {
		fmt.Fprintf(w, "Replayed %s of %s with the outcome made false.\n\n", say.Count(c.Runs, "VERIFIED run"), c.Contract)
		replays(w, c.Kinds)
	}
	if c.Erased > 0 {
		fmt.Fprintf(w, "The content of %s was erased, and cannot be replayed.\n", say.Count(c.Erased, "VERIFIED run"))
	}
	if len(c.GotThrough) > 0 {
		t := section(w, "Got through: no check noticed these changes")
		for _, g := range c.GotThrough {
			t.Row(c.Contract+"/"+g.Key, replayName(g.Kind, g.Fault), g.Change)
		}
		if c.Unlisted > 0 {
			t.Row(fmt.Sprintf("and %d more", c.Unlisted))
		}
		t.End()
	}
	fmt.Fprintf(w, "\nThis version now has %s (%d new), of which %d got through.\n", say.Count(c.Negatives, "distinct negative"), c.Added, c.Accepted)
}

func replays(w io.Writer, kinds []rpc.ReplayCounts) {
	t := NewTable(w, "KIND", "CAUGHT", "GOT THROUGH", "UNKNOWN", "SKIPPED")
	for _, k := range kinds {
		row := []any{replayName(k.Kind, k.Fault), k.Caught, k.GotThrough, k.Unknown}
		if len(k.Skipped) == 0 {
			t.Row(append(row, 0)...)
		}
		for _, cause := range slices.Sorted(maps.Keys(k.Skipped)) {
			t.Row(append(row, fmt.Sprintf("%d: %s", k.Skipped[cause], cause))...)
			row = []any{"", "", "", ""}
		}
	}
	t.End()
}

func replayName(kind readback.NegativeKind, fault string) string {
	if fault == "" {
		return string(kind)
	}
	return string(kind) + ": " + fault
}
