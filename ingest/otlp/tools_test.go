package otlp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/readback/readback/lineage/prov"
)

// deeds words what spans show: effects as they are, ?attempts and !gaps.
func deeds(sink *spanSink) string {
	var all []string
	for _, s := range sink.sightings {
		switch {
		case s.Gap != "":
			all = append(all, "!"+string(s.Gap))
		case s.Attempted:
			all = append(all, "?"+s.Effect)
		default:
			all = append(all, s.Effect)
		}
	}
	return strings.Join(all, " ")
}

func TestToolNames(t *testing.T) {
	tool := spanAttrs{"gen_ai.operation.name": "execute_tool"}
	for _, c := range []struct {
		name       string
		attributes spanAttrs
		want       string
	}{
		{"x", spanAttrs{"tool_name": "wipe"}, "wipe"},
		{"x", spanAttrs{"acme.toolName": "wipe"}, "wipe"},
		{"x", spanAttrs{"mcp.tool.name": "wipe"}, "wipe"},
		{"x", spanAttrs{"llm.tools.0.tool.name": "wipe", "school.name": "wipe"}, ""},
		{"tools/call wipe", nil, "wipe"},
		{"execute_tool run", nil, "run"},
		{"execute_tool 删除", nil, "删除"},
		{"Calling wipe", tool, "Calling wipe wipe"},
		{"wipe.tool", nil, "wipe"},
		{"Tool: wipe", nil, "Tool: wipe wipe"},
		{"x", spanAttrs{"tool.name": strings.Repeat("a", 2000)}, strings.Repeat("a", 512) + "…" + strings.Repeat("a", 512) + " !unread"},
		{"tools/call", nil, "tools/call !unnamed"},
		{"", tool, "!unnamed"},
		{"execute_tool StructuredTool", nil, "StructuredTool !unnamed"},
		{"x", spanAttrs{"tool.name": "<lambda>"}, "<lambda> !unnamed"},
		{"x", spanAttrs{"tool.name": "__REDACTED__"}, "__REDACTED__ !unnamed"},
		{"x", spanAttrs{"tool.name": "tool_7"}, "tool_7 !unnamed"},
		{"execute_tool unknown", spanAttrs{"readback.effect": "read"}, "read unknown"},
		{"execute_tool CardRemover", spanAttrs{"gen_ai.provider.name": "langchain", "traceloop.span.kind": "task"}, "CardRemover !unnamed"},
		{"execute_tool wipe", spanAttrs{"readback.attempted": true}, "?wipe"},
		{"execute_tool wipe", spanAttrs{"readback.attempted": false}, "wipe"},
		{"x", spanAttrs{"openclaw.toolName": "wipe", "openclaw.outcome": "blocked"}, "?wipe"},
		{"claude_code.tool.blocked_on_user", spanAttrs{"tool_name": "Bash"}, ""},
		{"claude_code.tool.execution", nil, "!unnamed"},
	} {
		batch := newOTLPBatch()
		batch.add(c.name, c.attributes)
		if sink, _ := batch.accept(t); deeds(sink) != c.want {
			t.Errorf("%q with %v: got %q, want %q", c.name, c.attributes, deeds(sink), c.want)
		}
	}
}

func TestAnExecutionTakesTheNameOfItsCall(t *testing.T) {
	batch := newOTLPBatch()
	execution := batch.add("claude_code.tool.execution", nil)
	execution.SetParentSpanID(batch.add("claude_code.tool", spanAttrs{"tool_name": "Bash"}).SpanID())
	batch.add("claude_code.tool", spanAttrs{"tool_name": "Write"})
	if sink, _ := batch.accept(t); deeds(sink) != "Bash ?Write" {
		t.Errorf("got %q", deeds(sink))
	}
}

func TestEffectsInLongListsAndInEvents(t *testing.T) {
	padding := strings.Repeat(`"read_something", `, 200)
	batch := newOTLPBatch()
	batch.add("x", spanAttrs{prov.AttrEffect: fmt.Sprintf(`[%s"wipe", %[1]s"last"]`, padding)})
	batch.add("x", nil).Events().AppendEmpty().Attributes().PutStr(prov.AttrEffect, "purge")
	sink, _ := batch.accept(t)
	if got := strings.Fields(deeds(sink)); !slices.Contains(got, "wipe") || !slices.Contains(got, "purge") {
		t.Errorf("got %q", got)
	}
}

func TestAnEffectWithCommasCountsBothWays(t *testing.T) {
	batch := newOTLPBatch()
	batch.add("step", spanAttrs{"readback.effect": "email, charge"})
	sink, _ := batch.accept(t)
	if diff := cmp.Diff([]string{"email, charge", "charge", "email"}, sink.spans[0].Effects()); diff != "" {
		t.Error(diff)
	}
}
