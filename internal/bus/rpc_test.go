package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/bus"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
)

func serve(t *testing.T, f func(context.Context, string) (string, error)) (*nats.Conn, *bus.Server) {
	t.Parallel()
	nc := testkit.NATS(t)
	server := bus.NewServer(t.Context(), nc, slog.New(slog.DiscardHandler))
	t.Cleanup(server.Close)
	if err := server.Serve("work", "", bus.Handle(f)); err != nil {
		t.Fatal(err)
	}
	return nc, server
}

func TestSlowWorkIsNotSilence(t *testing.T) {
	must.BeLong(t)
	nc, _ := serve(t, func(_ context.Context, s string) (string, error) {
		time.Sleep(bus.PastSilence)
		return s, nil
	})
	if got, err := bus.Call[string](t.Context(), nc, "work", "x"); got != "x" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSilenceAndAbsenceAreToldApart(t *testing.T) {
	must.BeLong(t)
	nc, _ := serve(t, func(context.Context, string) (string, error) { return "", bus.ErrNotMine })
	for subject, want := range map[string]error{"work": bus.ErrSilent, "nobody": nats.ErrNoResponders} {
		if _, err := bus.Call[string](t.Context(), nc, subject, ""); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", subject, err, want)
		}
	}
}

func TestWorkCutShortIsNoResult(t *testing.T) {
	began := make(chan struct{})
	nc, server := serve(t, func(ctx context.Context, _ string) (string, error) {
		close(began)
		<-ctx.Done()
		return "unreachable", nil
	})
	go func() { <-began; server.Cancel() }()
	got, err := bus.Call[string](t.Context(), nc, "work", "")
	if p, ok := errors.AsType[*readback.Problem](err); got != "" || !ok || p.Status != http.StatusServiceUnavailable {
		t.Errorf("got %q, %v", got, err)
	}
}
