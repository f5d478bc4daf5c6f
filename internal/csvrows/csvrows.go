// Package csvrows reads a table with a header line, as people and spreadsheets save it,
// and keeps the text in a cell from being taken for a formula or a date.
package csvrows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const separators = ",;\t|"

// Table is a file's cells as text, without the space around them.
type Table struct {
	// Columns are distinct and not blank.
	Columns []string
	Rows    []Row
}

// Row has one cell for each column.
type Row struct {
	// Line is where the row begins in the file, from 1.
	Line  int
	Cells []string
}

// Raw decodes UTF-8, or UTF-16 with a byte order mark. It keeps the mark and the line endings.
func Raw(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || slices.Contains(text, 0) {
		return "", errors.New("it is not text in UTF-8, or in UTF-16 with a byte order mark; save it as UTF-8")
	}
	if !bytes.Equal(text, data) {
		return byteOrderMark + string(text), nil
	}
	return string(text), nil
}

const byteOrderMark = "\uFEFF"

// Text is Raw with no byte order mark, and with "\n" at the end of every line.
func Text(data []byte) (string, error) {
	text, err := Raw(data)
	return lineEnds.Replace(strings.TrimPrefix(text, byteOrderMark)), err
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Read parses cells that are separated by commas, semicolons, tabs or bars. It skips blank rows and
// unused columns, and refuses a file that can be read in two ways.
func Read(data []byte) (Table, error) {
	text, err := Text(data)
	if err != nil {
		return Table{}, err
	}
	if first, rest, _ := strings.Cut(text, "\n"); len(first) == len("sep=;") && strings.HasPrefix(first, "sep=") {
		return parse("\n"+rest, rune(first[4]))
	}
	var tables []Table
	var firstErr error
	for _, separator := range separators {
		if header, _ := reader(text, separator).Read(); len(header) < 2 {
			continue
		}
		if table, err := parse(text, separator); err == nil {
			tables = append(tables, table)
		} else if firstErr == nil {
			firstErr = err
		}
	}
	switch {
	case len(tables) == 1:
		return tables[0], nil
	case len(tables) > 1:
		return Table{}, errors.New(`its header can be split in more than one way; name the separator in a first line such as "sep=;"`)
	case firstErr != nil:
		return Table{}, firstErr
	}
	// One column, unless the first line is a title above a wider table.
	for _, separator := range separators[1:] {
		if _, err := parse(text, separator); errors.Is(err, errWidth) {
			return Table{}, err
		}
	}
	return parse(text, ',')
}

func reader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

var errWidth = errors.New("the header must be the first line, and a cell that holds the separator needs quotes")

func parse(text string, separator rune) (Table, error) {
	r := reader(text, separator)
	return tableFrom(func() (row Row, err error) {
		if row.Cells, err = r.Read(); err == nil {
			row.Line, _ = r.FieldPos(0)
		}
		return row, err
	})
}

// FromRows is [Read] for cells that are already apart. It keeps and changes all rows but the header.
func FromRows(rows []Row) (Table, error) {
	return tableFrom(func() (row Row, _ error) {
		if len(rows) == 0 {
			return row, io.EOF
		}
		row, rows = rows[0], rows[1:]
		return row, nil
	})
}

func tableFrom(next func() (Row, error)) (Table, error) {
	var header []string
	var table Table
	for {
		row, err := next()
		line, cells := row.Line, row.Cells
		switch {
		case errors.Is(err, io.EOF) && header == nil:
			// A failed export leaves this, and it must not pass for a table with no rows.
			return Table{}, errors.New("it is empty, with not even a header")
		case errors.Is(err, io.EOF):
			return table, nil
		case err != nil:
			return Table{}, err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		switch {
		case !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }):
		case header == nil:
			header = cells
			table.Columns, err = columnsOf(header)
		case slices.Equal(cells, header):
			err = errors.New("it repeats the header; keep one table to a file")
		default:
			cells, err = underColumns(header, cells)
			table.Rows = append(table.Rows, Row{line, cells})
		}
		if err != nil {
			return Table{}, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func columnsOf(header []string) ([]string, error) {
	var columns []string
	seen := map[string]bool{}
	for _, name := range header {
		if seen[name] {
			return nil, fmt.Errorf("two columns are called %q; rename one", name)
		}
		if name != "" {
			seen[name], columns = true, append(columns, name)
		}
	}
	return columns, nil
}

// underColumns drops the empty cells that stand under no name.
func underColumns(header, cells []string) ([]string, error) {
	if len(cells) < len(header) && slices.ContainsFunc(header[len(cells):], func(name string) bool { return name != "" }) {
		return nil, fmt.Errorf("it has %d of the header's %d cells, so the file may be cut short or end in a note", len(cells), len(header))
	}
	kept := cells[:0]
	for i, cell := range cells {
		switch {
		case i < len(header) && header[i] != "":
			kept = append(kept, cell)
		case cell == "":
		case i == 0:
			return nil, fmt.Errorf("the first column has no name; if it holds row numbers, as pandas and R write, name it or leave it out; if not, %w", errWidth)
		default:
			return nil, fmt.Errorf("cell %d stands under no column name; %w", i+1, errWidth)
		}
	}
	return kept, nil
}
