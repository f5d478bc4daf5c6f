package terminal

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/lineage/prov"
)

const deepestIndent = 24

// Trace writes every span under its parent, and then the usage.
func Trace(w io.Writer, trace rpc.Trace) {
	t := NewTable(w, "START", "TOOK", "SPAN", "NAME")
	for _, s := range prov.Tree(trace.Spans) {
		name := strings.Repeat("  ", min(s.Depth, deepestIndent)) + say.Clip(s.Name, 80)
		if notes := spanNotes(s.Span); len(notes) > 0 {
			name += "  (" + strings.Join(notes, ", ") + ")"
		}
		t.Row(s.Start.UTC().Format("15:04:05.000"), say.Duration(s.End.Sub(s.Start)), s.SpanID, name)
	}
	t.End()
	fmt.Fprintf(w, "\n%s\n", say.Count(len(trace.Spans), "span"))
	if trace.Cut {
		fmt.Fprintln(w, "That is the most that one read gives, so there may be more.")
	}
	usage(w, trace.Usage)
}

func spanNotes(s *prov.Span) (notes []string) {
	for _, effect := range s.Effects() {
		notes = append(notes, "effect "+effect)
	}
	if tool := s.Attempted(); tool != "" {
		notes = append(notes, "attempted "+tool)
	}
	if gap := s.Gap(); gap != "" {
		notes = append(notes, string(gap)+": it may hide an effect")
	}
	if s.Error {
		notes = append(notes, "ended in error")
	}
	if s.Orphan {
		notes = append(notes, "orphan: no parent "+s.ParentID)
	}
	if s.UndeclaredModel != "" {
		notes = append(notes, "undeclared model "+s.UndeclaredModel)
	}
	return notes
}

func usage(w io.Writer, u rpc.Usage) {
	t := section(w, "Time and cost")
	defer t.End()
	if u.Withheld {
		t.Row("model", "withheld: spans were stripped of their calls, tokens and cost")
	} else if len(u.Models) == 0 {
		t.Row("model", "no span shows a call")
	}
	for _, m := range u.Models {
		t.Row("model", strings.TrimSpace(m.Provider+" "+cmp.Or(m.Model, "(not named)"))+": "+spend(m.Spend))
	}
	if len(u.Models) > 1 {
		t.Row("all models", spend(u.Spend))
	}
	for _, name := range u.UndeclaredModels {
		t.Row("UNDECLARED", name+" was called, but the run's versions do not name it")
	}
	for _, tool := range u.Tools {
		t.Row("tool", fmt.Sprintf("%s: %s, %d ms", say.Clip(tool.Tool, 80), say.Count(tool.Calls, "call"), tool.Millis))
	}
	if len(u.Agents) > 0 {
		t.Row("agents", strings.Join(u.Agents, ", "))
	}
	if u.VerifierMillis != nil && u.BrowserMillis != nil {
		t.Row("verifier", fmt.Sprintf("%d ms, of which %d ms in a browser", *u.VerifierMillis, *u.BrowserMillis))
	}
}

func spend(s rpc.Spend) string {
	return fmt.Sprintf("%s, %d ms, %s, %s", say.Count(s.Calls, "call"), s.ModelMillis, cmp.Or(say.Tokens(s, " tokens"), "tokens not stated"), cmp.Or(say.Cost(s), "cost not stated"))
}

// Imported writes what each file gave.
func Imported(w io.Writer, files []rpc.Imported) {
	for _, f := range files {
		fmt.Fprintf(w, "%s: %s\n", say.Plain(f.File), say.Count(f.Spans, "span"))
		for _, id := range f.Traces {
			fmt.Fprintf(w, "  trace %s\n", id)
		}
		if f.MoreTraces {
			fmt.Fprintln(w, "  and more traces")
		}
		for _, remark := range f.Remarks {
			fmt.Fprintf(w, "  %s\n", say.Plain(remark))
		}
	}
}
