package dashboards

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/readback/readback/internal/present/say"
)

const (
	// contrastContext is how much of what two values share is shown on each side of where they differ.
	contrastContext = 40
	longestWord     = 20
)

// An excerpt is one of two values, around the stretch in which they differ. The zero value is a missing one.
type excerpt struct{ Before, Differs, After string }

// contrast gives excerpts that never look alike unless the values are. A value of over limit characters is cut.
func contrast(from, to []byte, limit int) (was, is excerpt) {
	a, b := []rune(string(from)), []rune(string(to))
	if len(a) == 0 || len(b) == 0 {
		return excerpt{Before: say.Clip(string(from), limit)}, excerpt{Before: say.Clip(string(to), limit)}
	}
	start, end, shorter := 0, 0, min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	// Whole words are easier to compare than their ends.
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for n := 0; n < longestWord && start > 0 && inWord(a[start-1]); n++ {
		start--
	}
	for n := 0; n < longestWord && end > 0 && inWord(a[len(a)-end]); n++ {
		end--
	}
	context := limit
	if max(len(a), len(b)) > limit {
		context = contrastContext
	}
	cut := func(value []rune) excerpt {
		before := value[:start]
		if start > context {
			before = slices.Concat([]rune("…"), before[start-context:])
		}
		return excerpt{string(before), visible(say.Clip(string(value[start:len(value)-end]), limit)), say.Clip(string(value[len(value)-end:]), context)}
	}
	return cut(a), cut(b)
}

// visible spells out the characters that show as nothing, or as a plain space.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
