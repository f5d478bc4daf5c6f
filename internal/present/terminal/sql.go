package terminal

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/internal/wire"
)

// Answer prints a query's rows under the names of its columns.
func Answer(w io.Writer, result rpc.SQLResult) {
	var headings []any
	for _, c := range result.Columns {
		headings = append(headings, c.Name)
	}
	t := NewTable(w, headings...)
	for _, row := range result.Rows {
		cells := make([]any, len(row))
		for i, value := range row {
			cells[i] = textOf(value)
		}
		t.Row(cells...)
	}
	t.End()
}

// AnswerAsCSV leaves numbers, truth values and times for a spreadsheet to read, and marks all else as text. NULL is an empty field.
func AnswerAsCSV(w io.Writer, result rpc.SQLResult) error {
	records := [][]string{nil}
	for _, c := range result.Columns {
		records[0] = append(records[0], csvrows.AsText(c.Name))
	}
	for _, row := range result.Rows {
		fields := make([]string, len(row))
		for i, value := range row {
			switch text := textOf(value); {
			case value[0] == 'n':
			case strings.IndexByte(`"[{`, value[0]) < 0, timeType.MatchString(result.Columns[i].Type):
				fields[i] = text
			default:
				fields[i] = csvrows.AsText(text)
			}
		}
		records = append(records, fields)
	}
	// Without the byte order mark, Excel reads the file in the local code page.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	return csv.NewWriter(w).WriteAll(records)
}

var timeType = regexp.MustCompile(`^(LowCardinality\()?(Nullable\()?Date`)

// textOf gives a string without its quotes, and any other value as its JSON.
func textOf(value json.RawMessage) string {
	var text string
	if value[0] != '"' || wire.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
