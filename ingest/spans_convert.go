package ingest

import (
	"cmp"
	"encoding/hex"
	"math"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
)

// convert gives the redacted spans of a batch, their claims, and the number that it rejected.
func (s *Spans) convert(traces ptrace.Traces, sender string) (spans []readback.Span, claims []spanClaim, rejected int) {
	spans = make([]readback.Span, 0, traces.SpanCount())
	for _, resource := range traces.ResourceSpans().All() {
		attributes := resource.Resource().Attributes()
		shared := readback.Span{Sender: sender, Run: namedRun(attributes), Resource: s.allowed.redact(attributes)}
		shared.Service = clip(shared.Resource["service.name"], maxSpanName)
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if kept, ok := s.convertSpan(span, shared); ok {
					spans = append(spans, kept)
					if claim, ok := claimOf(span.Attributes(), &kept); ok {
						claims = append(claims, claim)
					}
				} else {
					rejected++
				}
			}
		}
	}
	return spans, claims, rejected
}

// convertSpan fills in out, which comes with what the span's resource says.
func (s *Spans) convertSpan(span ptrace.Span, out readback.Span) (readback.Span, bool) {
	name := withoutURLSecrets(span.Name())
	out.Run = cmp.Or(namedRun(span.Attributes()), out.Run)
	if own, ok := readback.CapabilityRun(out.Sender); ok {
		out.Run = own
	}
	if effects, stated := effectsOf(name, span.Attributes()); len(effects) > 0 {
		out.Effect, out.Stated = effects[0], stated
		if len(effects) > 1 {
			out.OtherEffects = effects[1:]
		}
	}
	traceID, spanID := span.TraceID(), span.SpanID()
	wellFormed := !traceID.IsEmpty() && !spanID.IsEmpty()
	// An effect that can be joined to a run outweighs any flaw of its span.
	telling := out.Effect != "" && (!traceID.IsEmpty() || out.Run != "")
	if !wellFormed && !telling {
		return out, false
	}
	out.TraceID = hex.EncodeToString(traceID[:])
	out.SpanID = hex.EncodeToString(spanID[:])
	out.ParentID = span.ParentSpanID().String()
	out.Name = clip(name, maxSpanName)
	out.Start, out.End = spanTime(span.StartTimestamp()), spanTime(span.EndTimestamp())
	out.Error = span.Status().Code() == ptrace.StatusCodeError
	out.Attributes = s.allowed.redact(span.Attributes())
	out.Declared = declarationOf(span.Attributes())
	noteException(&out, span.Events())
	return out, true
}

// namedRun passes over a value that is no run id, so that the span still counts for the runs of its trace.
func namedRun(attributes pcommon.Map) readback.RunID {
	value, ok := attributes.Get(readback.AttrRun)
	if !ok {
		return ""
	}
	id, err := uuid.Parse(strings.TrimSpace(value.Str()))
	if err != nil {
		return ""
	}
	return readback.RunID(id.String())
}

// noteException keeps the one thing about events that quotes nothing: the type of the last exception.
func noteException(out *readback.Span, events ptrace.SpanEventSlice) {
	const key = "exception.type"
	for _, event := range events.All() {
		if value, ok := event.Attributes().Get(key); ok && value.Str() != "" {
			if out.Attributes == nil {
				out.Attributes = map[string]string{}
			}
			out.Attributes[key] = clip(withoutURLSecrets(value.Str()), maxSpanName)
		}
	}
}

func spanTime(t pcommon.Timestamp) time.Time { return min(t, math.MaxInt64).AsTime() }
