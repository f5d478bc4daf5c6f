package content

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/verifiers/replies"
)

// maxLines bounds what short rows cost, which is many times their bytes.
const maxLines = 2_000_000

var numeral = regexp.MustCompile(`^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$`)

// column is one that the contract gives a form.
type column struct {
	name string
	form replies.Form
}

func (d *Decoder) csv(data []byte, grow room) (expr.Value, error) {
	if bytes.Count(data, []byte("\n")) > maxLines {
		return expr.Value{}, tooLarge("a table may have %d lines", maxLines)
	}
	table, err := csvrows.Read(data)
	if err != nil {
		return expr.Value{}, err
	}
	return d.records(table, grow, func(row csvrows.Row, i int) (ref.Val, bool) { return types.String(row.Cells[i]), true })
}

// records gives each row as a map. cell gives a row's value under a column, and whether that is text as it was typed.
func (d *Decoder) records(table csvrows.Table, grow room, cell func(row csvrows.Row, column int) (ref.Val, bool)) (expr.Value, error) {
	if !slices.ContainsFunc(table.Columns, func(name string) bool { return !numeral.MatchString(name) }) {
		return expr.Value{}, errors.New("its first row holds only numbers, so it has no header; add one, or read it as text")
	}
	// As evidence, every row repeats the names.
	if err := grow(len(table.Rows) * len(strings.Join(table.Columns, `":"","`))); err != nil {
		return expr.Value{}, err
	}
	names := make([]expr.Member, len(table.Columns))
	for i, name := range table.Columns {
		names[i] = expr.Member{Name: name, Value: types.Int(i)}
	}
	header := expr.ObjectOf(names...)
	forms := make([]*column, len(table.Columns))
	for _, c := range d.columns {
		place, _ := header.Lookup(c.name)
		if i, ok := place.(types.Int); ok {
			forms[i] = &c
		} else if len(table.Rows) > 0 {
			return expr.Value{}, fmt.Errorf("it has no column %q%s", c.name, expr.FieldHint{In: header, Field: types.String(c.name)})
		}
	}
	rows := make([]ref.Val, len(table.Rows))
	for n, row := range table.Rows {
		members := slices.Clone(header.Members)
		for k, m := range members {
			i := int(m.Value.(types.Int))
			v, typed := cell(row, i)
			if c := forms[i]; c != nil {
				converted, err := c.convert(v, typed)
				if err != nil {
					return expr.Value{}, fmt.Errorf("in row %d, the column %s is %s, which is %w", n+1, c.name, expr.Shown{Value: v}, err)
				}
				v = converted
			}
			members[k].Value = v
		}
		rows[n] = &expr.Object{Members: members}
	}
	return expr.Value{Raw: expr.NewList(rows)}, nil
}

// convert holds only what people typed to the column's separator and layout.
func (c column) convert(cell ref.Val, typed bool) (ref.Val, error) {
	if typed {
		return c.form.Value(expr.TextOf(cell))
	}
	return c.form.Standard().Value(expr.TextOf(cell))
}
