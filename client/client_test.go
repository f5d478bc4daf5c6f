package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/lineage/prov"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const runTrace = "0af7651916cd43dd8448eb211c80319c"

var (
	agentToken = readback.Token{Name: "bot", Role: readback.RoleAgent}
	openRun    = readback.Run{ID: "0f8fad5b-d9cb-469f-a165-70867728950e", Traceparent: "00-" + runTrace + "-b7ad6b7169203331-00"}
)

// stage is a real broker, with real logins, whose replies a test scripts to bring about faults.
type stage struct {
	t       *testing.T
	broker  *broker.Broker
	service *nats.Conn
	client  *client.Client
	// refuse is how many of the coming logins to refuse.
	refuse atomic.Int64

	mu    sync.Mutex
	spans []prov.Span
}

func wantProblem(t *testing.T, err error, status int, cause string) {
	t.Helper()
	if problem, ok := errors.AsType[*readback.Problem](err); !ok || problem.Status != status || !strings.Contains(problem.Detail, cause) {
		t.Errorf("got %v; want a problem %d with %q", err, status, cause)
	}
}

// patient ends a test that would otherwise retry for ever.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func newStage(t *testing.T) *stage {
	t.Parallel()
	b, issuer := testkit.Broker(t)
	service, err := b.Connect()
	must.OK(t, err)
	t.Cleanup(service.Close)
	s := &stage{t: t, broker: b, service: service}
	stop, err := broker.Authorize(service, issuer, func(_ context.Context, secret string) (readback.Token, error) {
		if s.refuse.Add(-1) >= 0 || secret != "secret" {
			return readback.Token{}, errors.New("refused")
		}
		return agentToken, nil
	}, nil)
	must.OK(t, err)
	t.Cleanup(stop)
	s.client, err = client.Connect(b.URL(), "bot", "secret\n")
	must.OK(t, err)
	t.Cleanup(func() { _ = s.client.Close() })
	return s
}

// on answers the nth request, from 1, with a run or a problem, or not at all for nil.
func (s *stage) on(subject rpc.Subject, answer func(n int, body []byte) any) {
	n := 0
	_, err := s.service.Subscribe(subject.For("bot"), func(msg *nats.Msg) {
		n++
		value, status := answer(n, msg.Data), http.StatusOK
		if value == nil {
			return
		}
		if problem, ok := value.(*readback.Problem); ok {
			status = problem.Status
		}
		body, _ := json.Marshal(value)
		_ = msg.RespondMsg(&nats.Msg{Data: body, Header: nats.Header{rpc.HeaderStatus: {strconv.Itoa(status)}}})
	})
	if err = errors.Join(err, s.service.Flush()); err != nil {
		s.t.Error(err)
	}
}

func (s *stage) open() (context.Context, *client.Run, trace.Tracer) {
	s.on(rpc.SubjectOpen, func(int, []byte) any { return openRun })
	ctx, run, err := s.client.Open(patient(s.t), client.Opening{})
	must.OK(s.t, err)
	return ctx, run, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.client.SpanProcessor())).Tracer("test")
}

func (*stage) InsertEdges(context.Context, []prov.Edge) error { return nil }

func (s *stage) InsertSpans(_ context.Context, spans []prov.Span) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spans = append(s.spans, spans...)
	return nil
}

func (s *stage) Observe(context.Context, []prov.Sighting) ([]prov.Ignored, error) {
	return nil, nil
}

// takeSpans passes spans to the real intake, and gives the spans that had arrived by each claim.
func (s *stage) takeSpans() <-chan []prov.Span {
	intake := otlp.NewReceiver(s, s, nil)
	s.on(rpc.SubjectSpans, func(_ int, body []byte) any {
		if _, err := intake.Accept(context.Background(), agentToken, body, otlp.Protobuf); err != nil {
			return err
		}
		return ""
	})
	return s.takeClaims()
}

func (s *stage) takeClaims() <-chan []prov.Span {
	atClaim := make(chan []prov.Span, 8)
	s.on(rpc.SubjectClaims, func(int, []byte) any {
		s.mu.Lock()
		defer s.mu.Unlock()
		atClaim <- slices.Clone(s.spans)
		return openRun
	})
	return atClaim
}

func effect(name string) trace.SpanStartOption {
	return trace.WithAttributes(attribute.String(prov.AttrEffect, name))
}

