package otlp

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

const (
	// maxEffectName is eight times what MCP allows a tool's name.
	maxEffectName = 1024
	// maxStated is how many effects one span may state.
	maxStated = 10_000
)

// A deed is what one span says that the agent did.
type deed struct {
	// effects has each readback.effect, which stated has too, and then the tool that ran, under every name that it is given.
	effects, stated []string
	// attempted is the tool that a guard stopped.
	attempted string
	gap       readback.Account
}

// telling reports whether the span can bear on a verdict.
func (d *deed) telling() bool { return len(d.effects) > 0 || d.gap != "" }

// toolSigns is what a span's attributes say of a tool call.
type toolSigns struct {
	stated, tools, entities []string
	isTool, isModelCall     bool
	// blocked is OpenClaw's word, which is about the tool alone. Attempted is the agent's word to Readback.
	blocked, attempted bool
	langChain, task    bool
	unread             bool
}

// signsOf reads the attributes as sent, so no limit on what is kept can hide an effect, and nor can a repeated key.
func signsOf(sent attributes) (s toolSigns) {
	for i := range sent {
		switch a := &sent[i]; a.key {
		case prov.AttrEffect:
			s.stated = a.appendEffects(s.stated)
		case prov.AttrAttempted:
			s.attempted = a.text() == "true"
		case prov.AttrGap:
			s.unread = s.unread || a.str == string(readback.AccountUnread)
		case "traceloop.entity.name": // also names agents, tasks and workflows
			s.entities = a.appendEffects(s.entities)
		case "gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type", "ai.operationId", "mcp.method.name", "span.type":
			switch strings.ToLower(a.str) {
			case "execute_tool", "tool", "ai.toolcall", "tools/call":
				s.isTool = true
			case "chat", "completion", "text_completion", "generate_content", "llm":
				s.isModelCall = true
			case "task":
				s.task = true
			}
		case "gen_ai.provider.name":
			s.langChain = a.str == "langchain"
		case "openclaw.outcome":
			s.blocked = a.str == "blocked"
		default:
			if namesTool(a.key) {
				s.tools = a.appendEffects(s.tools)
			}
		}
	}
	return s
}

func deedOf(spanName string, sent attributes) (d deed) {
	s := signsOf(sent)
	d.stated = unlisted(s.stated)
	tools, isCall, named := s.call(spanName)
	switch {
	case s.attempted:
		d.attempted, d.stated = firstName(slices.Concat(d.stated, tools), spanName), nil
		tools = nil
	case isCall && (s.blocked || spanName == claudeCall):
		d.attempted, tools = firstName(tools, spanName), nil
	case isCall && !named && len(d.stated) == 0:
		d.gap = readback.AccountUnnamed
	}
	// A list in one text can hold far more names than the limits of a batch allow for.
	if len(d.stated) > maxStated {
		d.stated, s.unread = d.stated[:maxStated], true
	}
	if s.unread || slices.ContainsFunc(d.stated, losesItsMiddle) || slices.ContainsFunc(tools, isOutsize) {
		d.gap = readback.AccountUnread
	}
	shortenAll(d.stated)
	d.effects = distinct(shortenAll(slices.Concat(d.stated, tools)))
	return d
}

func firstName(names []string, fallback string) string {
	if len(names) > 0 {
		fallback = names[0]
	}
	return strings.Clone(clip(fallback, maxSpanName))
}

// call gives the names of the tool that the span calls, if it is a call, and says whether any of them tells which tool that is.
func (s *toolSigns) call(spanName string) (tools []string, isCall, named bool) {
	if strings.HasPrefix(spanName, claudeSpans) {
		if spanName != claudeCall && spanName != claudeExecution {
			return nil, false, false
		}
		return s.tools, true, slices.ContainsFunc(s.tools, tellsTool)
	}
	operation, target, _ := strings.Cut(spanName, " ")
	inName := operation == "execute_tool" || operation == "tools/call"
	labelled := !s.isModelCall && (strings.HasSuffix(spanName, ".tool") || strings.EqualFold(operation, "tool:"))
	if !s.isTool && !inName && !labelled && spanName != "openclaw.tool.execution" {
		if s.isModelCall { // there a tool is only listed or proposed
			return nil, false, false
		}
		return s.tools, len(s.tools) > 0, slices.ContainsFunc(s.tools, tellsTool)
	}
	tools = slices.Concat(s.tools, s.entities)
	if inName {
		tools = appendEffect(tools, target)
	}
	if len(tools) == 0 {
		whole := strings.TrimSuffix(spanName, ".tool")
		tools = appendEffect(appendEffect(tools, whole), whole[strings.LastIndexByte(whole, ' ')+1:])
	}
	// OpenLLMetry names a LangChain.js tool after its class, whatever that is called.
	if s.langChain && s.task {
		return tools, true, slices.ContainsFunc(s.tools, tellsTool)
	}
	return tools, true, slices.ContainsFunc(tools, tellsTool)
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
				if apart = appendEffect(apart, strings.Trim(part, `[]"' `)); len(apart) > maxStated {
					return apart
				}
			}
		}
	}
	return apart
}

func appendEffect(effects []string, name string) []string {
	if name = strings.TrimSpace(strings.ToValidUTF8(name, "")); name == "" {
		return effects
	}
	return append(effects, name)
}

// losesItsMiddle is false for a list in one text, whose parts are matched too.
func losesItsMiddle(name string) bool { return isOutsize(name) && !strings.Contains(name, ",") }

func isOutsize(name string) bool { return len(name) > maxEffectName+len("…") }

// shortenAll cuts each outsize name in its middle, so that patterns for its start or its end still match.
func shortenAll(names []string) []string {
	for i, name := range names {
		if isOutsize(name) {
			name = strings.ToValidUTF8(name[:maxEffectName/2]+"…"+name[len(name)-maxEffectName/2:], "")
		}
		names[i] = strings.Clone(name) // a run keeps it, and must not keep the request with it
	}
	return names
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
