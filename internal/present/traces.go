package present

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
)

const deepestIndent = 24

// Trace writes every span under its parent, and then the usage.
func Trace(w io.Writer, trace rpc.Trace) {
	children := map[string][]int{}
	for i, s := range trace.Spans {
		children[s.ParentID] = append(children[s.ParentID], i)
	}
	t := NewTable(w, "START", "TOOK", "SPAN", "NAME")
	shown := make([]bool, len(trace.Spans))
	var write func(i, depth int)
	write = func(i, depth int) {
		if shown[i] {
			return
		}
		shown[i] = true
		s := &trace.Spans[i]
		name := strings.Repeat("  ", min(depth, deepestIndent)) + shorten(s.Name, 80)
		if notes := spanNotes(s); len(notes) > 0 {
			name += "  (" + strings.Join(notes, ", ") + ")"
		}
		t.Row(s.Start.UTC().Format("15:04:05.000"), s.End.Sub(s.Start).Round(100*time.Microsecond), s.SpanID, name)
		for _, child := range children[s.SpanID] {
			write(child, depth+1)
		}
	}
	for i, s := range trace.Spans {
		if s.ParentID == "" || s.Orphan {
			write(i, 0)
		}
	}
	for i := range trace.Spans { // those in a cycle of parents
		write(i, 0)
	}
	t.End()
	fmt.Fprintf(w, "\n%s\n", counted(len(trace.Spans), "span"))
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
		t.Row("tool", fmt.Sprintf("%s: %s, %d ms", shorten(tool.Tool, 80), counted(tool.Calls, "call"), tool.Millis))
	}
	if len(u.Agents) > 0 {
		t.Row("agents", strings.Join(u.Agents, ", "))
	}
	if u.VerifierMillis != nil && u.BrowserMillis != nil {
		t.Row("verifier", fmt.Sprintf("%d ms, of which %d ms in a browser", *u.VerifierMillis, *u.BrowserMillis))
	}
}

func spend(s rpc.Spend) string {
	cost := "cost not stated"
	if s.CostUSD != nil {
		cost = "$" + strconv.FormatFloat(*s.CostUSD, 'f', -1, 64)
	}
	if s.UnpricedCalls > 0 {
		cost += " and " + counted(s.UnpricedCalls, "call") + " with no stated cost"
	}
	var tokens string
	switch in, out := s.InputTokens, s.OutputTokens; {
	case in == nil && out == nil:
		tokens = "tokens not stated"
	case out == nil:
		tokens = fmt.Sprintf("%d tokens in, output not stated", *in)
	case in == nil:
		tokens = fmt.Sprintf("input not stated, %d tokens out", *out)
	default:
		tokens = fmt.Sprintf("%d tokens in, %d out", *in, *out)
		if s.UncountedCalls > 0 {
			tokens += " and " + counted(s.UncountedCalls, "call") + " with tokens not stated"
		}
	}
	return fmt.Sprintf("%s, %d ms, %s, %s", counted(s.Calls, "call"), s.ModelMillis, tokens, cost)
}

// Imported writes what each file gave.
func Imported(w io.Writer, files []rpc.Imported) {
	for _, f := range files {
		fmt.Fprintf(w, "%s: %s\n", Plain(f.File), counted(f.Spans, "span"))
		for _, id := range f.Traces {
			fmt.Fprintf(w, "  trace %s\n", id)
		}
		if f.MoreTraces {
			fmt.Fprintln(w, "  and more traces")
		}
		for _, remark := range f.Remarks {
			fmt.Fprintf(w, "  %s\n", Plain(remark))
		}
	}
}
