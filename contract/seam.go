package contract

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types/ref"
)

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

// shownValue is valueOf for a text off a page.
func (f form) shownValue(text string) (ref.Val, error) {
	switch {
	case f.isSplit(text):
		return nil, errSplit
	case strings.ContainsRune(text, utf8.RuneError):
		return nil, errGarbled
	}
	return f.valueOf(Seamless(text))
}

// isSplit finds 12<sup>50</sup>, which is no 1250, even in a text that a check would convert later.
func (f form) isSplit(text string) bool {
	if !strings.Contains(text, Seam) {
		return false
	}
	if f.as == "int" || f.as == "number" {
		return splitDigits.MatchString(text)
	}
	return f.as == "string" && joinedDigits.MatchString(text) && numeralAlone.MatchString(text)
}
