package otlp

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/readback/readback/ingest"
	"github.com/readback/readback/lineage/prov"
)

// Limits on what is kept of one span or resource, in bytes and attributes.
const (
	maxSpanName       = 256
	maxAttributeKey   = 256
	maxAttributeValue = 4096
	maxAttributes     = 128
)

// keptNames are the attributes whose text says what ran and where, and quotes none of the work.
var keptNames = strings.Fields(`
	service.name service.namespace service.version service.instance.id
	deployment.environment deployment.environment.name host.name
	k8s.namespace.name k8s.pod.name k8s.node.name
	telemetry.sdk.name telemetry.sdk.language telemetry.sdk.version

	gen_ai.operation.name gen_ai.system gen_ai.provider.name gen_ai.request.model gen_ai.response.model
	gen_ai.response.id gen_ai.response.finish_reasons gen_ai.output.type gen_ai.prompt.name
	gen_ai.tool.name gen_ai.tool.type gen_ai.tool.call.id gen_ai.workflow.name
	gen_ai.agent.id gen_ai.agent.name gen_ai.agent.version gen_ai.evaluation.name gen_ai.evaluation.score.label

	openinference.span.kind llm.model_name llm.request.model_name llm.response.model_name llm.provider llm.system
	embedding.model_name reranker.model_name tool.name tool.id tool_call.function.name tool_call.id
	agent.name graph.node.id graph.node.name

	traceloop.span.kind traceloop.entity.name traceloop.workflow.name llm.request.type

	ai.operationId ai.model.id ai.model.provider ai.response.model ai.response.finishReason
	ai.toolCall.name ai.toolCall.id ai.telemetry.functionId

	openclaw.provider openclaw.model openclaw.agent openclaw.channel openclaw.outcome
	openclaw.errorCategory openclaw.toolName

	tool_name mcp.tool.name

	http.request.method http.method http.scheme http.host url.scheme server.address net.peer.name
	rpc.system rpc.service rpc.method mcp.method.name
	db.system db.system.name db.operation db.operation.name db.collection.name
	messaging.system messaging.operation.name error.type exception.type
`)

// urlNames are the attributes that are one URL, or the path of one.
var urlNames = []string{"url.full", "url.path", "url.template", "http.url", "http.target", "http.route"}

// countPrefixes hold token counts and costs, which some libraries send as text.
var countPrefixes = []string{
	"gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.", "openclaw.tokens.", "llm.cost.",
	"cost_usd", "input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens",
}

// contentPrefixes hold flattened arguments, results and headers, where a number is content too.
var contentPrefixes = []string{
	"gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "ai.toolCall.args", "ai.toolCall.result",
	"tool.parameters", "mcp.request.argument", "mcp.response.value", "input.value", "output.value",
	"traceloop.entity.input", "traceloop.entity.output", "openclaw.content.", "db.query.parameter.",
	"http.request.header.", "http.response.header.", "ai.request.headers.",
}

// allowList maps the attributes that keep their text to the way in which that text is cleaned.
type allowList struct {
	names map[string]func(string) string
	// prefixes are the operator's.
	prefixes []string
}

func newAllowList(keep []string) allowList {
	list := allowList{names: map[string]func(string) string{}}
	for _, name := range keep {
		if prefix, ok := strings.CutSuffix(strings.TrimSpace(name), "*"); ok {
			list.prefixes = append(list.prefixes, prefix)
		} else {
			list.names[prefix] = ingest.ProseWithoutURLSecrets
		}
	}
	for _, name := range keptNames {
		list.names[name] = ingest.WithoutURLSecrets
	}
	for _, name := range urlNames {
		list.names[name] = ingest.BareURL
	}
	return list
}

// redact gives what may be kept of the attributes, as text.
func (l allowList) redact(sent attributes) map[string]string {
	var kept map[string]string
	for i := range sent {
		key := sent[i].key
		text, ok := l.text(&sent[i])
		if !ok || len(key) > maxAttributeKey {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[validText(key)] = clip(text, maxAttributeValue)
		if len(kept) == maxAttributes {
			break
		}
	}
	return kept
}

func (l allowList) text(a *attribute) (text string, keep bool) {
	key := a.key
	// A claim's content belongs to its run alone, where it can be encrypted and erased.
	if IsClaimAttribute(key) && key != attrClaimState {
		return "", false
	}
	if clean, ok := l.names[key]; ok {
		return clean(a.text()), true
	}
	if strings.HasPrefix(key, "readback.") {
		// These two are stored as Readback read them, not as they were sent.
		return ingest.WithoutURLSecrets(a.text()), key != prov.AttrGap && key != prov.AttrAttempted
	}
	if hasAnyPrefix(key, l.prefixes) {
		return ingest.ProseWithoutURLSecrets(a.text()), true
	}
	switch a.kind {
	case pcommon.ValueTypeInt, pcommon.ValueTypeDouble, pcommon.ValueTypeBool:
		return a.text(), !hasAnyPrefix(key, contentPrefixes)
	case pcommon.ValueTypeStr:
		if hasAnyPrefix(key, countPrefixes) {
			_, err := strconv.ParseFloat(a.str, 64)
			return a.str, err == nil
		}
		return "", false
	default:
		return "", false
	}
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// clip gives valid UTF-8, and marks where it cut text of more than limit bytes.
func clip(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return validText(text)
}

// validText checks first, which is several times quicker for the usual text.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\ufffd")
}
