package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const barePublishBytes = 400

func claims(ctx context.Context, s *stage) error {
	before, err := barePublishes(ctx, s)
	if err != nil {
		return err
	}
	timings := make([]timing, len(transports))
	for i, over := range transports {
		jobs := s.jobs(s.claims)
		if err := s.profiled(strings.ToLower(over.name), func() (err error) {
			if timings[i], err = s.sendAll(ctx, over, jobs, s.senders); err != nil {
				return err
			}
			err = s.checkStored(ctx)
			timings[i].ended = time.Now() // a claim counts only once it is stored
			return err
		}); err != nil {
			return err
		}
	}
	after, err := barePublishes(ctx, s)
	if err != nil {
		return err
	}
	// A disturbed baseline would flatter the ratio, so the faster one counts.
	bare := max(before.rate(), after.rate())
	s.report("bare synced JetStream publishes", "%.0f/s before, %.0f/s after", before.rate(), after.rate())
	for i, t := range timings {
		s.report("claims over "+transports[i].name, "%.0f/s (%.2f × bare); %s", t.rate(), t.rate()/bare, t)
	}
	return nil
}

// barePublishes times JetStream alone, on the same disk and with as many senders as the claims have.
func barePublishes(ctx context.Context, s *stage) (timing, error) {
	dir, err := os.MkdirTemp(s.dir, "jetstream")
	if err != nil {
		return timing{}, err
	}
	broker, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, SyncAlways: true, NoSigs: true,
	})
	if err != nil {
		return timing{}, err
	}
	broker.Start()
	defer broker.WaitForShutdown()
	defer broker.Shutdown()
	if !broker.ReadyForConnections(patience) {
		return timing{}, errors.New("the bare NATS server did not start")
	}
	nc, err := nats.Connect(broker.ClientURL())
	if err != nil {
		return timing{}, err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return timing{}, err
	}
	if _, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "bare", Storage: jetstream.FileStorage}); err != nil {
		return timing{}, err
	}
	message := make([]byte, barePublishBytes)
	return timeCalls(ctx, fmt.Sprintf("%d bare JetStream publishes", s.claims), s.claims, s.senders, func(ctx context.Context, _ int) error {
		_, err := js.Publish(ctx, "bare", message)
		return err
	})
}
