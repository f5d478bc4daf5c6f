package servertest

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// ToolSpan is an OTLP protobuf batch of one span, which shows a call of the tool.
func ToolSpan(traceID, tool string) ([]byte, error) {
	var id pcommon.TraceID
	if _, err := hex.Decode(id[:], []byte(traceID)); err != nil {
		return nil, err
	}
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(id)
	span.SetSpanID(pcommon.SpanID{7: 1})
	span.SetName("execute_tool " + tool)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	span.SetEndTimestamp(span.StartTimestamp())
	span.Attributes().PutStr("gen_ai.tool.name", tool)
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}

// SendToolSpan sends [ToolSpan] to the server at url.
func SendToolSpan(url, token, traceID, tool string) error {
	body, err := ToolSpan(traceID, tool)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/x-protobuf"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the span was answered with %s", response.Status)
	}
	return nil
}
