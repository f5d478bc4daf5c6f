package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/lineage/prov"
)

func Example() {
	agent := func(ctx context.Context) error {
		rb, err := client.Connect("nats://127.0.0.1:4222", "refunder", os.Getenv("READBACK_TOKEN"))
		if err != nil {
			return err
		}
		defer rb.Close()
		tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(rb.SpanProcessor())).Tracer("refunder")

		ctx, run, err := rb.Open(ctx, client.Opening{
			Contract: "refund", Key: "ticket-881",
			Params:   map[string]any{"order": "A-17", "cents": 1200},
			Versions: readback.Versions{"model": "m-2", "prompt": "v7"},
		})
		if err != nil {
			return err
		}

		_, span := tracer.Start(ctx, "refund", trace.WithAttributes(attribute.String(prov.AttrEffect, "refund")))
		refund := "re_1" // the agent's work goes here
		span.End()

		if err := run.Done(ctx, map[string]string{"refund": refund}); err != nil {
			return err
		}
		found, err := run.Wait(ctx)
		if err != nil {
			return err
		}
		fmt.Println(found.Verdict, found.Summary)
		return nil
	}
	if err := agent(context.Background()); err != nil {
		log.Fatal(err)
	}
}
