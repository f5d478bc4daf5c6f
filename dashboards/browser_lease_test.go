package dashboards

import (
	"errors"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback/api"
)

func TestAccessLapsesUnlessRenewed(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	queue, err := natsserver.NewServer(&natsserver.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	must(err)
	queue.Start()
	t.Cleanup(queue.WaitForShutdown)
	t.Cleanup(queue.Shutdown)
	nc, err := nats.Connect("", nats.InProcessServer(queue))
	must(err)
	defer nc.Close()
	ctx, clock, access := t.Context(), clockwork.NewFakeClock(), pass{"access", accessLease}
	s, err := openSessions(ctx, Config{NATS: nc, Service: &api.Service{Clock: clock}})
	must(err)
	secret, err := s.issue(ctx, access, holder{Tools: []string{"search_runs"}})
	must(err)
	for range 10 { // as seldom as a hidden tab
		clock.Advance(time.Minute)
		must(s.renew(ctx, access, secret))
	}
	clock.Advance(3 * time.Minute)
	if err := s.renew(ctx, access, secret); !errors.Is(err, errSignedOut) {
		t.Errorf("renewing after three silent minutes gives %v", err)
	}
}
