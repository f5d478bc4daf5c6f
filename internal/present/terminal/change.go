package terminal

import (
	"cmp"
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
)

// Change writes what a monitor found, item by item. It writes nothing for nil.
func Change(w io.Writer, c *readback.Change) {
	if c == nil {
		return
	}
	t := section(w, "Change: "+c.Result.String())
	defer t.End()
	for _, s := range c.Sources {
		t.Row(s.Name, comparison(s))
	}
	for _, list := range []struct {
		verb  string
		items []readback.ItemChange
		count int
	}{{"added", c.Added, c.Counts.Added}, {"removed", c.Removed, c.Counts.Removed}, {"changed", c.Changed, c.Counts.Changed}} {
		for _, item := range list.items {
			t.Row(list.verb, fmt.Sprintf("%s %s", item.Source, item.Key))
			for _, f := range item.Fields {
				values := string(f.From) + string(f.To)
				if list.verb == "changed" {
					values = cmp.Or(string(f.From), "(missing)") + " → " + cmp.Or(string(f.To), "(missing)")
				}
				t.Row("", fmt.Sprintf("  %s: %s", f.Name, values))
			}
		}
		if more := list.count - len(list.items); more > 0 {
			t.Row(list.verb, say.Count(more, "item")+" not listed")
		}
	}
}

func comparison(c readback.Comparison) string {
	switch c.Result {
	case readback.ChangeUnknown:
		if c.Obstacle.LeavesGap() {
			return "UNKNOWN: " + say.Meaning(c.Obstacle) + "; check the gap by hand"
		}
		return "UNKNOWN: " + say.Meaning(c.Obstacle)
	case readback.Changed, readback.Unchanged:
		if c.Baseline != nil {
			return fmt.Sprintf("%s since %s (run %s): %s", c.Result, say.Instant(c.Baseline.ReadAt), c.Baseline.Run, c.Counts)
		}
	default:
	}
	return c.Result.String()
}
