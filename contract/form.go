package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

type formSpec struct {
	As       string `json:"as,omitempty"`
	Decimal  string `json:"decimal,omitempty"`
	Layout   string `json:"layout,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Optional bool   `json:"optional,omitzero"`
}

// form says how the text of a page's field, or of a file's column, becomes a value.
type form struct {
	as, layout string
	mark       expr.Separator
	zone       *time.Location
	// optional makes a blank number or time null.
	optional bool
}

func (sc *sourceCompiler) form(spec formSpec, p place) form {
	f := form{as: cmp.Or(spec.As, "string"), layout: spec.Layout, mark: expr.Separator(spec.Decimal), optional: spec.Optional}
	if kinds := []string{"string", "int", "number", "time"}; !slices.Contains(kinds, f.as) {
		sc.refuse(p.at("as"), "is %q%s", expr.Shorten(f.as, expr.MaxShown), expr.Suggest(f.as, kinds))
	}
	if f.as != "time" && spec.Layout+spec.Zone != "" {
		sc.refuse(p, "has a layout or a zone, which need `as: time`")
	}
	switch {
	case f.mark == "":
	case f.mark != expr.DecimalPoint && f.mark != expr.DecimalComma:
		sc.refuse(p.at("decimal"), `must be "." or ","`)
	case f.as != "int" && f.as != "number":
		sc.refuse(p, "has a decimal separator, which needs `as: number` or `as: int`")
	}
	if spec.Zone != "" {
		var err error
		if f.zone, err = expr.FindZone(spec.Zone); err != nil {
			sc.refuse(p.at("zone"), "is %v", err)
		}
	}
	return f
}

// valueOf words its errors to follow "the text is".
func (f form) valueOf(text string) (ref.Val, error) {
	words := strings.Join(strings.Fields(text), " ")
	switch {
	case f.as == "string":
		return types.String(words), nil
	case f.optional && words == "":
		return types.NullValue, nil
	case f.as == "time":
		return f.timeOf(words)
	}
	n, err := expr.ReadNumber(text, f.mark, f.as == "int")
	if errors.Is(err, expr.ErrAmbiguous) {
		return nil, fmt.Errorf(`%w; state the decimal separator, as in decimal: "." or decimal: ","`, err)
	}
	return n, err
}

var usualLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"}

// timeOf gives RFC 3339 text in UTC, which is how JSON evidence holds a time.
func (f form) timeOf(text string) (ref.Val, error) {
	layouts := usualLayouts
	if f.layout != "" {
		layouts = []string{f.layout}
	}
	for _, layout := range layouts {
		if t, err := expr.ReadTime(text, layout, f.zone); err == nil {
			return types.String(t.Format(time.RFC3339Nano)), nil
		} else if f.layout != "" || !errors.Is(err, expr.ErrLayout) {
			return nil, err
		}
	}
	return nil, errors.New("not a time such as 2026-03-01T10:00:00Z; state its layout and zone")
}

// column is a column of a CSV file that is read as more than text.
type column struct {
	name string
	form
}

func (sc *sourceCompiler) columns(specs map[string]formSpec, p place) (columns []column) {
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		columns = append(columns, column{name, sc.form(specs[name], p.at(name))})
	}
	return columns
}

// WithColumns converts the cells in a file's content as the source's `columns` say.
func (r *Read) WithColumns(file expr.Value) (expr.Value, error) {
	content, _ := file.Field("content")
	rows, isTable := content.Items()
	facts, ok := file.Raw.(*expr.Object)
	if !ok || !isTable || len(r.source.file.columns) == 0 {
		return file, nil
	}
	for i := range rows {
		row, _ := rows[i].Raw.(*expr.Object)
		for _, c := range r.source.file.columns {
			cell, ok := row.Lookup(c.name)
			if !ok {
				return expr.Value{}, unresolved(readback.ReasonWrongType, "the file has no column %q%s", c.name, expr.FieldHint{In: row, Field: types.String(c.name)})
			}
			value, err := c.valueOf(expr.TextOf(cell))
			if err != nil {
				return expr.Value{}, unresolved(readback.ReasonWrongType, "in row %d, the column %s is %s, which is %v", i+1, c.name, expr.Shown{Value: cell}, err)
			}
			row = row.With(c.name, value)
		}
		rows[i].Raw = row
	}
	return expr.Value{Raw: facts.With("content", expr.List(rows).Raw)}, nil
}
