// Package present words runs, families and receipts for people.
package present

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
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

func drivesTerminal(r rune) bool {
	if r <= unicode.MaxLatin1 { // nearly all of an export, which the tables would slow
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// A Table aligns rows of cells. Every cell goes through [Plain].
type Table struct {
	w      *tabwriter.Writer
	indent string
}

// NewTable starts a table, with a row of headings if any are given.
func NewTable(w io.Writer, headings ...any) *Table {
	t := &Table{w: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.Row(headings...)
	}
	return t
}

// section starts an indented table under a title.
func section(w io.Writer, title string) *Table {
	fmt.Fprintf(w, "\n%s\n", title)
	t := NewTable(w)
	t.indent = "  "
	return t
}

// Row adds a row.
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if at, isTime := cell.(time.Time); isTime {
			cell = at.UTC().Format(time.DateTime)
		}
		texts[i] = Plain(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.w, t.indent+strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

// End writes the table out.
func (t *Table) End() { _ = t.w.Flush() } // as with the other writes, a closed terminal has nobody to tell

func instant(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func shorten(text string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		return short + "…"
	}
	return text
}
