package sessions

import (
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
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
	ctx, clock := t.Context(), clockwork.NewFakeClock()
	s, err := Open(ctx, Config{NATS: nc, Clock: clock})
	must(err)
	access, err := s.StartAccess(ctx, "session", []string{"search_runs"})
	must(err)
	for range 10 { // as seldom as a hidden tab
		clock.Advance(time.Minute)
		must(s.RenewAccess(ctx, access))
	}
	clock.Advance(3 * time.Minute)
	if err := s.RenewAccess(ctx, access); err == nil || !strings.Contains(err.Error(), "browser access is off") {
		t.Errorf("renewing after three silent minutes gives %v", err)
	}
}
