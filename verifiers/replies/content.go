package replies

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

// Format says how content is read: it is the value of `as`.
type Format string

// The formats.
const (
	AsText Format = "text"
	AsRaw  Format = "raw"
	AsJSON Format = "json"
	AsCSV  Format = "csv"
)

// CompileFormat checks the name of a format, which may be left out.
func CompileFormat(c *contract.Compiler, name string, p contract.Place) Format {
	if formats := []string{string(AsText), string(AsRaw), string(AsJSON), string(AsCSV)}; name != "" && !slices.Contains(formats, name) {
		c.Refuse(p, "is %q%s", expr.Shorten(name, expr.MaxShown), expr.Suggest(name, formats))
	}
	return Format(name)
}

// Decode gives content as JSON.
func (as Format) Decode(data []byte) (jsontext.Value, error) {
	unreadable := func(err error) error {
		return reading.Unresolvedf(readback.ReasonWrongType, "the file cannot be read as %s: %v", as, err)
	}
	if as == AsCSV {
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
	if as == AsRaw {
		decode = csvrows.Raw
	}
	text, err := decode(data)
	if err != nil {
		return nil, unreadable(err)
	}
	if as != AsJSON {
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