func TestRequestsOutlastSetbacks(t *testing.T) {
	s := newStage(t)
	short, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, _, err := s.client.Open(short, client.Opening{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with nobody answering: %v", err)
	}
	s.on(rpc.SubjectOpen, func(n int, body []byte) any {
		if want := `{"contract":"c","key":"k","params":{"id":9007199254740993}}`; string(body) != want {
			t.Errorf("sent %s; want %s", body, want)
		}
		switch n {
		case 1:
			return readback.Problemf(http.StatusServiceUnavailable, "busy")
		case 2: // as in a restart: the reply is lost, and the first logins fail
			s.refuse.Store(2)
			s.broker.Disconnect("bot")
			return nil
		default:
			return openRun
		}
	})
	_, run, err := s.client.Open(patient(t), client.Opening{Contract: "c", Key: "k", Params: map[string]int64{"id": 1<<53 + 1}})
	must.OK(t, err)
	s.on(rpc.SubjectRuns, func(n int, _ []byte) any {
		found := openRun
		if n == 3 {
			found.Verdict = new(readback.Refuted)
		}
		return found
	})
	found, err := run.Wait(patient(t))
	if err != nil || *found.Verdict != readback.Refuted {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestRefusalsAreNotRetried(t *testing.T) {
	s := newStage(t)
	_, err := client.Connect(s.broker.URL(), "bot", "wrong")
	wantProblem(t, err, 401, `"bot" was refused`)
	_, err = client.Connect(s.broker.URL(), "other", "secret")
	wantProblem(t, err, 401, "another name")

	ctx, run, _ := s.open()
	s.on(rpc.SubjectClaims, func(n int, _ []byte) any { return readback.Problemf(http.StatusConflict, "try %d", n) })
	wantProblem(t, run.Done(ctx, nil), 409, "try 1")
	wantProblem(t, run.Done(ctx, map[string]string{"a": strings.Repeat("x", 9<<20)}), 413, "bytes")
	if err := run.Done(ctx, "text"); err == nil || !strings.Contains(err.Error(), "not a string") {
		t.Errorf("output that is no object: %v", err)
	}

	s.on(rpc.SubjectRuns, func(int, []byte) any {
		s.refuse.Store(1 << 30)
		s.broker.Disconnect("bot")
		return nil
	})
	_, err = run.Wait(ctx)
	wantProblem(t, err, 401, "revoked")
	must.OK(t, s.client.Close())
	if _, err := run.Wait(ctx); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestEverySpanArrivesBeforeTheClaim(t *testing.T) {
	s := newStage(t)
	ctx, run, tracer := s.open()
	atClaim := s.takeSpans()
	bulk := func(size int) trace.SpanStartOption {
		return trace.WithAttributes(attribute.String("input.value", strings.Repeat("x", size)))
	}
	want := map[string][]trace.SpanStartOption{
		"fits no message": {bulk(9 << 20)}, "half": {bulk(5 << 20)}, "other half": {bulk(5 << 20)},
		"bad text": {trace.WithAttributes(attribute.String("k\xff", "\xff"))}, "own trace": {trace.WithNewRoot()},
	}
	for i := range 3000 {
		want[fmt.Sprint(i)] = nil
	}
	for name, options := range want {
		_, span := tracer.Start(ctx, "step", append(options, effect(name))...)
		span.End()
	}
	must.OK(t, run.Done(ctx, nil))
	for _, span := range <-atClaim {
		if span.TraceID == runTrace || span.Run == run.ID() {
			delete(want, span.Effect)
		}
	}
	if len(want) > 0 {
		t.Errorf("%d spans had not joined the run by its claim", len(want))
	}
}

func TestAClaimThatGaveUpDoesNotLetTheNextOvertakeItsSpans(t *testing.T) {
	s := newStage(t)
	ctx, run, tracer := s.open()
	_, span := tracer.Start(ctx, "step", effect("charge"))
	span.End()
	short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	if err := run.Done(short, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with nobody taking spans: %v", err)
	}
	atClaim := s.takeSpans()
	must.OK(t, run.Done(ctx, nil))
	if spans := <-atClaim; len(spans) != 1 {
		t.Errorf("by the claim: %v", spans)
	}
}

func TestRefusedSpansHoldBackOneClaim(t *testing.T) {
	s := newStage(t)
	ctx, run, _ := s.open()
	s.on(rpc.SubjectSpans, func(int, []byte) any { return readback.Problemf(http.StatusForbidden, "no spans") })
	atClaim := s.takeClaims()
	_, span := sdktrace.NewTracerProvider(sdktrace.WithSyncer(s.client.SpanExporter())).Tracer("test").Start(ctx, "step")
	span.End()
	wantProblem(t, run.Failed(ctx, nil), 403, "no spans")
	must.OK(t, run.Failed(ctx, nil))
	if len(atClaim) != 1 {
		t.Errorf("%d claims were sent; want 1", len(atClaim))
	}
}
