package otlp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/readback/readback/api/rpc"
)

const (
	importBatchBytes = 4 << 20
	listedTraces     = 10
)

// A SpanSender sends an OTLP export request to a server and gives its response, both in protobuf.
type SpanSender func(ctx context.Context, batch []byte) ([]byte, error)

// Import sends a file of saved traces in batches, and tells progress how many spans are kept so far.
func Import(ctx context.Context, send SpanSender, file io.Reader, progress func(spans int)) (result rpc.Imported, err error) {
	var batch []byte // requests in protobuf, end to end, are one request
	var waiting int
	flush := func() error {
		body, err := send(ctx, batch)
		if err != nil {
			return err
		}
		reply := ptraceotlp.NewExportResponse()
		if err := reply.UnmarshalProto(body); err != nil {
			return err
		}
		rejected := int(reply.PartialSuccess().RejectedSpans())
		result.Spans, result.Rejected = result.Spans+waiting-rejected, result.Rejected+rejected
		if remark := reply.PartialSuccess().ErrorMessage(); remark != "" && !slices.Contains(result.Remarks, remark) {
			result.Remarks = append(result.Remarks, remark)
		}
		batch, waiting = nil, 0
		return nil
	}
	var flaws Flaws
	err = ReadSaved(file, func(traces ptrace.Traces, found Flaws) error {
		flaws = Flaws{Dropped: flaws.Dropped + found.Dropped, First: cmp.Or(flaws.First, found.First)}
		if dropClaims(traces) && !slices.Contains(result.Remarks, claimsDropped) {
			result.Remarks = append(result.Remarks, claimsDropped)
		}
		request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
		if err != nil || traces.SpanCount() == 0 {
			return err
		}
		if waiting > 0 && len(batch)+len(request) > importBatchBytes {
			if err := flush(); err != nil {
				return err
			}
			progress(result.Spans)
		}
		noteTraces(&result, traces)
		batch, waiting = append(batch, request...), waiting+traces.SpanCount()
		return nil
	})
	if err != nil {
		return result, err
	}
	if waiting == 0 && flaws.Dropped > 0 {
		return result, errors.New(strings.Join(flaws.Remarks(), ". "))
	} else if waiting == 0 {
		return result, errors.New(`it holds no spans; OTLP has them under "resourceSpans", Tempo under "batches", Jaeger under "data", and Zipkin in a list`)
	}
	result.Rejected, result.Remarks = result.Rejected+flaws.Dropped, append(result.Remarks, flaws.Remarks()...)
	err = flush()
	return result, err
}

const claimsDropped = "the spans' claims were not made: a saved claim would be judged by the world as it is now"

// dropClaims takes the claims out of spans, and reports whether there were any.
func dropClaims(traces ptrace.Traces) (dropped bool) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				before := span.Attributes().Len()
				span.Attributes().RemoveIf(func(key string, _ pcommon.Value) bool { return IsClaimAttribute(key) })
				dropped = dropped || span.Attributes().Len() < before
			}
		}
	}
	return dropped
}

func noteTraces(result *rpc.Imported, traces ptrace.Traces) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				switch id := span.TraceID().String(); {
				case id == "" || slices.Contains(result.Traces, id):
				case len(result.Traces) == listedTraces:
					result.MoreTraces = true
					return
				default:
					result.Traces = append(result.Traces, id)
				}
			}
		}
	}
}
