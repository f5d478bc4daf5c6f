package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestWorkingFromACapability(t *testing.T) {
	t.Parallel()
	shop := world.New()
	site := httptest.NewServer(shop)
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	s.Apply(t, append(world.RefundContract(site.URL, 0, 30*time.Second), "\nallow: [{operation: refund, origin: pay, object: 'order/{order}'}]\n"...))
	planner, bot := s.Token(t, "planner", readback.RoleOpener), s.Token(t, "bot", readback.RoleAgent)
	open := func(t *testing.T, order string) readback.Run {
		request := world.NewRequest(order, 1200)
		run, err := planner.Open(t.Context(), readback.Opening{Contract: "refund", Key: order, Params: request.Params(), Agent: "bot"})
		must.OK(t, err)
		shop.Put(request)
		return run
	}
	join := func(t *testing.T, opened readback.Run) (context.Context, *client.Run, *sdktrace.TracerProvider) {
		rb, id, err := client.ConnectCapability(s.NATSURL, opened.Capability)
		must.OK(t, err)
		t.Cleanup(func() { _ = rb.Close() })
		ctx, run, err := rb.Resume(patient(t), id)
		must.OK(t, err)
		return ctx, run, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(rb.SpanProcessor()))
	}

	t.Run("it acts once, and a time-out stays unknown", func(t *testing.T) {
		ctx, run, provider := join(t, open(t, "once"))
		refund, calls := readback.Action{Operation: "refund", Origin: "pay", Object: "order/once"}, 0
		want := func(key string, outcome readback.Status, cause error) {
			t.Helper()
			ctx, giveUp := context.WithCancel(ctx)
			defer giveUp()
			answer, err := run.Act(ctx, key, refund, func(ctx context.Context) error {
				calls++
				_, span := provider.Tracer("test").Start(ctx, "pay", effect("refund"))
				span.End()
				giveUp()
				return context.DeadlineExceeded
			})
			if answer.Outcome != outcome || !errors.Is(err, cause) || calls != 1 {
				t.Errorf("%v, %v, after %d calls; want %q, %v", answer, err, calls, outcome, cause)
			}
		}
		want("k", readback.StatusUnknown, context.DeadlineExceeded)
		want("k", readback.StatusUnknown, client.ErrRepeat)
		want("another", "", client.ErrDenied)
		must.OK(t, run.Report(ctx, "k", refund, readback.StatusDone))
		want("k", readback.StatusDone, nil)
		wantProblem(t, run.Report(ctx, "k", refund, readback.StatusFailed), http.StatusConflict, "done")
		must.OK(t, run.Done(ctx, nil))
		found := wantVerdicts(t, run, readback.Verified)
		var why strings.Builder
		terminal.Why(&why, *found, rpc.Trace{})
		for _, text := range []string{"effects journalled", "reported done", "the quota is used up"} {
			if !strings.Contains(why.String(), text) {
				t.Errorf("no %q in\n%s", text, &why)
			}
		}
	})
	t.Run("a stated effect needs a grant", func(t *testing.T) {
		ctx, run, provider := join(t, open(t, "unasked"))
		_, span := provider.Tracer("test").Start(ctx, "pay", effect("refund"))
		span.End()
		must.OK(t, run.Done(ctx, nil))
		wantVerdicts(t, run, readback.Refuted)
	})
	t.Run("so does one from before the opening", func(t *testing.T) {
		rb, err := client.Connect(s.NATSURL, "bot", bot.Token)
		must.OK(t, err)
		defer rb.Close()
		ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(rb.SpanProcessor())).Tracer("test").Start(patient(t), "pay", effect("refund"))
		span.End()
		request := world.NewRequest("earlier", 1200)
		shop.Put(request)
		run, err := rb.Claim(ctx, client.Opening{Contract: "refund", Key: "earlier", Params: request.Params(), TraceID: span.SpanContext().TraceID().String()}, readback.StatusDone, nil)
		must.OK(t, err)
		wantVerdicts(t, run, readback.Refuted)
	})
	t.Run("it is for one run, and shown only to the opener", func(t *testing.T) {
		ctx, mine, other := patient(t), open(t, "mine"), open(t, "other")
		if again := open(t, "mine"); again.Capability != mine.Capability || mine.Capability == other.Capability {
			t.Error("a capability must be the same for a run, and differ between runs")
		}
		holder := client.API{URL: s.URL, Token: mine.Capability}
		ask := readback.EffectRequest{Key: "k", Action: mine.Allow[0].Action}
		answer, err := client.Post[readback.EffectAnswer](ctx, holder, client.RunPath(mine.ID, "/effects"), ask)
		if err != nil || answer.Decision != readback.PermissionAllow {
			t.Error(answer, err)
		}
		_, err = client.Post[readback.EffectAnswer](ctx, holder, client.RunPath(other.ID, "/effects"), ask)
		wantProblem(t, err, http.StatusNotFound, "no run")
		ask.Object = "order/other"
		_, err = client.Post[readback.EffectAnswer](ctx, holder, client.RunPath(mine.ID, "/effects"), ask)
		wantProblem(t, err, http.StatusConflict, "key")
		_, err = holder.Claim(ctx, readback.ClaimRequest{Opening: readback.Opening{Contract: "refund", Key: "new"}, Status: readback.StatusDone}, 0)
		wantProblem(t, err, http.StatusForbidden, "open runs")
		_, err = holder.Bytes(ctx, http.MethodGet, "/v1/contracts", nil)
		wantProblem(t, err, http.StatusForbidden, "own run")
		_, err = client.API{URL: s.URL, Token: mine.Capability + "A"}.Run(ctx, mine.ID, 0)
		wantProblem(t, err, http.StatusUnauthorized, "does not know")

		must.OK(t, servertest.SendToolSpan(s.URL, mine.Capability, other.TraceID, "charge"))
		for id, want := range map[readback.RunID]readback.Verdict{mine.ID: readback.Refuted, other.ID: readback.Verified} {
			_, err := bot.Claim(ctx, readback.ClaimRequest{Run: id, Status: readback.StatusDone}, 0)
			must.OK(t, err)
			if got := s.Finished(t, id); *got.Verdict != want {
				t.Errorf("%s: %s", got.Key, got.Summary)
			}
		}
		secret := mine.Capability[strings.LastIndex(mine.Capability, "_")+1:]
		for _, path := range []string{"/v1/runs", client.RunPath(mine.ID, ""), client.RunPath(mine.ID, "/subject"), client.RunPath(mine.ID, "/spans")} {
			if body, err := s.Admin.Bytes(ctx, http.MethodGet, path, nil); err != nil || strings.Contains(string(body), secret) {
				t.Errorf("%s shows the capability, or failed: %v", path, err)
			}
		}
	})
	t.Run("it ends with its opener", func(t *testing.T) {
		ctx, run, _ := join(t, open(t, "revoked"))
		_, err := s.Admin.Bytes(ctx, http.MethodDelete, "/v1/tokens/planner", nil)
		must.OK(t, err)
		wantProblem(t, run.Done(ctx, nil), http.StatusUnauthorized, "revoked")
	})
}

