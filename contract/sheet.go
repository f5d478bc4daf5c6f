package contract

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
)

// Field is one value to read off a page.
type Field struct {
	Name string `json:"name"`
	// Target is zero for the row itself.
	Target Target `json:"target"`
	// Attr names the attribute to read in place of the text.
	Attr string `json:"attr,omitempty"`
	// Optional lets the element or attribute be missing, which gives null.
	Optional bool `json:"optional,omitzero"`

	form form
}

func (sc *sourceCompiler) field(name string, spec fieldSpec, p place, b *Browser) Field {
	f := Field{
		Name: name, Attr: spec.Attr, Optional: spec.Optional, form: sc.form(spec.formSpec, p),
		Target: Target{Role: spec.Role, Name: spec.Name, Label: spec.Label, Text: spec.Text, CSS: spec.CSS, Frame: spec.Frame},
	}
	if !f.Target.IsZero() || spec.Name != "" {
		sc.target(&f.Target, p, b)
	}
	return f
}

// Sheet is the text of one page of a browser source. A nil text is an element or attribute that is not there.
type Sheet struct {
	// Rows holds each row's texts in the order of Browser.Fields, and Page those of Browser.Page.
	Rows [][]*string
	Page []*string
	// Header is that of the document's response.
	Header http.Header
	Now    time.Time
}

// Rows turns a page's texts into values, and holds them against `require`, which sees the rows as body.
func (r *Read) Rows(sheet Sheet) ([]expr.Value, error) {
	b := r.source.Browser
	page, err := recordOf(b.Page, sheet.Page)
	if err != nil {
		return nil, unresolved(err.Reason, "on the page, %s", err.Detail)
	}
	rows := make([]expr.Value, len(sheet.Rows))
	for i, texts := range sheet.Rows {
		if rows[i].Raw, err = recordOf(b.Fields, texts); err != nil {
			return nil, unresolved(err.Reason, "in row %d, %s", i+1, err.Detail)
		}
	}
	m := &expr.Machine{Globals: slices.Clone(r.globals)}
	m.Globals[expr.SlotBody], m.Globals[expr.SlotPage] = expr.List(rows).Val(), page
	m.Globals[expr.SlotHeaders], m.Globals[expr.SlotNow] = expr.HeadersOf(sheet.Header), types.Timestamp{Time: sheet.Now.UTC()}
	return rows, r.source.meets(m)
}

func recordOf(fields []Field, texts []*string) (ref.Val, *Unresolved) {
	members := make([]expr.Member, len(fields))
	for i, f := range fields {
		members[i] = expr.Member{Name: f.Name, Value: types.NullValue}
		switch text := texts[i]; {
		case text == nil && !f.Optional:
			return nil, &Unresolved{readback.ReasonIncomplete, fmt.Sprintf("the field %s %s is missing; the page may have changed", f.Name, f.Target)}
		case text != nil:
			value, err := f.form.shownValue(*text)
			if err != nil {
				return nil, &Unresolved{readback.ReasonWrongType, fmt.Sprintf("the field %s is %s, which is %v", f.Name, expr.Show(types.String(Seamless(*text))), err)}
			}
			members[i] = expr.Member{Name: f.Name, Value: value}
		}
	}
	return expr.ObjectOf(members...), nil
}

var shownCount = regexp.MustCompile(`\d{1,3}(?:[,.\x{a0}\x{202f}]\d{3})+\b|\d+`)

// TotalIn reads the text of a `total` target: its only number or, as in "1–20 of 57", the one after "of" or "/".
func TotalIn(text string) (int, error) {
	text = Seamless(joinedDigits.ReplaceAllStringFunc(text, func(pair string) string { return strings.Replace(pair, Seam, " ", 1) }))
	if i := max(strings.LastIndex(text, " of "), strings.LastIndex(text, "/")); i >= 0 {
		text = text[i:]
	}
	if counts := shownCount.FindAllString(text, 2); len(counts) == 1 {
		if n, ok := expr.NumberOf(strings.NewReplacer(",", "", ".", "", "\u00a0", "", "\u202f", "").Replace(counts[0])).(types.Int); ok {
			return int(n), nil
		}
	}
	return 0, unresolved(readback.ReasonIncomplete, "total is %s, not one count", expr.Show(types.String(text)))
}
