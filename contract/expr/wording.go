package expr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	// MaxShown is how many bytes of a value or an expression an explanation quotes.
	MaxShown = 160
	// maxDetail is the length of a whole explanation.
	maxDetail = 600
)

// Shorten cuts a text to about limit bytes, for a message.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// OneLine makes text safe to print in a line of a terminal.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, Shorten(text, maxDetail))
}

// Shown formats as show does, but only when it is printed.
type Shown struct{ Value ref.Val }

func (s Shown) String() string { return Show(s.Value) }

// Show spells a value on one line, looking at no more of it than fits.
func Show(v ref.Val) string {
	var buffer [2 * MaxShown]byte
	b := appendShown(buffer[:0], v)
	text := Shorten(string(b), MaxShown)
	if items, ok := ItemsOf(v); ok && len(b) > MaxShown {
		text += " (" + ItemCount(len(items)) + ")"
	}
	return text
}

func appendShown(b []byte, v ref.Val) []byte {
	switch v := v.(type) {
	case types.String:
		return strconv.AppendQuote(b, Shorten(string(v), MaxShown))
	case decimal:
		return append(b, Shorten(string(v), MaxShown)...)
	case types.Bytes:
		return appendShown(append(b, 'b'), types.String(v[:min(len(v), MaxShown)]))
	case types.Timestamp, types.Duration, *types.Type:
		return append(b, TextOf(v)...)
	case *types.Optional:
		if !v.HasValue() {
			return append(b, "none"...)
		}
		return appendShown(b, v.GetValue())
	case *Object:
		b = append(b, '{')
		for i := 0; i < len(v.Members) && len(b) <= MaxShown; i++ {
			if i > 0 {
				b = append(b, ", "...)
			}
			b = strconv.AppendQuote(b, Shorten(v.Members[i].Name, MaxShown))
			b = appendShown(append(b, ": "...), v.Members[i].Value)
		}
		return append(b, '}')
	}
	items, ok := ItemsOf(v)
	if !ok {
		return AppendJSON(b, v)
	}
	b = append(b, '[')
	for i := 0; i < len(items) && len(b) <= MaxShown; i++ {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = appendShown(b, items[i])
	}
	return append(b, ']')
}

// ItemCount words a number of items.
func ItemCount(n int) string {
	if n == 1 {
		return "1 item"
	}
	return strconv.Itoa(n) + " items"
}

// FieldHint says, when it is printed, what an object has instead of a missing field.
type FieldHint struct {
	In    *Object
	Field ref.Val
}

func (h FieldHint) String() string {
	names := h.In.Names()
	if len(names) == 0 {
		return " (it is empty)"
	}
	if name := Closest(TextOf(h.Field), names); name != "" {
		return fmt.Sprintf(" (it has %q)", name)
	}
	return " (it has " + Shorten(strings.Join(names[:min(len(names), MaxShown)], ", "), MaxShown) + ")"
}

// Suggest finishes a message about an unknown name.
func Suggest(name string, known []string) string {
	if hint := didYouMean(name, known); hint != "" {
		return hint
	}
	if len(known) == 0 {
		return ", but none is declared"
	}
	return ", which is not one of: " + Shorten(strings.Join(known, ", "), MaxShown)
}

func didYouMean(name string, known []string) string {
	if best := Closest(name, known); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}

// Closest gives the known name of which name is most likely a slip, or nothing.
func Closest(name string, known []string) string {
	const longest = 64
	best, least := "", 2+len(name)/5
	for _, candidate := range known {
		if len(name) > longest || len(candidate) > longest {
			continue
		}
		if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least && d < len(name) {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance counts a swap of neighbours as one edit.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for i := range len(a) + 1 {
		older, old, row = old, row, older
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = old[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(older[j-2], old[j], row[j-1])
			default:
				row[j] = 1 + min(old[j-1], old[j], row[j-1])
			}
		}
	}
	return row[len(b)]
}
