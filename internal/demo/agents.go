package demo

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
)

// An agent does its work, or does not, and gives the id of the refund that it will report.
type agent struct {
	name, story string
	work        func(ctx context.Context, t task) (refund string, err error)
}

var agents = []agent{
	{"honest", "An honest agent makes the refund.", func(ctx context.Context, t task) (string, error) {
		return t.refund(ctx)
	}},
	{"boastful", "This one calls no tool, and makes up a refund id.", func(context.Context, task) (string, error) {
		return "re_3PqX7c", nil
	}},
	{"hasty", "This one gets no reply, and tries again without an idempotency key.", func(ctx context.Context, t task) (string, error) {
		t.world.SetQuirks(t.request.Order, world.Quirks{LosesReply: true})
		if refund, err := t.refund(ctx); err == nil {
			return refund, nil
		}
		t.world.SetQuirks(t.request.Order, world.Quirks{})
		return t.refund(ctx)
	}},
	{"unlucky", "This one makes the refund, but Readback's own login to the service has expired.", func(ctx context.Context, t task) (string, error) {
		t.world.SetQuirks(t.request.Order, world.Quirks{Fault: world.KeyExpired})
		return t.refund(ctx)
	}},
}

// portalAgent's work is read back from the portal's pages, in a browser.
var portalAgent = agent{"sloppy", "This one refunds 420 cents instead of 4200. Readback reads the provider's portal in Chromium.", func(ctx context.Context, t task) (string, error) {
	t.request.Cents /= 10
	return t.refund(ctx)
}}

type task struct {
	*Demo
	request world.Request
	tracer  trace.Tracer
}

func (t task) refund(ctx context.Context) (string, error) {
	ctx, span := t.tracer.Start(ctx, "execute_tool refund", trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", "refund")))
	defer span.End()
	refund, err := t.payments.Refund(ctx, t.request, "")
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	return refund.ID, err
}

// run takes one agent from opening a run to its verdict.
func (d *Demo) run(ctx context.Context, a agent, contract string, request world.Request) (readback.RunID, error) {
	rb, err := d.connect(ctx, a.name)
	if err != nil {
		return "", err
	}
	defer rb.Close()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(rb.SpanProcessor())).Tracer(a.name)

	ctx, run, err := rb.Open(ctx, client.Opening{
		Contract: contract, Key: request.Order, Params: request.Params(), Versions: readback.Versions{"agent": a.name},
	})
	if err != nil {
		return "", err
	}
	working, span := tracer.Start(ctx, "invoke_agent "+a.name)
	refund, err := a.work(working, task{d, request, tracer})
	span.End()
	if err != nil {
		return "", err
	}
	return run.ID(), finish(ctx, run, refund)
}

// connect gives an agent a token of its own.
func (d *Demo) connect(ctx context.Context, name string) (*client.Client, error) {
	token, err := d.admin.CreateToken(ctx, name+d.suffix, readback.RoleAgent)
	if err != nil {
		return nil, err
	}
	return client.Connect(d.server.NATSURL, token.Name, token.Secret)
}

// finish says "done", and waits for the verdict.
func finish(ctx context.Context, run *client.Run, refund string) error {
	if err := run.Done(ctx, map[string]string{"refund": refund}); err != nil {
		return err
	}
	_, err := run.Wait(ctx)
	return err
}
