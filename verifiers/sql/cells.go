package sql

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// positional gives the values for a query's ? marks. It converts null, booleans and 64-bit integers, and other does the rest.
func positional(args expr.Value, other func(expr.Value) (any, error)) ([]any, error) {
	if len(args.Names()) > 0 {
		return nil, misfit("args must be a list with a value for each ?")
	}
	values, _ := args.Items()
	bound := make([]any, len(values))
	for i, value := range values {
		n, err := strconv.ParseInt(value.ArgText(), 10, 64)
		switch kind := expr.KindOf(value.Val()); {
		case kind == expr.KindNull:
		case kind == expr.KindBool:
			bound[i] = value.ArgText() == "true"
		case kind == expr.KindNumber && err == nil:
			bound[i] = n
		case !expr.IsScalar(value.Val()):
			// As text it would match nothing, which looks like proof that there is no such row.
			return nil, misfit("value %d of args is %s, but a ? takes a single value; read each with for_each", i+1, kind)
		default:
			if bound[i], err = other(value); err != nil {
				return nil, err
			}
		}
	}
	return bound, nil
}

// addCells takes a row as Go values.
func (r *result) addCells(names []string, cells []any) error {
	text := []byte{'{'}
	for i, cell := range cells {
		value, err := json.Marshal(cell)
		if err == nil {
			text, err = jsontext.AppendQuote(text, names[i])
		}
		if err != nil {
			return reading.Unresolvedf(readback.ReasonWrongType, "in row %d, the column %q is neither text nor a finite number; convert it, as with HEX()", len(r.rows)+1, names[i])
		}
		text = append(append(append(text, ':'), value...), ',')
	}
	text[len(text)-1] = '}'
	return r.add(text)
}
