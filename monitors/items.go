// Package monitors works out what changed between two readings of a source. It does no I/O.
//
// Start with [CompareAll]. Package cron, below this one, says when a monitor reads.
package monitors

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// cell is a key or a field. Its zero value is a field that is missing.
type cell struct {
	JSON json.RawMessage
	// Meaning is equal for two values exactly if they are the same thing, however it is spelled.
	Meaning string
}

// row is what matters of one row. Fields is in the order of the watch's.
type row struct {
	Key    cell
	Fields []cell
}

// picture is all of a source's items, by the meaning of their keys.
type picture map[string]row

// Watch says what counts as a change in one source.
type Watch struct {
	Source string
	Key    expr.Key
	Fields []string
	// The zero value ignores nothing.
	IgnoreAdded, IgnoreRemoved, IgnoreChanged bool
}

// compareItems adds to a change all that differs between two complete readings, in the order of the keys, and counts it.
func compareItems(into *readback.Change, w Watch, before, now picture) (counts readback.ChangeCounts) {
	missing := make([]cell, len(w.Fields))
	for _, id := range slices.Sorted(maps.Keys(now)) {
		item := now[id]
		old, existed := before[id]
		switch {
		case !existed && !w.IgnoreAdded:
			into.Added = append(into.Added, w.entry(item.Key, missing, item.Fields))
			counts.Added++
		case existed && !w.IgnoreChanged:
			if entry := w.entry(item.Key, old.Fields, item.Fields); len(entry.Fields) > 0 {
				into.Changed = append(into.Changed, entry)
				counts.Changed++
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(before)) {
		if _, remains := now[id]; !remains && !w.IgnoreRemoved {
			into.Removed = append(into.Removed, w.entry(before[id].Key, before[id].Fields, missing))
			counts.Removed++
		}
	}
	into.Counts = readback.ChangeCounts{Added: len(into.Added), Removed: len(into.Removed), Changed: len(into.Changed)}
	return counts
}

func (w Watch) entry(key cell, from, to []cell) readback.ItemChange {
	entry := readback.ItemChange{Source: w.Source, Key: key.JSON}
	for i, name := range w.Fields {
		if from[i].Meaning != to[i].Meaning {
			entry.Fields = append(entry.Fields, readback.FieldChange{Name: name, From: from[i].JSON, To: to[i].JSON})
		}
	}
	return entry
}

// resultOf sums up a monitor's comparisons. whole is set if every source, watched or not, was read whole.
func resultOf(sources []readback.Comparison, whole bool) readback.ChangeResult {
	some := func(result readback.ChangeResult) bool {
		return slices.ContainsFunc(sources, func(c readback.Comparison) bool { return c.Result == result })
	}
	switch {
	case some(readback.Changed):
		return readback.Changed
	case !whole || len(sources) == 0 || some(readback.ChangeUnknown):
		return readback.ChangeUnknown
	case some(readback.ChangeBaseline):
		return readback.ChangeBaseline
	}
	return readback.Unchanged
}
