package delivery

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
)

// maxValue keeps a long old value from crowding out the new one.
const maxValue = 120

// changeLines has a line for each changed field, and for each item that came or went. Values are shown as JSON, so text is in quotes.
func changeLines(c *readback.Change) []string {
	lines := []string{say.Change(c)}
	for _, item := range c.Changed {
		for _, f := range item.Fields {
			lines = append(lines, fmt.Sprintf("%s %s: %s went from %s to %s", item.Source, shown(item.Key), f.Name, shown(f.From), shown(f.To)))
		}
	}
	for _, item := range c.Added {
		lines = append(lines, wholeItem(item, "added", func(f readback.FieldChange) json.RawMessage { return f.To }))
	}
	for _, item := range c.Removed {
		lines = append(lines, wholeItem(item, "removed", func(f readback.FieldChange) json.RawMessage { return f.From }))
	}
	return lines
}

func wholeItem(item readback.ItemChange, verb string, side func(readback.FieldChange) json.RawMessage) string {
	parts := []string{fmt.Sprintf("%s %s was %s", item.Source, shown(item.Key), verb)}
	for _, f := range item.Fields {
		parts = append(parts, f.Name+" "+shown(side(f)))
	}
	return strings.Join(parts, ", ")
}

func shown(value json.RawMessage) string {
	if len(value) == 0 {
		return "nothing"
	}
	return clip(string(value), maxValue)
}
