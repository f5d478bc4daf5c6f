package content

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/readback/readback/contract/expr"
)

// storedCell is a cell as a sheet's part spells it.
type storedCell struct {
	place, kind, text    string
	style                int
	hasValue, hasFormula bool
}

// numberKind is what a number stands for. Only its format tells.
type numberKind uint8

const (
	plainNumber numberKind = iota
	dateNumber
	dateTimeNumber
	clockNumber
)

func (w *workbook) cellOf(c storedCell) (cell, error) {
	switch {
	case c.hasFormula && (w.uncalculated || c.text == "" && (c.kind != "str" || !c.hasValue)):
		return cell{}, errors.New("has a formula that was never worked out; open the workbook in a spreadsheet and save it, or write values")
	case c.text == "":
		return cell{}, nil
	case c.kind == "s":
		i, err := strconv.Atoi(c.text)
		if err != nil || i < 0 || i >= len(w.texts) {
			return cell{}, errors.New("refers to a text that the workbook lacks")
		}
		return cell{types.String(w.texts[i]), true}, nil
	case c.kind == "b":
		return cell{value: types.Bool(c.text == "1" || c.text == "true")}, nil
	case c.kind != "" && c.kind != "n":
		return cell{types.String(c.text), c.kind != "d"}, nil
	}
	n, err := strconv.ParseFloat(c.text, 64)
	if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
		return cell{}, fmt.Errorf("holds %q as a number", expr.Shorten(c.text, expr.MaxShown))
	}
	if c.style >= 0 && c.style < len(w.styles) && w.styles[c.style] != plainNumber {
		text, err := w.dateOf(n, w.styles[c.style])
		return cell{value: types.String(text)}, err
	}
	if strings.Trim(c.text, "-0123456789") != "" {
		// Spreadsheets keep 15 digits. Those after them are the noise of binary fractions.
		c.text = strconv.FormatFloat(n, 'g', 15, 64)
	}
	value := expr.NumberOf(c.text)
	if expr.IsFault(value) {
		return cell{}, fmt.Errorf("holds %s, which is out of range", expr.Shorten(c.text, expr.MaxShown))
	}
	return cell{value: value}, nil
}

// dateOf spells a count of days as ISO 8601 does, with no zone, as a workbook has none.
func (w *workbook) dateOf(days float64, kind numberKind) (string, error) {
	const lastDay, leapDay = 2958465, 60 // 31 December 9999, and the 29 February 1900 that spreadsheets count
	if days < 0 || days >= lastDay+1 {
		return "", fmt.Errorf("holds %v as a date", days)
	}
	whole, part := math.Modf(days)
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if w.from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if whole < leapDay {
		epoch = epoch.AddDate(0, 0, 1)
	}
	at := epoch.AddDate(0, 0, int(whole)).Add(time.Duration(part * float64(24*time.Hour)).Round(time.Millisecond))
	switch {
	case kind == clockNumber && whole == 0:
		return at.Format("15:04:05.999"), nil
	case kind == dateNumber && part == 0:
		return at.Format(time.DateOnly), nil
	}
	return at.Format("2006-01-02T15:04:05.999"), nil
}

func (w *workbook) readStyles(name string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	err := w.unmarshal(name, &styles)
	own := map[int]numberKind{}
	for _, f := range styles.Formats {
		own[f.ID] = kindOfFormat(f.Code)
	}
	for _, style := range styles.Cells {
		kind, ok := own[style.ID]
		if !ok {
			kind = kindOfBuiltIn(style.ID)
		}
		w.styles = append(w.styles, kind)
	}
	return err
}

func kindOfBuiltIn(id int) numberKind {
	switch {
	case id >= 18 && id <= 21, id >= 32 && id <= 35, id == 45, id == 47:
		return clockNumber
	case id == 22:
		return dateTimeNumber
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return dateNumber
	}
	return plainNumber
}

var (
	// formatText is what a format shows as it stands, or takes for a colour, a condition or a locale.
	formatText = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm`)
	// elapsed marks a length of time, which stays a number of days.
	elapsed = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func kindOfFormat(code string) numberKind {
	code = strings.ToLower(code)
	letters := formatText.ReplaceAllString(code, "")
	switch date, clock := strings.ContainsAny(letters, "yd"), strings.ContainsAny(letters, "hs"); {
	case elapsed.MatchString(code), strings.ContainsAny(letters, "#?"):
		return plainNumber
	case date && clock:
		return dateTimeNumber
	case clock:
		return clockNumber
	case date, strings.Contains(letters, "m"):
		return dateNumber
	}
	return plainNumber
}
