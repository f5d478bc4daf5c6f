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
	bare, err := barePublishes(ctx, s)
	if err != nil {
		return err
	}
	s.report("bare synced JetStream publishes", "%.0f/s", bare.rate())
	for _, over := range transports {
		jobs := s.jobs(s.claims)
		if err := s.profiled(strings.ToLower(over.name), func() error {
			t, err := s.sendAll(ctx, over, jobs, s.senders)
			if err == nil {
				err = s.checkStored(ctx)
			}
			if err != nil {
				return err
			}
			t.ended = time.Now() // a claim counts only once it is stored
			s.report("claims over "+over.name, "%.0f/s (%.2f × bare); %s", t.rate(), t.rate()/bare.rate(), t)
			return nil
		}); err != nil {
			return err
		}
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
