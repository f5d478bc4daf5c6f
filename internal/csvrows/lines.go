package csvrows

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ReadRecords is [Read] for a file that may also be JSON: an array of objects, or one object to a line.
// There each name is a column, a value is its text, and null or no value is a blank cell.
func ReadRecords(data []byte) (Table, error) {
	text, err := Text(data)
	if err != nil {
		return Table{}, err
	}
	switch start := strings.TrimSpace(text); {
	case strings.HasPrefix(start, "{"):
		return readLines(text)
	case arrayStart.MatchString(start):
		return readArrays(text)
	}
	table, err := Read(data)
	if err != nil && strings.Contains(text, "\n{\"") {
		return readLines(text) // names the stray line above the objects
	}
	return table, err
}

// arrayStart tells an array from a header such as [id],[name].
var arrayStart = regexp.MustCompile(`^\[\s*[{\]]`)

// maxNames keeps objects that each have names of their own from making a vast, empty table.
const maxNames = 1000

// A record is one JSON value, and the line on which it begins.
type record struct {
	line int
	text []byte
}

func readLines(text string) (Table, error) {
	var records []record
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) != "" {
			records = append(records, record{i + 1, []byte(line)})
		}
	}
	return tableOf(records)
}

// readArrays takes one array of objects, or several, as files that were joined have them.
func readArrays(text string) (Table, error) {
	var records []record
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	line, counted := 1, 0
	for {
		if kind := decoder.PeekKind(); decoder.StackDepth() == 0 && kind == '[' || kind == ']' {
			_, _ = decoder.ReadToken() // it was just seen
			continue
		}
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return tableOf(records)
		} else if flaw, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			line = 1 + strings.Count(text[:min(int(flaw.ByteOffset), len(text))], "\n")
			return Table{}, fmt.Errorf("line %d: it is not JSON, or is cut short: %w", line, flaw.Err)
		} else if err != nil {
			return Table{}, err
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		records = append(records, record{line, value.Clone()})
	}
}

func tableOf(records []record) (Table, error) {
	var table Table
	place := map[string]int{}
	for _, r := range records {
		var object map[string]jsontext.Value
		if err := json.Unmarshal(r.text, &object); err != nil {
			return Table{}, fmt.Errorf("line %d: it must be one whole JSON object: %w", r.line, err)
		}
		cells := slices.Repeat([]string{""}, len(table.Columns))
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if _, known := place[name]; !known {
				place[name], table.Columns, cells = len(cells), append(table.Columns, name), append(cells, "")
			}
			cell := string(object[name])
			if kind := object[name].Kind(); kind == '"' || kind == 'n' {
				if err := json.Unmarshal(object[name], &cell); err != nil {
					return Table{}, fmt.Errorf("line %d: %w", r.line, err)
				}
			}
			cells[place[name]] = strings.TrimSpace(cell)
		}
		if len(cells) > maxNames {
			return Table{}, fmt.Errorf("line %d: the objects have more than %d different names", r.line, maxNames)
		}
		table.Rows = append(table.Rows, Row{r.line, cells})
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
