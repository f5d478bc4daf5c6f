package ingest

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/readback/readback"
)

// maxEffectName is eight times what MCP allows a tool's name.
const maxEffectName = 1024

// effectsOf lists what a span says was done: each readback.effect, then the
// tool that ran, under every name that it is given. It reads the attributes as
// sent, so no limit on what is kept can hide one, and nor can a repeated key.
func effectsOf(spanName string, sent attributes) (all, stated []string) {
	var tools, entities []string
	var isTool, isModelCall, blocked bool
	for i := range sent {
		switch a := &sent[i]; a.key {
		case readback.AttrEffect:
			stated = a.appendEffects(stated)
		case "gen_ai.tool.name", "tool.name", "tool_call.function.name", "ai.toolCall.name", "openclaw.toolName":
			tools = a.appendEffects(tools)
		case "traceloop.entity.name": // also names agents, tasks and workflows
			entities = a.appendEffects(entities)
		case "gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type", "ai.operationId":
			switch strings.ToLower(a.str) {
			case "execute_tool", "tool", "ai.toolcall":
				isTool = true
			case "chat", "completion", "text_completion", "generate_content", "llm":
				isModelCall = true
			}
		case "openclaw.outcome":
			blocked = a.str == "blocked"
		}
	}
	stated = unlisted(stated)
	named, saysExecute := strings.CutPrefix(spanName, "execute_tool ")
	isTool = isTool || saysExecute
	if blocked || isModelCall && !isTool {
		return distinct(slices.Clone(stated)), stated
	}
	if isTool {
		tools = append(tools, entities...)
		if saysExecute || len(tools) == 0 {
			tools = appendEffect(tools, strings.TrimSuffix(named, ".tool"))
		}
	}
	return distinct(slices.Concat(stated, tools)), stated
}

func (a *attribute) appendEffects(effects []string) []string {
	if a.kind == pcommon.ValueTypeStr {
		return appendEffect(effects, a.str)
	}
	return appendEffects(effects, a.value())
}

func appendEffects(effects []string, value pcommon.Value) []string {
	switch value.Type() {
	case pcommon.ValueTypeSlice:
		for _, element := range value.Slice().All() {
			effects = appendEffects(effects, element)
		}
		return effects
	case pcommon.ValueTypeBytes:
		return appendEffect(effects, string(value.Bytes().AsRaw()))
	case pcommon.ValueTypeMap: // the rest of it may be arguments
		for _, key := range []string{"operation", "name"} {
			if name, ok := value.Map().Get(key); ok {
				return appendEffect(effects, name.Str())
			}
		}
		return effects
	case pcommon.ValueTypeBool:
		if !value.Bool() {
			return effects
		}
		return appendEffect(effects, value.AsString())
	default:
		return appendEffect(effects, value.AsString())
	}
}

// unlisted takes apart the names that are a list written as text: ["a", "b"] or ['a', 'b'].
// With commas and no brackets, it may be one name or several, and so counts as both.
func unlisted(names []string) (apart []string) {
	if !slices.ContainsFunc(names, func(name string) bool { return strings.ContainsAny(name, "[,") }) {
		return names
	}
	for _, name := range names {
		bracketed := strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]")
		if !bracketed {
			apart = append(apart, name)
		}
		if bracketed || strings.Contains(name, ",") {
			for part := range strings.SplitSeq(name, ",") {
				apart = appendEffect(apart, strings.Trim(part, `[]"' `))
			}
		}
	}
	return apart
}

// appendEffect shortens an outsize name in its middle, so that patterns for its start or its end still match.
func appendEffect(effects []string, name string) []string {
	name = strings.TrimSpace(name)
	if len(name) > maxEffectName {
		name = name[:maxEffectName/2] + "…" + name[len(name)-maxEffectName/2:]
	}
	if name = strings.ToValidUTF8(name, ""); name == "" {
		return effects
	}
	return append(effects, strings.Clone(name)) // a run keeps it, and must not keep the request with it
}

// distinct keeps the first name in its place, and sorts the rest.
func distinct(names []string) []string {
	if len(names) < 2 {
		return names
	}
	first, rest := names[0], names[1:]
	slices.Sort(rest)
	rest = slices.DeleteFunc(slices.Compact(rest), func(name string) bool { return name == first })
	return names[:1+len(rest)]
}