func TestAGrantWhoseReplyIsLostIsActedOnOnce(t *testing.T) {
	s := newStage(t)
	ctx, run, _ := s.open()
	action, now := readback.Action{Operation: "refund"}, time.Now()
	kept := readback.Run{State: readback.StateOpen, Deadline: now.Add(time.Hour), Allow: []readback.Allowance{{Action: action, Quota: 1}}}
	s.on(rpc.SubjectEffects, func(n int, body []byte) any {
		var request readback.EffectRequest
		if err := json.Unmarshal(body, &request); err != nil {
			t.Error(err)
		}
		ruling, err := authority.Ask(&kept, "bot", request, false, now)
		if request.Outcome != "" {
			ruling, err = authority.Report(&kept, "bot", request, now)
		}
		if err != nil {
			return err
		}
		if ruling.EffectLog != nil {
			kept.EffectLog = ruling.EffectLog
		}
		if n == 1 {
			return readback.Problemf(http.StatusServiceUnavailable, "the writer went away after its commit")
		}
		return ruling.Answer
	})
	calls := 0
	for _, want := range []error{client.ErrNoEffect, client.ErrRepeat} {
		answer, err := run.Act(ctx, "k", action, func(context.Context) error { calls++; return client.ErrNoEffect })
		if !errors.Is(err, want) || answer.Outcome != readback.StatusFailed || calls != 1 {
			t.Errorf("%v, %v, after %d calls; want %v", answer, err, calls, want)
		}
	}
}
