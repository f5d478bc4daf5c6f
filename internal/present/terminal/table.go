// Package terminal lays out runs, families and receipts as tables and trees, one function for each
// thing that a command prints. Start at [Why]. Words that pages or notices also use are in package say.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/readback/readback/internal/present/say"
)

// A Table aligns rows of cells. Every cell goes through [say.Plain].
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
		texts[i] = say.Plain(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.w, t.indent+strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

// End writes the table out.
func (t *Table) End() { _ = t.w.Flush() } // as with the other writes, a closed terminal has nobody to tell
