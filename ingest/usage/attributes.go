package usage

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/readback/readback/lineage/prov"
)

type kind uint8

const (
	otherStep kind = iota
	modelCall
	toolCall
)

// An amount holds input tokens, output tokens and dollars.
type amount [3]float64

// statedParts says which parts of an amount a span states.
type statedParts [3]bool

func (s statedParts) or(other statedParts) statedParts {
	return statedParts{s[input] || other[input], s[output] || other[output], s[dollars] || other[dollars]}
}

const (
	input = iota
	output
	dollars
)

// maxAmount is past any true count, and keeps sums over a whole trace within an int64.
const maxAmount = 1e12

type model struct{ name, provider string }

// A step is what one span says, in whichever convention.
type step struct {
	kind        kind
	model       model
	tool, agent string
	amount      amount
	stated      statedParts
	// retrieval marks embedding and reranking, which a run's model does not do.
	retrieval bool
}

type attributes map[string]string

func (a attributes) first(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(a[key]); value != "" {
			return value
		}
	}
	return ""
}

func (a attributes) number(keys ...string) (n float64, stated bool) {
	for _, key := range keys {
		if text, ok := a[key]; ok {
			if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 && n <= maxAmount {
				return n, true
			}
		}
	}
	return 0, false
}

// modelName lets the model that answered outrank the one that was asked for.
func (a attributes) modelName() string {
	return a.first("gen_ai.response.model", "llm.response.model_name", "ai.response.model", "llm.model_name", "gen_ai.request.model",
		"llm.request.model_name", "ai.model.id", "openclaw.model", "embedding.model_name", "reranker.model_name")
}

func readStep(span *prov.Span) step {
	a := attributes(span.Attributes)
	s := step{
		model: model{
			name:     a.modelName(),
			provider: a.first("gen_ai.provider.name", "llm.provider", "openclaw.provider", "gen_ai.system", "llm.system", "ai.model.provider"),
		},
		tool:  a.first("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "openclaw.toolName"),
		agent: a.first("gen_ai.agent.name", "agent.name", "openclaw.agent", "gen_ai.agent.id"),
	}
	s.amount[input], s.stated[input] = a.number("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
		"ai.usage.inputTokens", "ai.usage.promptTokens", "openclaw.tokens.input")
	s.amount[output], s.stated[output] = a.number("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion",
		"ai.usage.outputTokens", "ai.usage.completionTokens", "openclaw.tokens.output")
	s.amount[dollars], s.stated[dollars] = a.cost()

	operation := strings.ToLower(a.first("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type", "ai.operationId"))
	switch operation {
	case "chat", "completion", "text_completion", "generate_content", "llm":
		s.kind = modelCall
	case "embeddings", "embedding", "reranker", "rerank", "ai.embed.doembed", "ai.embedmany.doembed":
		s.kind, s.retrieval = modelCall, true
	case "execute_tool", "tool", "ai.toolcall":
		s.kind = toolCall
		s.tool = cmp.Or(s.tool, a.first("traceloop.entity.name"), strings.TrimPrefix(span.Name, "execute_tool "))
	case "agent", "invoke_agent":
		s.agent = cmp.Or(s.agent, a.first("traceloop.entity.name"))
	case "create_agent", "invoke_workflow", "workflow", "task", "chain", "retrieval", "retriever",
		"ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject", "ai.embed", "ai.embedmany":
	default:
		switch {
		case s.tool != "":
			s.kind = toolCall
		case strings.HasPrefix(span.Name, "openclaw.") && !strings.HasPrefix(span.Name, "openclaw.model."):
			// OpenClaw names the model on a whole turn too.
		case s.model.name != "":
			s.kind = modelCall
		}
	}
	if part, ok := strings.CutPrefix(span.Name, "claude_code."); ok {
		s.readClaudeCode(part, a)
	}
	if s.kind == toolCall && (a["openclaw.outcome"] == "blocked" || span.Attempted() != "") {
		s.kind = otherStep
	}
	return s
}

// readClaudeCode fills in, from Claude Code's own attributes, what the conventions' do not say.
func (s *step) readClaudeCode(spanName string, a attributes) {
	if spanName == "tool" {
		s.kind, s.tool = toolCall, cmp.Or(s.tool, a.first("tool_name"))
	}
	if spanName != "llm_request" {
		return
	}
	s.kind = modelCall
	if !s.stated[input] { // its count leaves out the cache, and the conventions' has it
		read, _ := a.number("cache_read_tokens")
		written, _ := a.number("cache_creation_tokens")
		if s.amount[input], s.stated[input] = a.number("input_tokens"); s.stated[input] {
			s.amount[input] += read + written
		}
	}
	if !s.stated[output] {
		s.amount[output], s.stated[output] = a.number("output_tokens")
	}
	if !s.stated[dollars] {
		s.amount[dollars], s.stated[dollars] = a.number("cost_usd")
	}
}

func (a attributes) cost() (usd float64, stated bool) {
	if total, ok := a.number("llm.cost.total", "gen_ai.usage.cost", "openclaw.cost.usd"); ok {
		return total, true
	}
	prompt, hasPrompt := a.number("llm.cost.prompt")
	completion, hasCompletion := a.number("llm.cost.completion")
	return prompt + completion, hasPrompt || hasCompletion
}
