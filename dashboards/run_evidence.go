package dashboards

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback/internal/present/say"
)

// How much of a value a page shows. The rest is a download away.
const (
	previewRows    = 12
	previewColumns = 12
	previewCell    = 120
	previewText    = 4000
)

// A valuePreview is the beginning of a JSON value, as a table where it is a list.
type valuePreview struct {
	// Text is set for anything but a list.
	Text    string
	Columns []string
	Rows    []previewRow
	// MoreRows and MoreColumns say what was left out.
	MoreRows    int
	MoreColumns bool
}

type previewRow struct {
	Cells []string
	// Differs is set on an item that the other reading does not have.
	Differs bool
}

type jsonMember struct{ Name, Value string }

// previewValue shows a value. If other is a list too, the items that it lacks come first and are marked.
func previewValue(value, other []byte) (p valuePreview) {
	items, isList := jsonItems(value)
	if !isList {
		text := jsontext.Value(bytes.Clone(value[:min(len(value), 4*previewText)]))
		_ = text.Indent(jsontext.WithIndent("  ")) // a value that was cut short stays as it is
		return valuePreview{Text: say.Clip(string(text), previewText)}
	}
	differing := 0
	if others, ok := jsonItems(other); ok {
		items, differing = unmatchedFirst(items, others)
	}
	p.MoreRows = max(0, len(items)-previewRows)
	for i, item := range items[:len(items)-p.MoreRows] {
		row := previewRow{Cells: make([]string, previewColumns), Differs: i < differing}
		members := jsonMembers(item)
		if members == nil {
			members = []jsonMember{{"value", cellText(item)}}
		}
		for _, m := range members {
			if !slices.Contains(p.Columns, m.Name) {
				if len(p.Columns) == previewColumns {
					p.MoreColumns = true
					continue
				}
				p.Columns = append(p.Columns, m.Name)
			}
			row.Cells[slices.Index(p.Columns, m.Name)] = m.Value
		}
		p.Rows = append(p.Rows, row)
	}
	for i := range p.Rows {
		p.Rows[i].Cells = p.Rows[i].Cells[:len(p.Columns)]
	}
	return p
}

// unmatchedFirst pairs items with equal others, one to one, so that a duplicate is left unmatched.
func unmatchedFirst(items, others []jsontext.Value) (sorted []jsontext.Value, unmatched int) {
	spare := map[string]int{}
	for _, other := range others {
		spare[itemIdentity(other)]++
	}
	var matched []jsontext.Value
	for _, item := range items {
		if id := itemIdentity(item); spare[id] > 0 {
			spare[id]--
			matched = append(matched, item)
		} else {
			sorted = append(sorted, item)
		}
	}
	return append(sorted, matched...), len(sorted)
}

// itemIdentity ignores the order of members. It leaves numbers alone, as a float would make large ids equal.
func itemIdentity(item jsontext.Value) string {
	item = item.Clone()
	_ = item.Format(jsontext.ReorderRawObjects(true)) // an item that cannot be formatted is compared as it is
	return string(item)
}

func jsonItems(value []byte) (items []jsontext.Value, isList bool) {
	isList = jsontext.Value(value).Kind() == '[' && json.Unmarshal(value, &items) == nil
	return items, isList
}

// jsonMembers gives an object's members in their own order, and nil for any other value.
func jsonMembers(value []byte) (members []jsonMember) {
	d := jsontext.NewDecoder(bytes.NewReader(value))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	for d.PeekKind() == '"' {
		token, err := d.ReadToken()
		if err != nil {
			break
		}
		name := token.String()
		member, err := d.ReadValue()
		if err != nil {
			break
		}
		members = append(members, jsonMember{name, cellText(member)})
	}
	return members
}

// cellText keeps a string's quotes: "4200" and 4200 are different answers to a check.
func cellText(value []byte) string { return say.Clip(string(value), previewCell) }
