package webpage

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// Sheet is the text of one page of a browser source. A nil text is an element or attribute that is not there.
type Sheet struct {
	// Rows holds each row's texts in the order of Source.Fields, and Page those of Source.Page.
	Rows [][]*string
	Page []*string
	// Header is that of the document's response.
	Header http.Header
	Now    time.Time
}

// Rows turns a page's texts into values, and holds them against `require`, which sees the rows as body.
func (s *Source) Rows(read *contract.Read, sheet Sheet) ([]expr.Value, error) {
	page, err := recordOf(s.Page, sheet.Page)
	if err != nil {
		return nil, reading.Unresolvedf(err.Reason, "on the page, %s", err.Detail)
	}
	rows := make([]expr.Value, len(sheet.Rows))
	for i, texts := range sheet.Rows {
		if rows[i].Raw, err = recordOf(s.Fields, texts); err != nil {
			return nil, reading.Unresolvedf(err.Reason, "in row %d, %s", i+1, err.Detail)
		}
	}
	return rows, read.Require(contract.Reply{Body: expr.List(rows), Header: sheet.Header, Now: sheet.Now, Page: expr.Value{Raw: page}})
}

func recordOf(fields []Field, texts []*string) (ref.Val, *contract.Unresolved) {
	members := make([]expr.Member, len(fields))
	for i, f := range fields {
		members[i] = expr.Member{Name: f.Name, Value: types.NullValue}
		switch text := texts[i]; {
		case text == nil && !f.Optional:
			return nil, &contract.Unresolved{Reason: readback.ReasonIncomplete, Detail: fmt.Sprintf("the field %s %s is missing; the page may have changed", f.Name, f.Target)}
		case text != nil:
			value, err := shownValue(f.form, *text)
			if err != nil {
				return nil, &contract.Unresolved{Reason: readback.ReasonWrongType, Detail: fmt.Sprintf("the field %s is %s, which is %v", f.Name, expr.Show(types.String(Seamless(*text))), err)}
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
	return 0, reading.Unresolvedf(readback.ReasonIncomplete, "total is %s, not one count", expr.Show(types.String(text)))
}

// Seam stands in the texts of a [Sheet] where an element begins or ends.
const Seam = "\u2063"

var (
	splitDigits  = regexp.MustCompile(`\d[\s\p{Zs}]*` + Seam + `[\s\p{Zs}` + Seam + `]*\d`)
	joinedDigits = regexp.MustCompile(`\d` + Seam + `+\d`)
	numeralAlone = regexp.MustCompile(`^[-+−\d.,\s\p{Zs}\p{Sc}` + Seam + `]*$`)
)

var (
	errSplit   = errors.New("split by markup, so it may be no single number; aim the field at one part, or read an attribute that holds the value")
	errGarbled = errors.New("not in the encoding that the page states")
)

// Seamless gives the text as it is shown.
func Seamless(text string) string { return strings.ReplaceAll(text, Seam, "") }

// shownValue is Form.Value for a text off a page.
func shownValue(f replies.Form, text string) (ref.Val, error) {
	switch {
	case isSplit(f, text):
		return nil, errSplit
	case strings.ContainsRune(text, utf8.RuneError):
		return nil, errGarbled
	}
	return f.Value(Seamless(text))
}

// isSplit finds 12<sup>50</sup>, which is no 1250, even in a text that a check would convert later.
func isSplit(f replies.Form, text string) bool {
	if !strings.Contains(text, Seam) {
		return false
	}
	if f.IsNumber() {
		return splitDigits.MatchString(text)
	}
	return f.IsText() && joinedDigits.MatchString(text) && numeralAlone.MatchString(text)
}
