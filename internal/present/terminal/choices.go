package terminal

import (
	"cmp"
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

func chose(w io.Writer, r readback.Run) {
	if len(r.Choices) == 0 {
		return
	}
	t := section(w, "The agent chose")
	defer t.End()
	for _, c := range r.Choices {
		label := "no label"
		if c.Correct != nil {
			label = map[bool]string{true: "correct", false: "wrong"}[*c.Correct] + ", by " + c.LabelledBy
		}
		t.Row(c.Key, c.Operation, cmp.Or(c.Target, "-"), c.Answer, label, c.Why)
	}
}

// Choices writes a line for each choice. It leaves out the model's confidence, which would sway a label.
func Choices(w io.Writer, list rpc.ChoiceList) {
	if len(list.Choices) == 0 {
		fmt.Fprintln(w, "No choice waits for a label.")
		return
	}
	t := NewTable(w, "RUN", "KEY", "FAMILY", "OPERATION", "TARGET", "CHOSEN (UTC)")
	defer t.End()
	for _, c := range list.Choices {
		t.Row(c.Run, c.Key, c.Family, c.Operation, cmp.Or(c.Target, "-"), c.At)
	}
}

// Labelled writes what an import changed.
func Labelled(w io.Writer, c rpc.LabelCounts) {
	fmt.Fprintf(w, "%s added, %d changed to wrong, %d unchanged.\n", say.Count(c.Added, "label"), c.Worsened, c.Unchanged)
	if c.KeptWrong > 0 {
		fmt.Fprintf(w, "Left as wrong: %s. A label can only worsen.\n", say.Count(c.KeptWrong, "choice"))
	}
}

// Workflow writes each step's bound, and their sum.
func Workflow(w io.Writer, flow rpc.Workflow) {
	t := NewTable(w, "STEP", "VERSIONS", "BOUND")
	for _, s := range flow.Steps {
		t.Row(s.Family, cmp.Or(say.Versions(s.Versions), "-"), say.Rate(s.Upper), s.Why)
	}
	t.End()
	fmt.Fprintf(w, "The chance that any step goes wrong is at most %s.\n", say.Rate(flow.Upper))
}
