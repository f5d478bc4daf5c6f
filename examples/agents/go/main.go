// This agent refunds an order in the sample world, and talks to Readback over NATS. See ../README.md.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
)

func main() {
	if err := act(); err != nil {
		log.Fatal(err)
	}
}

func act() error {
	for _, name := range []string{"NATS_URL", "AGENT_TOKEN", "WORLD_URL"} {
		if os.Getenv(name) == "" {
			return fmt.Errorf("set %s; see examples/agents/README.md", name)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	rb, err := client.Connect(os.Getenv("NATS_URL"), "example", os.Getenv("AGENT_TOKEN"))
	if err != nil {
		return err
	}
	defer rb.Close()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(rb.SpanProcessor())).Tracer("example")

	// Opening the run fixes what "done" means, before any work.
	order := "order-" + rand.Text()[:8]
	ctx, run, err := rb.Open(ctx, client.Opening{
		Contract: "refund", Key: order, Versions: readback.Versions{"agent": "go"},
		Params: map[string]any{"order": order, "cents": 1200, "currency": "usd", "customer": "cus_1"},
	})
	if err != nil {
		return err
	}

	working, span := tracer.Start(ctx, "execute_tool refund")
	id, err := refund(working, order)
	span.End()
	if err != nil {
		// The request may have taken effect all the same, so the honest claim is "unknown".
		return errors.Join(err, run.Unknown(ctx, nil))
	}

	if err := run.Done(ctx, map[string]string{"refund": id}); err != nil {
		return err
	}
	found, err := run.Wait(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s  %s\nrun %s\n", found.Verdict, found.Summary, found.ID)
	if *found.Verdict != readback.Verified {
		return errors.New("the refund is not verified")
	}
	return nil
}

// refund is the agent's work, which it does with its own key.
func refund(ctx context.Context, order string) (id string, _ error) {
	form := url.Values{"order": {order}, "amount": {cmp.Or(os.Getenv("PAY_CENTS"), "1200")}, "currency": {"usd"}, "customer": {"cus_1"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("WORLD_URL")+"/v1/refunds", strings.NewReader(form.Encode())) //nolint:gosec // The user names the world.
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer sample-agent-key")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Idempotency-Key", order)
	response, err := http.DefaultClient.Do(request) //nolint:gosec // As above.
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the refund was answered with %s", response.Status)
	}
	var made struct {
		ID string `json:"id"`
	}
	err = json.NewDecoder(response.Body).Decode(&made)
	return made.ID, err
}
