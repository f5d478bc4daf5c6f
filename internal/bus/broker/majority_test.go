package broker_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/testkit/must"
)

// A node without JetStream stands for one that is cut off: it answers pings, and no leader is heard through it.
// The fault harness cuts real ones.
func TestAConnectionLeavesOnlyANodeThatReachesNoMajority(t *testing.T) {
	t.Parallel()
	start := func(name string, jetStream bool) *server.Server {
		node := must.Get(server.NewServer(&server.Options{
			ServerName: name, Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: jetStream, StoreDir: t.TempDir(), NoSigs: true,
		}))
		node.Start()
		t.Cleanup(node.Shutdown)
		must.Eventually(t, name+" is ready", func() bool { return node.ReadyForConnections(time.Second) })
		return node
	}
	cutOff, sound := start("cut-off", false), start("sound", true)
	nc := must.Get(nats.Connect(cutOff.ClientURL()+","+sound.ClientURL(), nats.DontRandomize(), broker.Lasting))
	t.Cleanup(nc.Close)
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { broker.StayWithMajority(ctx, nc, time.Millisecond, slog.New(slog.DiscardHandler)) })

	must.Eventually(t, "the move", func() bool { return nc.ConnectedServerName() == "sound" })
	asked := nc.Stats().OutMsgs
	must.Eventually(t, "further questions", func() bool { return nc.Stats().OutMsgs > asked+50 })
	if moves := nc.Stats().Reconnects; moves != 1 {
		t.Errorf("the connection moved %d times", moves)
	}
}
