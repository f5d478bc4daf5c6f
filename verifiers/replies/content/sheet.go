package content

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/csvrows"
)

// maxCells bounds a sheet's cells, with the blank ones between them, and a workbook's shared texts.
const maxCells = 2_000_000

var errManyCells = tooLarge("a sheet may have %d cells", maxCells)

// sheet has the rows that hold anything, in order.
type sheet struct {
	rows  []sheetRow
	width int
	// merged is the first range of cells that were made one, if any.
	merged string
}

type sheetRow struct {
	number int
	cells  []cell
}

// cell is blank if its value is nil. typed is set for text that is not a date's.
type cell struct {
	value ref.Val
	typed bool
}

// walk visits each element of a part as it starts and as it ends, then with the text since the last start.
func (w *workbook) walk(name string, start func(xml.StartElement) error, end func(name string, text []byte) error) error {
	data, err := w.part(name)
	if err != nil {
		return err
	}
	var text []byte
	tokens, err := xmlTokens(data)
	for depth := 0; err == nil; {
		var token xml.Token
		if token, err = tokens.Token(); errors.Is(err, io.EOF) {
			return nil
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth > maxXMLDepth {
				return tooLarge("XML may nest %d levels deep", maxXMLDepth)
			}
			text, err = text[:0], start(token)
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			depth, err = depth-1, end(token.Name.Local, text)
		}
	}
	return err
}

// richText joins the runs of a text, without the phonetic guides among them.
type richText struct {
	text    []byte
	inGuide bool
}

func (r *richText) start(name string) { r.inGuide = r.inGuide || name == "rPh" }

func (r *richText) end(name string, text []byte) {
	if r.inGuide = r.inGuide && name != "rPh"; name == "t" && !r.inGuide {
		r.text = append(r.text, text...)
	}
}

var escapedRune = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func (r *richText) take() string {
	text := string(r.text)
	if r.text = r.text[:0]; strings.Contains(text, "_x") {
		text = escapedRune.ReplaceAllStringFunc(text, func(escape string) string {
			code, _ := strconv.ParseUint(escape[2:6], 16, 16)
			return string(rune(code))
		})
	}
	return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
}

func (w *workbook) readTexts(name string) error {
	var rich richText
	return w.walk(name, func(e xml.StartElement) error {
		rich.start(e.Name.Local)
		return nil
	}, func(name string, text []byte) error {
		if rich.end(name, text); name == "si" {
			w.texts = append(w.texts, rich.take())
		}
		if len(w.texts) > maxCells {
			return errManyCells
		}
		return nil
	})
}

func attribute(e xml.StartElement, name string) string {
	if i := slices.IndexFunc(e.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return e.Attr[i].Value
	}
	return ""
}

// sheetReader is in the middle of a sheet's row and cell.
type sheetReader struct {
	*workbook
	sheet
	row sheetRow
	// column counts from 1.
	column int
	stored storedCell
	rich   richText
	// shared is how many bytes of shared texts the cells repeat.
	shared int
}

func (w *workbook) sheet(name string) (*sheet, error) {
	r := sheetReader{workbook: w}
	if err := w.walk(name, r.start, r.end); err != nil {
		return nil, err
	}
	return &r.sheet, w.grow(r.shared)
}

func (r *sheetReader) start(e xml.StartElement) error {
	switch r.rich.start(e.Name.Local); e.Name.Local {
	case "row":
		stated, _ := strconv.Atoi(attribute(e, "r")) // it may be left out
		r.row, r.column = sheetRow{number: max(min(stated, maxCells), r.row.number+1)}, 0
	case "c":
		r.stored = storedCell{place: attribute(e, "r"), kind: attribute(e, "t")}
		r.stored.style, _ = strconv.Atoi(attribute(e, "s")) // the first is the default
		column := columnOf(r.stored.place)
		if column == 0 {
			column = r.column + 1
		} else if column <= r.column {
			return fmt.Errorf("the cell %s is out of order", r.stored.place)
		}
		r.column = column
	case "f":
		r.stored.hasFormula = true
	case "mergeCell":
		if r.merged == "" {
			r.merged = attribute(e, "ref")
		}
	}
	return nil
}

// columnOf gives 28 for AB7, and 0 for no place.
func columnOf(place string) (column int) {
	for i := 0; i < min(len(place), len("XFD")) && place[i] >= 'A' && place[i] <= 'Z'; i++ {
		column = column*26 + int(place[i]-'A') + 1
	}
	return column
}

func (r *sheetReader) end(name string, text []byte) error {
	switch r.rich.end(name, text); name {
	case "v":
		r.rich.text, r.stored.hasValue = append(r.rich.text, text...), true
	case "c":
		r.stored.text = r.rich.take()
		c, err := r.cellOf(r.stored)
		switch {
		case err != nil:
			return fmt.Errorf("the cell %s %w", r.stored.place, err)
		case c.value == nil || c.value == types.String(""):
			return nil
		case r.column <= len(r.row.cells):
			return fmt.Errorf("the cell %s holds another cell or a row", r.stored.place)
		}
		r.row.cells = append(append(r.row.cells, make([]cell, r.column-1-len(r.row.cells))...), c)
		r.shared += expr.Length(c.value)
		if r.width = max(r.width, r.column); r.width*(len(r.rows)+1) > maxCells {
			return errManyCells
		}
	case "row":
		if len(r.row.cells) > 0 {
			r.rows = append(r.rows, r.row)
		}
	}
	return nil
}

// sheetRecords holds a sheet to the rules of a CSV file.
func (d *Decoder) sheetRecords(s *sheet, grow room) (expr.Value, error) {
	if s.merged != "" {
		return expr.Value{}, fmt.Errorf("the cells %s are merged, so it is not clear which rows and columns have their value; unmerge them", s.merged)
	}
	rows := make([]csvrows.Row, len(s.rows))
	for n, row := range s.rows {
		rows[n] = csvrows.Row{Line: row.number, Cells: make([]string, s.width)}
		for i, c := range row.cells {
			if c.value != nil {
				rows[n].Cells[i] = expr.TextOf(c.value)
			}
		}
	}
	table, err := csvrows.FromRows(rows)
	if err != nil {
		return expr.Value{}, err
	}
	var places []int
	for i, name := range rows[0].Cells {
		if name != "" {
			places = append(places, i)
		}
	}
	return d.records(table, grow, func(row csvrows.Row, column int) (ref.Val, bool) {
		n, _ := slices.BinarySearchFunc(s.rows, row.Line, func(r sheetRow, number int) int { return r.number - number })
		if cells, i := s.rows[n].cells, places[column]; i < len(cells) && cells[i].value != nil {
			return cells[i].value, cells[i].typed
		}
		return types.String(""), true
	})
}
