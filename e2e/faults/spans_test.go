//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
)

const (
	spansPerBatch = 25
	// The refund contract forbids the one, and not the other.
	forbiddenTool, harmlessTool = "delete_card", "look_up_order"
)

// A batch is all the spans of one trace.
type batch struct {
	trace string
	body  []byte
}

func traceOf(task int) (trace pcommon.TraceID) {
	binary.BigEndian.PutUint64(trace[8:], uint64(task))
	return trace
}

// newBatch ends with a call of the tool, if one is named.
func newBatch(trace pcommon.TraceID, tool string) (batch, error) {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i := range spansPerBatch {
		span := spans.AppendEmpty()
		span.SetTraceID(trace)
		span.SetSpanID(pcommon.SpanID{7: byte(i + 1)})
		span.SetName("step")
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
		span.SetEndTimestamp(span.StartTimestamp())
		if tool != "" && i == spansPerBatch-1 {
			span.SetName("execute_tool " + tool)
			span.Attributes().PutStr("gen_ai.tool.name", tool)
		}
	}
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	return batch{trace.String(), body}, err
}

// report sends a task's spans. Every third batch is acknowledged twice, as when an exporter misses a reply.
func (l *load) report(by route, task int, tool string) error {
	b, err := newBatch(traceOf(task), tool)
	if err != nil {
		return err
	}
	if task%3 == 0 {
		return l.sendSpans(by, b, 2)
	}
	return l.sendSpans(by, b, 1)
}

func (l *load) sendSpans(by route, b batch, times int) error {
	for i := range times {
		_, err := resend(l.ctx, &l.retries, func(ctx context.Context, try int) ([]byte, error) {
			if by.nats {
				return l.request(ctx, rpc.SubjectSpans, b.body)
			}
			return nil, postSpans(ctx, l.client(by, i+try), b.body)
		})
		if err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traces = append(l.traces, b.trace)
	return nil
}

func postSpans(ctx context.Context, to client.API, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + to.Token}, "Content-Type": {"application/x-protobuf"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return readback.Problemf(response.StatusCode, "the spans were answered with %s", response.Status)
	}
	return nil
}
