package say

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain makes text safe to print on one line: what an agent or a source wrote
// cannot move the cursor, reorder the line or pass for a line of ours.
func Plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if drivesTerminal(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// PlainJSON is [Plain] for JSON, whose own rules escape only the controls below the space. The value stays the same.
func PlainJSON(text string) string {
	if isBelowDelete(text) { // as nearly all of an export is
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if r > ' ' && drivesTerminal(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isBelowDelete(text string) bool {
	for i := range len(text) {
		if text[i] >= unicode.MaxASCII {
			return false
		}
	}
	return true
}

func drivesTerminal(r rune) bool {
	if r <= unicode.MaxLatin1 { // nearly all of an export, which the tables would slow
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Sentence gives an error's text a capital and a full stop.
func Sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	if text = string(unicode.ToUpper(first)) + text[size:]; strings.HasSuffix(text, "…") {
		return text
	}
	return strings.TrimSuffix(text, ".") + "."
}

// Clip cuts text to that many characters, and marks the cut.
func Clip(text string, runes int) string {
	for i := range text {
		if runes == 0 {
			return text[:i] + "…"
		}
		runes--
	}
	return text
}
