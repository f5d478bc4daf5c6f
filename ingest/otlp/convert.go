package otlp

import (
	"cmp"
	"context"
	"encoding/hex"
	"math"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/lineage/prov"
)

const (
	attrException = "exception.type"
	// pieceSpans is how many spans of a batch are in hand at once. Each takes several times its bytes, here and in ClickHouse.
	pieceSpans = 16_384
)

// A batchResult is what is left to do and to say once a request's spans are kept.
type batchResult struct {
	lineage declaredLineage
	claims  []spanClaim
	// kept counts the spans that were stored, and rejected those that lack an id.
	kept, rejected int
	// unknown names the first member of a JSON request that OTLP does not have.
	unknown string
	// misnamed is set if a span names as its run what is no run's id.
	misnamed bool
	// unread counts the spans of which a part could not be read.
	unread  int
	ignored []prov.Ignored
}

// take keeps the spans of an admitted request. JSON is first made protobuf, so that there is one way to read a span.
func (s *Receiver) take(ctx context.Context, body []byte, encoding Encoding, size batchSize, sender string) (batchResult, error) {
	var unknown string
	if encoding == JSON && len(body) > 0 {
		traces, member, err := decodeJSON(body)
		if err != nil {
			return batchResult{}, JSON.notOTLP(err)
		}
		if body, err = new(ptrace.ProtoMarshaler).MarshalTraces(traces); err != nil {
			return batchResult{}, err
		}
		unknown = member
	}
	var reader wireReader
	batch, err := s.convert(ctx, &reader, body, size[spanLevel], sender)
	if batch.unknown = unknown; reader.err != nil {
		return batch, encoding.notOTLP(reader.err)
	}
	return batch, err
}

// convert redacts and keeps a request's spans, a piece at a time, until the reader meets a flaw. The pieces before that stay.
func (s *Receiver) convert(ctx context.Context, reader *wireReader, request []byte, count int, sender string) (batch batchResult, _ error) {
	piece := make([]prov.Span, 0, min(count, pieceSpans))
	keepPiece := func() error {
		if reader.err != nil {
			return reader.err
		}
		joinExecutions(piece)
		ignored, err := s.keep(ctx, piece)
		if err != nil {
			return err
		}
		batch.ignored = append(batch.ignored, ignored...)
		batch.lineage.add(piece) // only now, as keep takes out what is withheld
		batch.kept += len(piece)
		return nil
	}
	var ids idTexts
	for about, spans := range reader.resources(request) {
		shared := prov.Span{Sender: sender, Run: namedRun(about), Resource: s.allowed.redact(about)}
		shared.Service = clip(shared.Resource["service.name"], maxSpanName)
		misnamed := runText(about) != ""
		for span := range spans {
			kept := shared
			if !s.convertSpan(span, &kept, &ids) {
				batch.rejected++
				continue
			}
			if kept.Gap() == readback.AccountUnread {
				batch.unread++
			}
			if kept.Run == "" && (runText(span.attributes) != "" || misnamed) {
				batch.misnamed = true
			}
			if claim, ok := claimOf(span.attributes, &kept); ok {
				batch.claims = append(batch.claims, claim)
			}
			if len(piece) == pieceSpans {
				if err := keepPiece(); err != nil {
					return batch, err
				}
				piece = make([]prov.Span, 0, pieceSpans)
			}
			piece = append(piece, kept)
		}
	}
	err := keepPiece()
	return batch, err
}

// convertSpan fills in out, which comes with what the span's resource says.
func (s *Receiver) convertSpan(span *wireSpan, out *prov.Span, ids *idTexts) (keep bool) {
	name := ingest.WithoutURLSecrets(span.name)
	out.Run = cmp.Or(namedRun(span.attributes), out.Run)
	if own, ok := readback.CapabilityRun(out.Sender); ok {
		out.Run = own
	}
	deed := deedOf(name, span.attributes)
	if len(deed.effects) > 0 {
		out.Effect, out.Stated = deed.effects[0], deed.stated
	}
	if len(deed.effects) > 1 {
		out.OtherEffects = deed.effects[1:]
	}
	wellFormed := !span.trace.IsEmpty() && !span.id.IsEmpty() && !span.badParent
	// An effect that can be joined to a run outweighs any flaw of its span.
	telling := deed.telling() && (!span.trace.IsEmpty() || out.Run != "")
	if !wellFormed && !telling {
		return false
	}
	out.TraceID, out.ParentID = ids.of(span.trace, span.parent)
	out.SpanID = hex.EncodeToString(span.id[:])
	out.Start, out.End, out.Error = spanTime(span.start), spanTime(span.end), span.failed
	out.Attributes = s.allowed.redact(span.attributes)
	// Stored spans are asked what they stated, and the value as sent may have held arguments too.
	if sent, ok := out.Attributes[prov.AttrEffect]; ok && (len(out.Stated) != 1 || sent != out.Stated[0]) {
		out.Attributes[prov.AttrEffect] = clip(string(encoded(out.Stated)), maxAttributeValue)
	}
	out.Declared = declarationOf(span.attributes)
	mark(out, attrException, clip(s.allowed.names[attrException](span.exception), maxSpanName))
	mark(out, prov.AttrAttempted, deed.attempted)
	mark(out, prov.AttrGap, string(deed.gap))
	markModelCall(span, out)
	out.Name = s.allowed.name(name, span.attributes, out)
	if span.remoteParent {
		mark(out, prov.AttrRemoteParent, "true")
	}
	return true
}

// markModelCall adds what tells two instrumentors' spans of one call apart, and the model under the name that Claude Code gives it.
func markModelCall(span *wireSpan, out *prov.Span) {
	const requested = "gen_ai.request.model"
	if span.name == claudeSpans+"llm_request" && out.Attributes[requested] == "" {
		for i := range span.attributes {
			if a := &span.attributes[i]; a.key == "model" {
				mark(out, requested, clip(a.str, maxSpanName))
			}
		}
	}
	if span.scope != "" && (out.Attributes[requested] != "" || out.Attributes["llm.model_name"] != "") {
		mark(out, prov.AttrScope, clip(span.scope, maxSpanName))
	}
}

// mark adds an attribute, if there is a value, past any limit on those that were sent.
func mark(span *prov.Span, key, value string) {
	if value == "" {
		return
	}
	if span.Attributes == nil {
		span.Attributes = map[string]string{}
	}
	span.Attributes[key] = value
}

// idTexts keeps the text of the last span's trace and parent, which the next mostly shares.
type idTexts struct {
	trace                 pcommon.TraceID
	parent                pcommon.SpanID
	traceText, parentText string
}

func (t *idTexts) of(trace pcommon.TraceID, parent pcommon.SpanID) (traceText, parentText string) {
	if trace != t.trace || t.traceText == "" {
		t.trace, t.traceText = trace, hex.EncodeToString(trace[:])
	}
	if parent != t.parent {
		t.parent, t.parentText = parent, parent.String()
	}
	return t.traceText, t.parentText
}

// namedRun passes over a value that is no run id, so that the span still counts for the runs of its trace.
func namedRun(all attributes) readback.RunID {
	text := runText(all)
	if text == "" {
		return ""
	}
	id, err := uuid.Parse(strings.TrimSpace(text))
	if err != nil {
		return ""
	}
	return readback.RunID(id.String())
}

func runText(all attributes) string {
	for i := range all {
		if all[i].key == prov.AttrRun {
			return all[i].text()
		}
	}
	return ""
}

func spanTime(t pcommon.Timestamp) time.Time { return min(t, math.MaxInt64).AsTime() }
