package broker

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback/internal/wire"
)

const (
	// AskMajorityEvery suits a real cluster.
	AskMajorityEvery = 2 * time.Second
	// missedAnswers at that pace outlast an election.
	missedAnswers = 6
)

// StayWithMajority moves a connection on from a node that is up but cut off from its peers, until ctx ends.
// Such a node still answers pings, so the client would stay with it for as long as the split lasts.
func StayWithMajority(ctx context.Context, nc *nats.Conn, every time.Duration, log *slog.Logger) {
	tick := time.NewTicker(every)
	defer tick.Stop()
	for missed := 0; ; {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		if len(nc.Servers()) < 2 || !nc.IsConnected() || reachesMajority(ctx, nc) {
			missed = 0
		} else if missed++; missed == missedAnswers {
			log.Warn("this NATS node reaches no majority; trying another", "node", nc.ConnectedServerName())
			missed, _ = 0, nc.ForceReconnect() // it fails only on a closed connection
		}
	}
}

// reachesMajority asks what only the elected leader of JetStream answers.
func reachesMajority(ctx context.Context, nc *nats.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, AskMajorityEvery)
	defer cancel()
	reply, err := nc.RequestWithContext(ctx, server.JSApiAccountInfo, nil)
	var answer server.ApiResponse
	return err == nil && wire.Unmarshal(reply.Data, &answer) == nil && answer.Error == nil
}
