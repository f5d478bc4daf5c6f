package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
)

const (
	// maxQueuedSpans is how many ended spans may wait for a server that is away.
	maxQueuedSpans = 1 << 16
	// outsizeValue is the size past which the server cuts a value short anyway.
	outsizeValue = 4096
)

// SpanProcessor gives the processor that sends spans to Readback in batches; pass it to
// [sdktrace.WithSpanProcessor]. A claim first delivers the spans that have ended, so a
// forbidden effect is in the first receipt.
//
// It drops no span: with 65,536 waiting, ending another blocks until the server is back or the client is closed.
func (c *Client) SpanProcessor() sdktrace.SpanProcessor {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.processor == nil {
		c.processor = runTagger{sdktrace.NewBatchSpanProcessor(c.SpanExporter(),
			sdktrace.WithBlocking(), sdktrace.WithMaxQueueSize(maxQueuedSpans))}
	}
	return c.processor
}

// SpanExporter gives the exporter behind [Client.SpanProcessor], for [sdktrace.WithSyncer] or a
// processor of your own, which you must then flush before each claim.
// An export goes on until it is acknowledged or refused, or the client is closed.
func (c *Client) SpanExporter() sdktrace.SpanExporter {
	return otlptrace.NewUnstarted(uploader{c})
}

func (c *Client) flushSpans(ctx context.Context) error {
	return c.drainSpans(ctx, sdktrace.SpanProcessor.ForceFlush)
}

// drainSpans also reports, once, the spans that were refused in the background.
func (c *Client) drainSpans(ctx context.Context, drain func(sdktrace.SpanProcessor, context.Context) error) error {
	c.mu.Lock()
	processor := c.processor
	c.mu.Unlock()
	var err error
	if processor != nil {
		err = drain(processor, ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		err = c.lostSpans
	}
	if errors.Is(err, c.lostSpans) {
		c.lostSpans = nil
	}
	if err != nil {
		return fmt.Errorf("deliver spans: %w", err)
	}
	return nil
}

type runTrace struct {
	run   readback.RunID
	trace trace.TraceID
}

// runTagger names the run on a span that starts under its context but in another trace.
type runTagger struct{ sdktrace.SpanProcessor }

func (t runTagger) OnStart(ctx context.Context, span sdktrace.ReadWriteSpan) {
	if in, ok := ctx.Value(runKey{}).(runTrace); ok && in.trace != span.SpanContext().TraceID() {
		if !slices.ContainsFunc(span.Attributes(), func(a attribute.KeyValue) bool { return a.Key == prov.AttrRun }) {
			span.SetAttributes(attribute.String(prov.AttrRun, string(in.run)))
		}
	}
	t.SpanProcessor.OnStart(ctx, span)
}

// uploader is OTLP over the client's transport.
type uploader struct{ client *Client }

func (uploader) Start(context.Context) error { return nil }
func (uploader) Stop(context.Context) error  { return nil }

// UploadTraces outlasts ctx: a processor forgets a batch whose export was cut
// short, and a later claim would then overtake spans that never arrive.
func (u uploader) UploadTraces(ctx context.Context, resources []*tracepb.ResourceSpans) error {
	for _, resource := range resources {
		repairText(resource.ProtoReflect())
	}
	err := u.send(context.WithoutCancel(ctx), resources)
	if err != nil {
		u.client.mu.Lock()
		defer u.client.mu.Unlock()
		u.client.lostSpans = err
	}
	return err
}

// send halves a batch until each part fits in a message.
func (u uploader) send(ctx context.Context, resources []*tracepb.ResourceSpans) error {
	// TracesData is encoded as the export request is, and spares every agent the gRPC packages.
	batch := &tracepb.TracesData{ResourceSpans: resources}
	if int64(proto.Size(batch)) > u.client.transport.maxPayload() {
		if first, second := halve(resources); second != nil {
			return errors.Join(u.send(ctx, first), u.send(ctx, second))
		}
		shrink(resources[0].GetScopeSpans()[0].GetSpans()[0])
	}
	body, err := proto.Marshal(batch)
	if err != nil {
		return fmt.Errorf("encode spans: %w", err)
	}
	// The SDK gives every span its ids, so the server has no cause to reject a part of the batch.
	_, err = u.client.request(ctx, message{subject: rpc.SubjectSpans, body: body})
	return err
}

// halve gives no second half for a single span.
func halve(resources []*tracepb.ResourceSpans) (first, second []*tracepb.ResourceSpans) {
	if n := len(resources); n > 1 {
		return resources[:n/2], resources[n/2:]
	}
	resource := resources[0]
	withScopes := func(scopes ...*tracepb.ScopeSpans) []*tracepb.ResourceSpans {
		return []*tracepb.ResourceSpans{{Resource: resource.GetResource(), SchemaUrl: resource.GetSchemaUrl(), ScopeSpans: scopes}}
	}
	scopes := resource.GetScopeSpans()
	if n := len(scopes); n > 1 {
		return withScopes(scopes[:n/2]...), withScopes(scopes[n/2:]...)
	}
	scope := scopes[0]
	withSpans := func(spans []*tracepb.Span) []*tracepb.ResourceSpans {
		return withScopes(&tracepb.ScopeSpans{Scope: scope.GetScope(), SchemaUrl: scope.GetSchemaUrl(), Spans: spans})
	}
	if n := len(scope.GetSpans()); n > 1 {
		return withSpans(scope.GetSpans()[:n/2]), withSpans(scope.GetSpans()[n/2:])
	}
	return resources, nil
}

// shrink takes the bulk, such as a tool's arguments, from a span that fits no message, so that its effect still arrives.
func shrink(span *tracepb.Span) {
	span.Events, span.Links = nil, nil
	if span.GetStatus() != nil {
		span.Status.Message = ""
	}
	span.Attributes = slices.DeleteFunc(span.GetAttributes(), func(a *commonpb.KeyValue) bool {
		key := a.GetKey()
		mayNameEffect := key == prov.AttrEffect || strings.HasSuffix(strings.ToLower(key), "name")
		return !mayNameEffect && proto.Size(a.GetValue()) > outsizeValue
	})
}

// repairText makes every string valid UTF-8. One that is not would make protobuf refuse the whole batch.
func repairText(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch kind := field.Kind(); {
		case kind == protoreflect.MessageKind && field.IsList():
			for i, list := 0, value.List(); i < list.Len(); i++ {
				repairText(list.Get(i).Message())
			}
		case kind == protoreflect.MessageKind:
			repairText(value.Message())
		case kind == protoreflect.StringKind && !field.IsList() && !utf8.ValidString(value.String()):
			message.Set(field, protoreflect.ValueOfString(strings.ToValidUTF8(value.String(), "\ufffd")))
		}
		return true
	})
}
