package contract

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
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

	as, layout string
	zone       *time.Location
}

func (sc *sourceCompiler) field(name string, spec fieldSpec, p place, b *Browser) Field {
	f := Field{
		Name: name, Attr: spec.Attr, Optional: spec.Optional, as: cmp.Or(spec.As, "string"), layout: spec.Layout,
		Target: Target{Role: spec.Role, Name: spec.Name, Label: spec.Label, Text: spec.Text, CSS: spec.CSS, Frame: spec.Frame},
	}
	if !f.Target.IsZero() || spec.Name != "" {
		sc.target(&f.Target, p, b)
	}
	if kinds := []string{"string", "int", "number", "time"}; !slices.Contains(kinds, f.as) {
		sc.refuse(p.at("as"), "is %q%s", shorten(f.as, maxShown), suggest(f.as, kinds))
	}
	if f.as != "time" && spec.Layout+spec.Zone != "" {
		sc.refuse(p, "has a layout or a zone, which need `as: time`")
	}
	if spec.Zone != "" {
		var err error
		if f.zone, err = time.LoadLocation(spec.Zone); err != nil || spec.Zone == "Local" {
			sc.refuse(p.at("zone"), "is not a time zone such as UTC or Europe/Paris")
		}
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
func (r *Read) Rows(sheet Sheet) ([]Value, error) {
	b := r.source.Browser
	page, err := recordOf(b.Page, sheet.Page)
	if err != nil {
		return nil, unresolved(err.Reason, "on the page, %s", err.Detail)
	}
	rows := make([]Value, len(sheet.Rows))
	for i, texts := range sheet.Rows {
		if rows[i].v, err = recordOf(b.Fields, texts); err != nil {
			return nil, unresolved(err.Reason, "in row %d, %s", i+1, err.Detail)
		}
	}
	m := &machine{globals: slices.Clone(r.globals)}
	m.globals[slotBody], m.globals[slotPage] = List(rows).val(), page
	m.globals[slotHeaders], m.globals[slotNow] = headersOf(sheet.Header), types.Timestamp{Time: sheet.Now.UTC()}
	return rows, r.source.meets(m)
}

func recordOf(fields []Field, texts []*string) (ref.Val, *Unresolved) {
	members := make([]member, len(fields))
	for i, f := range fields {
		members[i] = member{f.Name, types.NullValue}
		switch text := texts[i]; {
		case text == nil && !f.Optional:
			return nil, &Unresolved{readback.ReasonIncomplete, fmt.Sprintf("the field %s %s is missing; the page may have changed", f.Name, f.Target)}
		case text == nil, f.Optional && f.as != "string" && strings.TrimSpace(*text) == "":
		default:
			value, err := f.valueOf(strings.Join(strings.Fields(*text), " "))
			if err != nil {
				return nil, &Unresolved{readback.ReasonWrongType, fmt.Sprintf("the field %s is %s, %v", f.Name, show(types.String(*text)), err)}
			}
			members[i] = member{f.Name, value}
		}
	}
	return objectOf(members...), nil
}

// shownNumber admits a currency sign and commas between thousands. A decimal comma does not fit it, and is refused.
var shownNumber = regexp.MustCompile(`^([-+−]?)\p{Sc}? ?([-+−]?)([1-9]\d{0,2}(?:,\d{3})+|\d+)(\.\d+)? ?\p{Sc}?$`)

func (f Field) valueOf(text string) (ref.Val, error) {
	switch f.as {
	case "string":
		return types.String(text), nil
	case "time":
		return f.timeOf(text)
	}
	match := shownNumber.FindStringSubmatch(text)
	if match == nil || match[1] != "" && match[2] != "" {
		return nil, errors.New("not a number such as 1,234.50; read it as a string and convert it in the check")
	}
	number := numberOf(strings.NewReplacer("−", "-", ",", "").Replace(strings.Join(match[1:], "")))
	if f.as == "int" && !isWhole(number) {
		return nil, errors.New("not a whole number")
	}
	return number, nil
}

// timeOf gives RFC 3339 text in UTC, which is how JSON evidence holds a time.
func (f Field) timeOf(text string) (ref.Val, error) {
	layouts := []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly}
	if f.zone != nil {
		layouts = append(layouts, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04")
	}
	if f.layout != "" {
		layouts = []string{f.layout}
	}
	zone := cmp.Or(f.zone, time.UTC)
	for _, layout := range layouts {
		t, err := time.ParseInLocation(layout, text, zone)
		// Go reads an abbreviation that the zone does not have as UTC.
		name, offset := t.Zone()
		if foreign := t.Location() != zone && offset == 0 && !slices.Contains([]string{"", "UTC", "GMT"}, name); err == nil && !foreign && t.Year() != 0 {
			return types.String(t.UTC().Format(time.RFC3339Nano)), nil
		}
	}
	return nil, errors.New("not a time with a year and a known zone; give the field a layout and a zone")
}

var shownCount = regexp.MustCompile(`\d{1,3}(?:[,.\x{a0}\x{202f}]\d{3})+\b|\d+`)

// TotalIn reads the text of a `total` target: its only number or, as in "1–20 of 57", the one after "of" or "/".
func TotalIn(text string) (int, error) {
	if i := max(strings.LastIndex(text, " of "), strings.LastIndex(text, "/")); i >= 0 {
		text = text[i:]
	}
	if counts := shownCount.FindAllString(text, 2); len(counts) == 1 {
		if n, ok := numberOf(strings.NewReplacer(",", "", ".", "", "\u00a0", "", "\u202f", "").Replace(counts[0])).(types.Int); ok {
			return int(n), nil
		}
	}
	return 0, unresolved(readback.ReasonIncomplete, "total is %s, not one count", show(types.String(text)))
}
