package otlp

import (
	"strings"
	"unicode"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// namesTool reports whether an attribute is a tool's name in any spelling, such as tool_name or ai.toolCall.name.
// One with an index is part of a list of the tools that were offered or proposed.
func namesTool(key string) bool {
	if !strings.HasSuffix(key, "ame") {
		return false
	}
	switch key {
	case "gen_ai.tool.name", "tool_call.function.name":
		return true
	}
	if !strings.Contains(key, "ool") || strings.ContainsAny(key, "0123456789") {
		return false
	}
	letters := strings.ToLower(separators.Replace(key))
	return strings.HasSuffix(letters, "toolname") || strings.HasSuffix(letters, "toolcallname")
}

var separators = strings.NewReplacer(".", "", "_", "", "-", "")

// fillerWords make up the names that libraries give to any tool. Those marked true stand in for the tool itself.
var fillerWords = map[string]bool{
	"tool": true, "tools": true, "function": true, "func": true, "fn": true, "runnable": true, "wrapper": true, "handler": true,
	"unknown": true, "unnamed": true, "anonymous": true, "undefined": true, "null": true, "none": true, "nil": true, "redacted": true,
	"dynamic": false, "structured": false, "base": false, "custom": false, "generic": false, "simple": false, "async": false, "lambda": false,
	"call": false, "calls": false, "use": false, "run": false, "running": false, "execute": false, "execution": false, "node": false,
	"name": false, "ai": false, "mcp": false, "langchain": false, "openclaw": false,
}

// tellsTool is false for a name that any tool could have, such as DynamicStructuredTool or tools/call.
func tellsTool(name string) bool {
	standsIn, words := false, 0
	for rest := name; ; words++ {
		if rest = strings.TrimLeftFunc(rest, notLetter); rest == "" {
			return words > 0 && !standsIn && name != "<lambda>"
		}
		end := wordEnd(rest)
		noun, filler := fillerWords[strings.ToLower(rest[:end])]
		if !filler {
			return true
		}
		standsIn, rest = standsIn || noun, rest[end:]
	}
}

func notLetter(r rune) bool { return !unicode.IsLetter(r) }

// wordEnd also parts the words of camelCase.
func wordEnd(text string) int {
	afterLower := false
	for i, r := range text {
		if notLetter(r) || afterLower && unicode.IsUpper(r) {
			return i
		}
		afterLower = unicode.IsLower(r)
	}
	return len(text)
}

// Claude Code makes a span for each call that the model asks for, and below it one for the execution, if its permissions let that start.
const (
	claudeSpans     = "claude_code."
	claudeCall      = claudeSpans + "tool"
	claudeExecution = claudeCall + ".execution"
)

// joinExecutions takes the mark of an attempt off each of Claude Code's calls that went on to an execution,
// and names the execution after its call where it has no name of its own.
func joinExecutions(spans []prov.Span) {
	var executions map[[2]string]*prov.Span
	for i := range spans {
		if span := &spans[i]; span.Name == claudeExecution {
			if executions == nil {
				executions = map[[2]string]*prov.Span{}
			}
			executions[[2]string{span.TraceID, span.ParentID}] = span
		}
	}
	for i := 0; executions != nil && i < len(spans); i++ {
		call := &spans[i]
		execution := executions[[2]string{call.TraceID, call.SpanID}]
		if call.Name != claudeCall || execution == nil {
			continue
		}
		if tool := call.Attempted(); execution.Gap() == readback.AccountUnnamed && tellsTool(tool) {
			execution.Effect = tool
			delete(execution.Attributes, prov.AttrGap)
		}
		delete(call.Attributes, prov.AttrAttempted)
	}
}
