package file

import (
	"errors"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/verifiers/reading"
)

var numeral = regexp.MustCompile(`^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$`)

func contentOf(data []byte, as contract.FileFormat) (jsontext.Value, error) {
	unreadable := func(err error) error {
		return reading.Unresolvedf(readback.ReasonWrongType, "the file cannot be read as %s: %v", as, err)
	}
	if as == contract.FileCSV {
		table, err := csvrows.Read(data)
		if err != nil {
			return nil, unreadable(err)
		}
		if !slices.ContainsFunc(table.Columns, func(name string) bool { return !numeral.MatchString(name) }) {
			return nil, unreadable(errors.New("its first row holds only numbers, so it has no header; add one, or read it as text"))
		}
		return recordsOf(table)
	}
	decode := csvrows.Text
	if as == contract.FileRaw {
		decode = csvrows.Raw
	}
	text, err := decode(data)
	if err != nil {
		return nil, unreadable(err)
	}
	if as != contract.FileJSON {
		return json.Marshal(text)
	}
	value, err := expr.Decode([]byte(text))
	if err != nil {
		return nil, unreadable(err)
	}
	return jsontext.Value(value.JSON()), nil
}

// recordsOf writes each row as a map. Every row repeats the names, so a small file can make a large value.
func recordsOf(table csvrows.Table) (jsontext.Value, error) {
	text := []byte{'['}
	record := make(map[string]string, len(table.Columns))
	for n, row := range table.Rows {
		for i, name := range table.Columns {
			record[name] = row.Cells[i]
		}
		encoded, err := json.Marshal(record)
		if err != nil {
			return nil, err
		}
		if n > 0 {
			text = append(text, ',')
		}
		if text = append(text, encoded...); len(text) > reading.MaxSourceBytes {
			return nil, reading.Unresolvedf(readback.ReasonTooLarge, "the file's rows take more than %d MiB", reading.MaxSourceBytes>>20)
		}
	}
	return append(text, ']'), nil
}
