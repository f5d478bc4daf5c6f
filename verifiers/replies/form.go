package replies

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

// FormSpec has the keys of a [Form].
type FormSpec struct {
	As       string `json:"as,omitempty" about:"The value's type: string, the default, int, number or time."`
	Decimal  string `json:"decimal,omitempty" about:"For a number: its decimal separator, \".\" or \",\"."`
	Layout   string `json:"layout,omitempty" about:"For a time: its Go layout."`
	Zone     string `json:"zone,omitempty" about:"For a time: its IANA zone or offset."`
	Optional bool   `json:"optional,omitzero" about:"Lets an element be missing, and a number or time be blank."`
}

// Form says how the text of a page's field, or of a file's column, becomes a value.
type Form struct {
	as, layout string
	mark       expr.Separator
	zone       *time.Location
	// optional makes a blank number or time null.
	optional bool
}

// Compile checks the keys.
func (spec FormSpec) Compile(c *contract.Compiler, p contract.Place) Form {
	f := Form{as: cmp.Or(spec.As, "string"), layout: spec.Layout, mark: expr.Separator(spec.Decimal), optional: spec.Optional}
	if kinds := []string{"string", "int", "number", "time"}; !slices.Contains(kinds, f.as) {
		c.Refuse(p.At("as"), "is %q%s", expr.Shorten(f.as, expr.MaxShown), expr.Suggest(f.as, kinds))
	}
	if f.as != "time" && spec.Layout+spec.Zone != "" {
		c.Refuse(p, "has a layout or a zone, which need `as: time`")
	}
	switch {
	case f.mark == "":
	case f.mark != expr.DecimalPoint && f.mark != expr.DecimalComma:
		c.Refuse(p.At("decimal"), `must be "." or ","`)
	case !f.IsNumber():
		c.Refuse(p, "has a decimal separator, which needs `as: number` or `as: int`")
	}
	if spec.Zone != "" {
		var err error
		if f.zone, err = expr.FindZone(spec.Zone); err != nil {
			c.Refuse(p.At("zone"), "is %v", err)
		}
	}
	return f
}

// Value reads a text, and words its errors to follow "the text is".
func (f Form) Value(text string) (ref.Val, error) {
	words := strings.Join(strings.Fields(text), " ")
	switch {
	case f.IsText():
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
func (f Form) timeOf(text string) (ref.Val, error) {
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

// Standard gives the form for a value that a program spelt, with a decimal point or in ISO 8601.
func (f Form) Standard() Form {
	f.mark, f.layout = expr.DecimalPoint, ""
	return f
}

// IsText reports whether the form leaves a text as it is.
func (f Form) IsText() bool { return f.as == "string" }

// IsNumber reports whether the form gives a number, whole or not.
func (f Form) IsNumber() bool { return f.as == "int" || f.as == "number" }
