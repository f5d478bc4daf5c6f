package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
)

const (
	importBatchBytes = 4 << 20
	importPatience   = time.Minute
	listedTraces     = 10
)

// Import sends a file of saved traces in batches, and tells progress how many spans are kept so far.
func (c Client) Import(ctx context.Context, file io.Reader, progress func(spans int)) (result readback.Imported, err error) {
	var batch []byte // requests in protobuf, end to end, are one request
	var waiting int
	flush := func() error {
		reply, err := c.exportSpans(ctx, batch)
		if err != nil {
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
	var flaws ingest.Flaws
	err = ingest.ReadSaved(file, func(traces ptrace.Traces, found ingest.Flaws) error {
		flaws = ingest.Flaws{Dropped: flaws.Dropped + found.Dropped, Mended: flaws.Mended + found.Mended, First: cmp.Or(flaws.First, found.First)}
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
				span.Attributes().RemoveIf(func(key string, _ pcommon.Value) bool { return ingest.IsClaimAttribute(key) })
				dropped = dropped || span.Attributes().Len() < before
			}
		}
	}
	return dropped
}

func noteTraces(result *readback.Imported, traces ptrace.Traces) {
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

// exportSpans sends the batch again while the server says that it is busy.
func (c Client) exportSpans(ctx context.Context, batch []byte) (ptraceotlp.ExportResponse, error) {
	return backoff.Retry(ctx, func() (ptraceotlp.ExportResponse, error) {
		reply := ptraceotlp.NewExportResponse()
		response, body, err := c.send(ctx, http.MethodPost, "/v1/traces", "application/x-protobuf", bytes.NewReader(batch)) //nolint:bodyclose // send closed it.
		if err != nil {
			return reply, backoff.Permanent(err)
		}
		if response.StatusCode == http.StatusOK {
			return reply, backoff.Permanent(reply.UnmarshalProto(body))
		}
		var refusal status.Status
		if proto.Unmarshal(body, &refusal) != nil || refusal.GetMessage() == "" {
			refusal.Message = c.URL + " answered " + response.Status
		}
		problem := readback.Problemf(response.StatusCode, "%s", refusal.GetMessage())
		if problem.Temporary() {
			return reply, problem
		}
		return reply, backoff.Permanent(problem)
	}, backoff.WithMaxElapsedTime(importPatience))
}
