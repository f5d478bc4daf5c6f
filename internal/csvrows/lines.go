package csvrows

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ReadRecords is [Read] for a file that may also be JSON Lines, one object to a line.
// There each name is a column, a value is its text, and null or no value is a blank cell.
func ReadRecords(data []byte) (Table, error) {
	text, err := Text(data)
	if err != nil {
		return Table{}, err
	}
	switch start := strings.TrimSpace(text); {
	case strings.HasPrefix(start, "{"):
		return readLines(text)
	case strings.HasPrefix(start, "[") && jsontext.Value(start).IsValid():
		return Table{}, errors.New("it is one JSON array; write one object to a line, as `jq -c '.[]'` does")
	}
	table, err := Read(data)
	if err != nil && strings.Contains(text, "\n{\"") {
		return readLines(text) // names the stray line above the objects
	}
	return table, err
}

// maxNames keeps objects that each have names of their own from making a vast, empty table.
const maxNames = 1000

func readLines(text string) (Table, error) {
	var table Table
	place := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var object map[string]jsontext.Value
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			return Table{}, fmt.Errorf("line %d: it must be one whole JSON object: %w", i+1, err)
		}
		cells := slices.Repeat([]string{""}, len(table.Columns))
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if _, known := place[name]; !known {
				place[name], table.Columns, cells = len(cells), append(table.Columns, name), append(cells, "")
			}
			cell := string(object[name])
			if kind := object[name].Kind(); kind == '"' || kind == 'n' {
				if err := json.Unmarshal(object[name], &cell); err != nil {
					return Table{}, fmt.Errorf("line %d: %w", i+1, err)
				}
			}
			cells[place[name]] = strings.TrimSpace(cell)
		}
		if len(cells) > maxNames {
			return Table{}, fmt.Errorf("line %d: the objects have more than %d different names", i+1, maxNames)
		}
		table.Rows = append(table.Rows, Row{i + 1, cells})
	}
	for i, row := range table.Rows {
		table.Rows[i].Cells = slices.Concat(row.Cells, make([]string, len(table.Columns)-len(row.Cells)))
	}
	return table, nil
}

// Column finds a column by its name or, failing that, by the one name that differs only in
// case and in the marks between its words.
func (t Table) Column(name string) (int, error) {
	if i := slices.Index(t.Columns, name); i >= 0 {
		return i, nil
	}
	alike := func(column string) bool { return strings.EqualFold(wordMarks.Replace(column), wordMarks.Replace(name)) }
	i := slices.IndexFunc(t.Columns, alike)
	if i < 0 || slices.ContainsFunc(t.Columns[i+1:], alike) {
		return 0, fmt.Errorf("no column is called %q; the first line must be the header, and the columns are %q", name, t.Columns)
	}
	return i, nil
}

var wordMarks = strings.NewReplacer(" ", "_", "-", "_")
