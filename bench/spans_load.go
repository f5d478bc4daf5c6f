package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

const (
	spansPerBatch = 512
	spansPerTrace = 16
	// toolsPerTrace is how many of agentTools each trace calls.
	toolsPerTrace = 3
)

var (
	agentTools  = []string{"find_order", "read_policy", "refund"}
	agentModels = []string{"model-small-2", "model-large-2", "model-large-3"}
)

// A spanTally sums up spans, in a way that a query can repeat.
type spanTally struct{ spans, ids, nanos, attributes uint64 }

func (t *spanTally) add(more spanTally) {
	t.spans, t.ids, t.nanos, t.attributes = t.spans+more.spans, t.ids+more.ids, t.nanos+more.nanos, t.attributes+more.attributes
}

// A spanLoad is some OTLP requests. Readback keeps every attribute in them, so both sides store the same.
type spanLoad struct {
	batches [][]byte
	traces  []string
	tally   spanTally
}

func randomTraceID(random *rand.Rand) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[:], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	return id
}

// addBatch adds a request of whole traces. The first is that of run, if there is one, and names it.
func (l *spanLoad) addBatch(random *rand.Rand, run *readback.Run) error {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	about := resource.Resource().Attributes()
	about.PutStr("service.name", "support-agent")
	about.PutStr("service.version", "1.4.2")
	about.PutStr("host.name", fmt.Sprint("agent-", random.IntN(8)))
	spans := resource.ScopeSpans().AppendEmpty().Spans()
	for i := range spansPerBatch / spansPerTrace {
		id, named := randomTraceID(random), ""
		if i == 0 && run != nil {
			if _, err := hex.Decode(id[:], []byte(run.TraceID)); err != nil {
				return err
			}
			named = string(run.ID)
		}
		l.addTrace(spans, random, id, named)
	}
	batch, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	l.batches = append(l.batches, batch)
	return err
}

// addTrace adds an agent's turn, in which every fifth step calls a tool and the others a model.
func (l *spanLoad) addTrace(spans ptrace.SpanSlice, random *rand.Rand, trace pcommon.TraceID, run string) {
	l.traces = append(l.traces, trace.String())
	model := agentModels[random.IntN(len(agentModels))]
	var root pcommon.SpanID
	start := pcommon.NewTimestampFromTime(time.Now())
	for step := range spansPerTrace {
		span := spans.AppendEmpty()
		id, nanos := random.Uint64()|1, 1e6+random.Uint64N(2e9)
		span.SetTraceID(trace)
		span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, id)))
		span.SetParentSpanID(root)
		span.SetKind(ptrace.SpanKindClient)
		span.SetStartTimestamp(start)
		span.SetEndTimestamp(start + pcommon.Timestamp(nanos))
		start = span.EndTimestamp() + pcommon.Timestamp(random.Uint64N(1e6))
		attributes := span.Attributes()
		operation, of := "chat", model
		switch {
		case step == 0:
			operation, of, root = "invoke_agent", "support", span.SpanID()
			attributes.PutStr("gen_ai.agent.name", of)
		case step%(spansPerTrace/toolsPerTrace) == 0:
			operation, of = "execute_tool", agentTools[step%toolsPerTrace]
			attributes.PutStr("gen_ai.tool.name", of)
			attributes.PutStr("gen_ai.tool.type", "function")
			attributes.PutStr("gen_ai.tool.call.id", fmt.Sprintf("call_%016x", random.Uint64()))
		default:
			attributes.PutStr("gen_ai.provider.name", "acme")
			attributes.PutStr("gen_ai.request.model", model)
			attributes.PutInt("gen_ai.usage.input_tokens", random.Int64N(8000))
			attributes.PutInt("gen_ai.usage.output_tokens", random.Int64N(800))
		}
		attributes.PutStr("gen_ai.operation.name", operation)
		span.SetName(operation + " " + of)
		if run != "" {
			attributes.PutStr(prov.AttrRun, run)
		}
		l.tally.add(spanTally{1, id, nanos, uint64(attributes.Len())})
	}
}
