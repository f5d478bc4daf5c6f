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

	http.request.method http.method http.scheme url.scheme
	rpc.system rpc.service rpc.method mcp.method.name
	db.system db.system.name db.operation db.operation.name db.collection.name
	messaging.system messaging.operation.name
`)

// Of an address only the host is kept. Its path may hold a token or a person's name.
var (
	hostNames  = []string{"server.address", "http.host", "net.peer.name"}
	urlNames   = []string{"url.full", "http.url"}
	pathNames  = []string{"url.path", "http.target"}
	routeNames = []string{"http.route", "url.template"}
)

// errorNames should hold a type's name, but some senders give the whole message.
var errorNames = []string{"error.type", attrException}

// measureNames are numbers that say how something ran, and whose last word does not show that.
var measureNames = strings.Fields(`
	server.port net.peer.port process.exit.code gen_ai.evaluation.score.value openclaw.cost.usd
	gen_ai.request.temperature gen_ai.request.top_p gen_ai.request.top_k gen_ai.request.frequency_penalty gen_ai.request.presence_penalty
`)

// measureWords end the names of counts, sizes, durations and outcomes, such as http.request.resend_count or durationMs.
var measureWords = strings.Fields(`
	count tokens tries retries attempt attempts steps turns rows size length bytes cost
	duration latency elapsed timeout ms millis seconds status_code exit_code
	success error cached stream streaming
`)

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
	// wholeNames is set if the operator keeps the names of spans as they are sent.
	wholeNames bool
}

// nameAttribute is how the operator names a span's own name among the attributes to keep.
const nameAttribute = "span.name"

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
	asked := func(name string) bool { return list.names[name] != nil || hasAnyPrefix(name, list.prefixes) }
	list.wholeNames = asked(nameAttribute)
	for _, name := range errorNames {
		if asked(name) {
			list.names[name] = ingest.ProseWithoutURLSecrets
		} else {
			list.names[name] = errorType
		}
	}
	for _, kind := range []struct {
		names []string
		clean func(string) string
	}{{hostNames, host}, {urlNames, origin}, {routeNames, route}, {pathNames, nil}} {
		for _, name := range kind.names {
			if asked(name) {
				list.names[name] = ingest.BareURL
			} else if kind.clean != nil {
				list.names[name] = kind.clean
			}
		}
	}
	return list
}

// host allows for senders that give a whole URL, or a host and a path, in place of the host.
func host(address string) string {
	if strings.Contains(address, "://") {
		return origin(address)
	}
	return strings.TrimPrefix(origin("://"+address), "://")
}

// name gives what may be kept of the name of a span whose attributes and effects are already in kept.
func (l allowList) name(name string, sent attributes, kept *prov.Span) string {
	if l.wholeNames && (len(name) <= maxSpanName || strings.Contains(name[:maxSpanName], " ")) {
		return clip(name, maxSpanName)
	}
	return keptName(name, sent, kept)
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
		if isMeasure(key) {
			return a.text(), true
		}
		return "", false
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

// isMeasure reports whether a number or a flag under this name is known to describe the work, and not whom it was for.
func isMeasure(key string) bool {
	if hasAnyPrefix(key, countPrefixes) || slices.Contains(measureNames, key) {
		return true
	}
	if !slices.ContainsFunc(measureWords, func(word string) bool { return endsInWord(key, word) }) || hasAnyPrefix(key, contentPrefixes) {
		return false
	}
	clean, ok := identifier(key)
	return ok && clean == key
}

// endsInWord finds count in retry_count and retryCount, and not in account.
func endsInWord(key, word string) bool {
	at := len(key) - len(word)
	if at < 0 || key[at]|0x20 != word[0] || !strings.EqualFold(key[at:], word) {
		return false
	}
	return at == 0 || separates(rune(key[at-1])) || key[at] != word[0] && key[at-1] >= 'a'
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
