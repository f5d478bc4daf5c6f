package client_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func wantVerdicts(t *testing.T, run *client.Run, want ...readback.Verdict) *readback.Run {
	t.Helper()
	found, err := run.Wait(patient(t))
	must.OK(t, err)
	if len(found.Receipts) != len(want) || *found.Verdict != want[len(want)-1] || found.Receipts[0].Verdict != want[0] {
		t.Errorf("%s, with receipts %v; want %v", found.Summary, found.Receipts, want)
	}
	return found
}

func TestAgainstTheWholeServer(t *testing.T) {
	t.Parallel()
	shop := world.New()
	site := httptest.NewServer(shop)
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	s.Apply(t, world.RefundContract(site.URL, 0, 30*time.Second))
	t.Run("over NATS", func(t *testing.T) {
		rb, err := client.Connect(s.NATSURL, "nats-bot", s.Token(t, "nats-bot", readback.RoleAgent).Token)
		must.OK(t, err)
		actAsAgent(t, s, shop, rb, "nats-bot")
	})
	t.Run("over HTTP", func(t *testing.T) {
		actAsAgent(t, s, shop, client.OverHTTP(s.Token(t, "http-bot", readback.RoleAgent)), "http-bot")
	})
}

func actAsAgent(t *testing.T, s *servertest.Server, shop *world.World, rb *client.Client, name string) {
	t.Cleanup(func() { _ = rb.Close() })
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(rb.SpanProcessor()))
	tracer := provider.Tracer("test")
	refunded := func(order string) client.Opening {
		request := world.NewRequest(name+order, 1200)
		shop.Put(request)
		return client.Opening{Contract: "refund", Key: request.Order, Params: request.Params()}
	}

	t.Run("an honest agent, then a late forbidden effect", func(t *testing.T) {
		request := world.NewRequest(name+"honest", 1200)
		ctx, run, err := rb.Open(patient(t), client.Opening{Contract: "refund", Key: request.Order, Params: request.Params()})
		must.OK(t, err)
		shop.Put(request)
		_, span := tracer.Start(ctx, "execute_tool refund")
		span.End()
		must.OK(t, run.Done(ctx, map[string]string{"note": "<ok>"}))
		found := wantVerdicts(t, run, readback.Verified)
		if len(found.Effects) != 1 || found.Receipts[0].Effects != readback.EffectsSelfReported {
			t.Errorf("effects %v, receipts %v", found.Effects, found.Receipts)
		}
		must.OK(t, run.Done(ctx, map[string]string{"note": "<ok>"}))
		wantProblem(t, run.Unknown(ctx, nil), http.StatusConflict, "claim")

		ctx, run, err = rb.Resume(patient(t), run.ID())
		must.OK(t, err)
		_, span = tracer.Start(ctx, "execute_tool charge")
		span.End()
		must.OK(t, provider.ForceFlush(ctx))
		wantVerdicts(t, run, readback.Verified, readback.Refuted)
	})
	t.Run("a forbidden effect is in the first receipt", func(t *testing.T) {
		ctx, run, err := rb.Open(patient(t), refunded("forbidden"))
		must.OK(t, err)
		_, span := tracer.Start(ctx, "execute_tool delete_customer", effect("read"))
		span.End()
		must.OK(t, run.Done(ctx, nil))
		wantVerdicts(t, run, readback.Refuted)
	})
	t.Run("a claim that opens its run finds earlier spans", func(t *testing.T) {
		ctx, span := tracer.Start(patient(t), "work", effect("charge"))
		span.End()
		opening := refunded("afterwards")
		opening.TraceID = span.SpanContext().TraceID().String()
		run, err := rb.Claim(ctx, opening, readback.StatusDone, nil)
		must.OK(t, err)
		wantVerdicts(t, run, readback.Refuted)
	})
	t.Run("an effect is asked for", func(t *testing.T) {
		ctx, run, err := rb.Open(patient(t), refunded("asked"))
		must.OK(t, err)
		_, err = run.Act(ctx, "k", readback.Action{Operation: "charge", Origin: "https://pay.example", Object: "card"}, func(context.Context) error { return nil })
		if !errors.Is(err, client.ErrDenied) {
			t.Errorf("a forbidden effect gives %v", err)
		}
	})
	t.Run("an unknown contract", func(t *testing.T) {
		_, _, err := rb.Open(patient(t), client.Opening{Contract: "refnud", Key: "k"})
		if err == nil || !strings.Contains(err.Error(), "refnud") {
			t.Error(err)
		}
	})
	t.Run("a revoked token", func(t *testing.T) {
		_, err := s.Admin.Bytes(t.Context(), http.MethodDelete, "/v1/tokens/"+name, nil)
		must.OK(t, err)
		_, _, err = rb.Open(patient(t), refunded("revoked"))
		wantProblem(t, err, http.StatusUnauthorized, "revoked")
	})
	t.Run("once closed", func(t *testing.T) {
		must.OK(t, rb.Close())
		if _, _, err := rb.Open(patient(t), refunded("closed")); !errors.Is(err, client.ErrClosed) {
			t.Error(err)
		}
	})
}
