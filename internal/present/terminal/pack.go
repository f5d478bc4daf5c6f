package terminal

import (
	"fmt"
	"io"

	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/receipts/pack"
)

// Pack writes what an evidence pack was found to say.
func Pack(w io.Writer, r *pack.Report) {
	Statement(w, r.Newest().Predicate)
	t := section(w, fmt.Sprintf("Packed at %s, with %s in the log", say.Instant(r.PackedAt), say.Count(int(r.Checkpoint.Size), "record")))
	for i, receipt := range r.Receipts {
		grounds := "not judged again"
		if receipt.Judged != nil {
			grounds = "the evidence gives " + receipt.Judged.String()
		}
		if receipt.Because != "" {
			grounds += "; " + receipt.Because
		}
		t.Row(fmt.Sprintf("receipt %d", i+1), receipt.Predicate.Verdict, fmt.Sprintf("leaf %d", receipt.Leaf), grounds)
	}
	t.End()
	Lines(w, "Checked", r.Checked)
	Lines(w, "Not checked", r.NotChecked)
}

// Lines writes a list under its title.
func Lines(w io.Writer, title string, lines []string) {
	t := section(w, title)
	defer t.End()
	for _, line := range lines {
		t.Row(line)
	}
}
