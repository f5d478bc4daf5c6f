package terminal

import (
	"cmp"
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/code"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/verifiers/git"
)

// Code writes the tests that changed result and the diff. It writes nothing of a run that has neither kind of source.
func Code(w io.Writer, r readback.Run, fetch code.Fetch) {
	work := code.WorkOf(r.Sources, fetch, code.Limits{Files: 40, Lines: 160, Tests: 30})
	for _, s := range work.Suites {
		suite(w, s)
	}
	for _, d := range work.Diffs {
		diff(w, r.ID, d)
	}
	Notes(w, work.Problems)
}

func suite(w io.Writer, s code.Suite) {
	t := section(w, "Tests ("+s.Source+")")
	defer t.End()
	t.Row(s.Summary)
	for _, test := range s.Tests {
		results := cmp.Or(test.Then, "?") + " → " + test.Result
		if s.Frozen && test.Frozen != test.Result && test.Frozen != "" && test.Then != "absent" {
			results += " (" + test.Frozen + " as first written)"
		}
		t.Row(results, test.Name)
		if test.Why != "" {
			t.Row("", test.Why)
		}
	}
	if s.MoreTests > 0 {
		t.Row("", fmt.Sprintf("and %d more", s.MoreTests))
	}
	for _, why := range s.ToReview {
		t.Row("to review", why)
	}
}

func diff(w io.Writer, run readback.RunID, d code.Diff) {
	fmt.Fprintf(w, "\nChanges (%s)\n  %s\n", d.Source, d.Summary)
	for _, c := range d.Commits {
		fmt.Fprintf(w, "  commit %s %s\n", c.ID, c.Subject)
	}
	if d.MoreCommits > 0 {
		fmt.Fprintf(w, "  and %s\n", say.Count(d.MoreCommits, "more commit"))
	}
	short := d.MoreFiles > 0
	for _, f := range d.Files {
		fmt.Fprintf(w, "  %s %s (%s)\n", f.Status, f.Name, f.Size)
		for _, line := range f.Lines {
			fmt.Fprintf(w, "    %s\n", line)
		}
		if f.MoreLines > 0 {
			short = true
			fmt.Fprintf(w, "    … %s not shown\n", say.Count(f.MoreLines, "changed line"))
		}
	}
	if d.MoreFiles > 0 {
		fmt.Fprintf(w, "  and %s\n", say.Count(d.MoreFiles, "more file"))
	}
	if short && d.Attached {
		what := map[bool]string{false: "The whole diff", true: "More of the diff, which was too long to keep whole"}[d.Cut]
		fmt.Fprintf(w, "  %s: readback evidence %s %s --attachment %s > %[4]s\n", what, run, d.Source, git.DiffName)
	}
}
