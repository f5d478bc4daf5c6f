package terminal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/present/say"
)

// The size of the table that stands for a source's value.
const (
	shownRows    = 5
	shownColumns = 5
	shownFields  = 8
	shownCell    = 28
	shownLine    = 100
)

// Tried writes what a trial of a contract read: each list as a short table, with the fields that its checks name first.
func Tried(w io.Writer, c *contract.Contract, all []readback.Evidence) {
	readings(w, "Read", all, func(e readback.Evidence) []string {
		value, err := expr.Decode(e.Value)
		i := slices.IndexFunc(c.Sources(), func(s *contract.Source) bool { return s.Name == e.Name })
		rows, _ := value.Items()
		switch {
		case err != nil || i < 0:
		case len(value.Names()) > 0:
			return fieldTable(value, c.Sources()[i])
		case len(rows) > 0 && len(rows[0].Names()) > 0:
			return rowTable(rows, c.Sources()[i])
		}
		return []string{say.Clip(string(e.Value), shownLine)}
	})
}

// fieldsToShow splits the fields of some rows. Those that the contract names come first, then an id, then what has a short value.
func fieldsToShow(rows []expr.Value, s *contract.Source, most int) (shown, rest []string) {
	ranks := map[string]int{}
	var names []string
	for _, row := range rows {
		for _, name := range row.Names() {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
			switch v, _ := row.Field(name); {
			case s.Names(name):
				ranks[name] = 4
			case strings.EqualFold(name, "id"):
				ranks[name] = 3
			case v.IsNull() || !expr.IsScalar(v.Val()) || v.ArgText() == "":
			case len(v.ArgText()) <= shownCell:
				ranks[name] = max(ranks[name], 2)
			default:
				ranks[name] = max(ranks[name], 1)
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(ranks[b], ranks[a]) })
	most = min(most, len(names))
	return names[:most], slices.Sorted(slices.Values(names[most:]))
}

// cell keeps a text's quotes, as "7" is not 7 to a check.
func cell(row expr.Value, name string, runes int) string {
	if v, ok := row.Field(name); ok {
		return say.Clip(string(v.JSON()), runes)
	}
	return "-"
}

func rowTable(rows []expr.Value, s *contract.Source) []string {
	first := rows[:min(len(rows), shownRows)]
	shown, rest := fieldsToShow(first, s, shownColumns)
	var text strings.Builder
	t := NewTable(&text)
	line := func(of func(name string) string) {
		var cells []any
		for _, name := range shown {
			cells = append(cells, of(name))
		}
		t.Row(cells...)
	}
	line(func(name string) string { return say.Clip(name, shownCell) })
	for _, row := range first {
		line(func(name string) string { return cell(row, name, shownCell) })
	}
	t.End()
	return withRest(text.String(), len(rows)-len(first), rest)
}

func fieldTable(thing expr.Value, s *contract.Source) []string {
	shown, rest := fieldsToShow([]expr.Value{thing}, s, shownFields)
	var text strings.Builder
	t := NewTable(&text)
	var inner []string
	for _, name := range shown {
		v, _ := thing.Field(name)
		// The list that checks read in it, such as a file's content, gets a table of its own.
		if rows, _ := v.Items(); inner == nil && s.Names(name) && len(rows) > 0 && len(rows[0].Names()) > 0 {
			inner = append([]string{say.Clip(name, shownCell) + ":"}, rowTable(rows, s)...)
		} else {
			t.Row(say.Clip(name, shownCell), cell(thing, name, shownLine))
		}
	}
	t.End()
	return append(withRest(text.String(), 0, rest), inner...)
}

// withRest says what a table leaves out.
func withRest(table string, rows int, fields []string) []string {
	var left []string
	if rows > 0 {
		left = append(left, say.Count(rows, "more row"))
	}
	if len(fields) > 0 {
		left = append(left, fmt.Sprintf("%s (%s)", say.Count(len(fields), "more field"), say.Clip(strings.Join(fields, ", "), shownLine)))
	}
	out := strings.Split(strings.TrimSuffix(table, "\n"), "\n")
	if len(left) > 0 {
		out = append(out, "--json has "+strings.Join(left, " and "))
	}
	return out
}
